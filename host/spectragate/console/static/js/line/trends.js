// The last parts: how far each lay from the standard, and which way.

import { $ } from "../dom.js";
import { allowed, axes, clamp, curve, label, mark, paint, scale } from "../plot.js";

const FEWEST_PLACES = 30;
const FARTHEST = 3; // in tolerances: a stray part is drawn at the edge, and does not flatten the rest

/** Newest on the right. */
function places(trend, { left, right, bottom }) {
  const count = Math.max(trend.length, FEWEST_PLACES);
  const x = scale([trend.length - count, trend.length - 1], [left + 6, right - 6]);
  const ends = [
    label(left, bottom + 15, `${count} parts ago`, "start"),
    label(right, bottom + 15, "last", "end"),
  ];
  return [x, ends];
}

function differences(trend, width, height) {
  const { tolerance } = trend.at(-1);
  const worst = Math.max(...trend.map((point) => point.difference));
  const most = clamp(1.1 * worst, 1.3 * tolerance, FARTHEST * tolerance);
  const frame = axes(width, height, [0, most]);
  const [x, ends] = places(trend, frame);
  const points = trend.map(({ difference }, n) =>
    difference == null ? null : [x(n), frame.y(Math.min(difference, most))],
  );
  const marks = trend.map(({ verdict }, n) =>
    mark(...(points[n] ?? [x(n), frame.top]), verdict, verdict === "pass" ? 2.5 : 4),
  );
  return [frame.grid, ends, allowed(frame, tolerance), curve(points, "faint"), marks];
}

function directions(trend, width, height) {
  const values = trend.flatMap(({ lab }) => lab ?? []);
  const { tolerance } = trend.at(-1);
  const reach = clamp(1.1 * Math.max(...values.map(Math.abs)), tolerance / 2, FARTHEST * tolerance);
  const range = tolerance
    ? [-reach, reach]
    : [Math.min(...values, 0) - 5, Math.max(...values, 0) + 5];
  const frame = axes(width, height, range);
  const [x, ends] = places(trend, frame);
  const series = (kind, axis) =>
    curve(
      trend.map(({ lab }, n) => lab && [x(n), frame.y(clamp(lab[axis], ...range))]),
      kind,
    );
  return [frame.grid, ends, ["L", "a", "b"].map(series)];
}

export function showTrends(trend) {
  const drawing = (draw, able) => (able ? (width, height) => draw(trend, width, height) : null);
  const judged = trend.at(-1)?.tolerance != null;
  const instead = trend.length ? "No standard" : undefined;
  paint(
    $("#trend .plot"),
    "The difference of the last parts",
    drawing(differences, judged),
    instead,
  );
  paint($("#drift .plot"), "L*, a* and b* of the last parts", drawing(directions, trend.length));
}
