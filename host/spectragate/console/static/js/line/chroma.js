// Where the part lies from its standard, inside the tolerance: in a* and b*, and in lightness.

import { $, svg } from "../dom.js";
import { box, clamp, label, mark, paint, rule, scale } from "../plot.js";
import { figure, signed } from "../words.js";

const ROOM = 1.25; // around the tolerance
const PAST_PARTS = 25;
const LIGHTNESS_PX = 96;

function plane({ part, region, target, trend }, width, height) {
  const [cx, cy, radius] = [width / 2, height / 2, Math.min(width, height) / 2 - 18];
  const limit = Math.max(...target.outline.flat().map(Math.abs));
  const reach = Math.max(ROOM * limit, 1.15 * Math.abs(region.da), 1.15 * Math.abs(region.db));
  const at = (da, db) => [cx + (radius * da) / reach, cy - (radius * db) / reach];
  const inView = (da, db) => da != null && Math.max(Math.abs(da), Math.abs(db)) <= reach;
  const past = trend.slice(-PAST_PARTS, -1).filter(({ lab }) => inView(lab?.[1], lab?.[2]));
  return [
    svg("polygon", {
      points: target.outline.map((step) => at(...step)).join(" "),
      class: "allowed limit",
    }),
    rule(cx - radius, cy, cx + radius, cy, "axis"),
    rule(cx, cy - radius, cx, cy + radius, "axis"),
    label(cx, 8, "yellower"),
    label(cx, height - 8, "bluer"),
    label(Math.max(cx - radius - 52, 0), cy - 10, "greener", "start"),
    label(Math.min(cx + radius + 46, width), cy - 10, "redder", "end"),
    label(cx + radius, cy + 12, `+${figure(reach, 1)}`),
    label(0, height - 40, `Δa* ${signed(region.da)}`, "start"),
    label(0, height - 24, `Δb* ${signed(region.db)}`, "start"),
    past.map(({ lab }) => mark(...at(lab[1], lab[2]), "measured", 2.5, "past")),
    part.regions
      .filter((other) => other !== region && inView(other.da, other.db))
      .map((other) => mark(...at(other.da, other.db), other.verdict, 3.5)),
    mark(...at(region.da, region.db), region.verdict, 6, "chosen"),
  ];
}

function lightness({ region, target }, x, height) {
  const [darkest, lightest] = target.lightness;
  const reach = Math.max(ROOM * lightest, -ROOM * darkest, 1.15 * Math.abs(region.dL));
  const y = scale([-reach, reach], [height - 18, 18]);
  return [
    box(x - 11, y(lightest), x + 11, y(darkest), { class: "allowed limit" }),
    rule(x, y(reach), x, y(-reach), "axis"),
    rule(x - 11, y(0), x + 11, y(0), "axis"),
    label(x, 8, "lighter"),
    label(x, height - 8, "darker"),
    label(x + 17, clamp(y(region.dL), 28, height - 28), signed(region.dL), "start"),
    mark(x, y(region.dL), region.verdict, 6, "chosen"),
  ];
}

export function showChroma(view) {
  const draw = (width, height) => [
    plane(view, width - LIGHTNESS_PX, height),
    lightness(view, width - 56, height),
  ];
  const instead = view.part && !view.target ? "No standard" : undefined;
  const title = "The difference in a*, b* and L*, with the tolerance";
  paint($("#chroma .plot"), title, view.region?.dE == null ? null : draw, instead);
}
