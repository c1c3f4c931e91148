// The yield and the counts since the daemon started.

import { $, facts, html, onChange, put } from "../dom.js";
import { verdictLabel } from "../parts.js";
import { clock, figure } from "../words.js";

const COUNTED = ["pass", "fail", "unsure", "invalid"];

const draw = onChange((share, verdicts, missed, rejected, span) => {
  const count = (verdict) => verdicts && (verdicts[verdict] ?? 0);
  // Rounded down, so that 100% means every part.
  const percent = share == null ? "–" : `${figure(Math.floor(1000 * share + 1e-9) / 10, 1)}%`;
  const stretch = (tone, parts) =>
    parts > 0 && html("span", { class: tone, style: { flexGrow: parts } });
  $("#yield small").textContent = span;
  put(
    $("#yield .body"),
    html("p", { class: "share" }, percent),
    html(
      "div",
      { class: "bar" },
      COUNTED.map((v) => stretch(v, count(v))),
      stretch("idle", missed),
    ),
    html(
      "dl",
      {},
      facts([
        ...COUNTED.map((verdict) => [verdictLabel(verdict), figure(count(verdict), 0)]),
        ["Missed", figure(missed, 0)],
        ...(rejected === false ? [] : [["Rejected", figure(rejected, 0)]]),
      ]),
    ),
  );
});

export function showYield(health) {
  const gated = health?.gate_passed + health?.gate_rejected > 0;
  const span = health
    ? `since ${clock(Date.parse(health.time) - 1000 * health.uptime_s, "short")}`
    : "";
  draw(health?.yield, health?.verdicts, health?.missed, gated && health.gate_rejected, span);
}
