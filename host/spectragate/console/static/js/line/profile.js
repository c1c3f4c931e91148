// Every region's difference side by side: the profile across a web. A tap holds one on show.

import { $ } from "../dom.js";
import { allowed, axes, box, label, paint, rule } from "../plot.js";
import { SIGNS } from "../words.js";

const LETTER_PX = 7.5;

function bars({ part, region: chosen, pinned, pin }, width, height) {
  const { regions, tolerance } = part;
  const most = Math.max(1.3 * tolerance, ...regions.map((r) => 1.2 * (r.dE + r.dE_uncertainty)));
  const frame = axes(width, height, [0, most]);
  const { left, right, top, bottom, y } = frame;
  const pitch = (right - left) / regions.length;
  const letters = Math.min(Math.max(...regions.map(({ name }) => name.length)), 10);
  const labelEvery = Math.ceil((LETTER_PX * (letters + 1)) / pitch);
  const [band, limit] = allowed(frame, tolerance);
  const bar = (region, n) => {
    const { name, verdict, dE, dE_uncertainty: doubt } = region;
    const x = left + (n + 0.5) * pitch,
      half = Math.min(0.36 * pitch, 30);
    return [
      dE != null && box(x - half, y(dE), x + half, bottom, { class: `mark ${verdict}`, rx: 2 }),
      dE != null &&
        pitch > LETTER_PX &&
        rule(x, y(Math.max(dE - doubt, 0)), x, y(dE + doubt), "whisker"),
      verdict !== "pass" &&
        label(x, y(dE + doubt) - 10, SIGNS[verdict], "middle", `toned ${verdict}`),
      n % labelEvery === 0 && label(x, bottom + 15, name.slice(0, letters)),
      box(x - pitch / 2, top, x + pitch / 2, height, {
        class: pinned && region === chosen ? "hit chosen" : "hit",
        onpointerdown: () => pin(name),
      }),
    ];
  };
  return [frame.grid, band, regions.map(bar), limit];
}

export function showProfile(view) {
  if (view.part) $("#profile").hidden = view.part.regions.length < 2 || !view.target;
  const draw = view.target && ((width, height) => bars(view, width, height));
  paint($("#profile .plot"), "The difference of each region", draw);
}
