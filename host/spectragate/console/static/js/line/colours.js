// The standard and the sample edge to edge, where the eye compares best.

import { $, html, put } from "../dom.js";
import { direction, figure } from "../words.js";

const swatch = (id, colour) =>
  html("div", { id, class: "swatch", style: colour ? { background: colour } : {} });

const coordinates = (lab) =>
  html(
    "p",
    { class: "soft" },
    lab?.[0] == null
      ? "No values"
      : ["L*", "a*", "b*"].map((name, n) => `${name}\u00a0${figure(lab[n], 1)}`).join(" "),
  );

export function showColours({ part, region, target }) {
  put(
    $("#colours .body"),
    html(
      "div",
      { class: "swatches" },
      swatch("standard-swatch", target?.srgb),
      swatch("sample-swatch", region?.srgb),
    ),
    html(
      "div",
      { class: "captions" },
      html("p", {}, "Standard"),
      html("p", {}, part?.regions.length > 1 ? `Sample, ${region.name}` : "Sample"),
      coordinates(target?.lab),
      coordinates(region && [region.L, region.a, region.b]),
    ),
    html(
      "p",
      { class: "hint" },
      region?.dE != null && direction(region),
      region?.shade && ` · shade ${region.shade}`,
    ),
  );
}
