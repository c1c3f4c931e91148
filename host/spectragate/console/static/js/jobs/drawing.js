// Drawing, moving and resizing areas on the picture, with a mouse or a finger.

import { $, put, svg } from "../dom.js";
import { clamp } from "../plot.js";

const SMALLEST_PX = 6;
const overlay = $("#frame svg");
let size = null; // the frame's [width, height], known once there is a picture
let editor = { areas: () => [] };

/** `areas()` gives what there is, `add(rectangle)` makes one more, `changed()` follows a drag. */
export function drawWith(newEditor) {
  editor = newEditor;
  redraw();
}

export function setFrameSize(width, height) {
  size = [width, height];
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
  $("#frame").style.setProperty("--aspect", width / height);
  redraw();
}

/** The regions that a grid or a strip of zones is cut into. */
function cells({ x, y, width, height, count, rows, columns, fill = count ? 1 : 0.8 }) {
  if (count) [rows, columns] = width >= height ? [1, count] : [count, 1];
  const across = width / columns,
    down = height / rows,
    margin = (1 - fill) / 2;
  return Array.from({ length: Math.min(rows * columns || 0, 4096) }, (_, n) =>
    svg("rect", {
      class: "cell",
      x: x + ((n % columns) + margin) * across,
      y: y + (Math.floor(n / columns) + margin) * down,
      width: fill * across,
      height: fill * down,
    }),
  );
}

export function redraw(sketch = null) {
  if (!size) return;
  const px = size[0] / (overlay.clientWidth || size[0]); // a screen's pixel, in the frame's
  const outline = ({ x, y, width, height }, index) =>
    svg("rect", { x, y, width, height, class: "area", "data-index": index });
  put(
    overlay,
    sketch && outline(sketch),
    editor
      .areas()
      .map(([title, area], index) => [
        outline(area, index),
        cells(area),
        svg("text", { x: area.x + 6 * px, y: area.y + 19 * px, "font-size": 15 * px }, title),
        svg("circle", {
          cx: area.x + area.width,
          cy: area.y + area.height,
          r: 7 * px,
          class: "handle",
          "data-index": index,
        }),
      ]),
  );
}

/** Where a pointer is in the frame, on whole cells of the mosaic. */
function place({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overlay.getScreenCTM().inverse());
  return [x, y].map((value, axis) => clamp(2 * Math.round(value / 2), 0, size[axis]));
}

const spanned = ([x1, y1], [x2, y2]) => ({
  x: Math.min(x1, x2),
  y: Math.min(y1, y2),
  width: Math.abs(x2 - x1),
  height: Math.abs(y2 - y1),
});

const moved = (area, dx, dy) => ({
  x: clamp(area.x + dx, 0, size[0] - area.width),
  y: clamp(area.y + dy, 0, size[1] - area.height),
});

const resized = (area, dx, dy) => ({
  width: clamp(area.width + dx, SMALLEST_PX, size[0] - area.x),
  height: clamp(area.height + dy, SMALLEST_PX, size[1] - area.y),
});

overlay.onpointerdown = (press) => {
  if (!size || !editor.add || !press.isPrimary || press.button !== 0) return;
  const start = place(press);
  const area = editor.areas()[press.target.dataset.index]?.[1];
  const [before, change] = [{ ...area }, press.target.matches(".handle") ? resized : moved];
  overlay.setPointerCapture(press.pointerId);
  overlay.onpointermove = (move) => {
    const [x, y] = place(move);
    if (area) Object.assign(area, change(before, x - start[0], y - start[1]));
    redraw(area ? null : spanned(start, [x, y]));
  };
  overlay.onpointerup = overlay.onpointercancel = (release) => {
    overlay.onpointermove = overlay.onpointerup = overlay.onpointercancel = null;
    const drawn = spanned(start, place(release));
    const meant =
      release.type === "pointerup" && Math.min(drawn.width, drawn.height) >= SMALLEST_PX;
    if (!area && meant) editor.add(drawn);
    editor.changed();
  };
};
