// The one thing to be read from across the aisle: a word, a sign and a colour.

import { $, html, onChange, put, svg } from "../dom.js";
import { largestDifference, worstRegion } from "../parts.js";
import { duration, figure, reasons } from "../words.js";

const OLD_S = 60;
const RING = "M12 2a10 10 0 1 0 .01 0";
const SIGNS = {
  pass: "M3 13l6 6L21 5",
  fail: "M4 4l16 16M20 4 4 20",
  unsure: "M6.5 8a5.5 5.5 0 1 1 8.5 4.6c-2 1.2-3 1.8-3 3.9M12 21.5v.1",
  invalid: `${RING}M5 5l14 14`,
  measured: `${RING}M12 11a1 1 0 1 0 .01 0`,
};
const STATES = {
  starting: ["idle", "Starting", "Opening the camera and the lights"],
  ready: ["idle", "Ready", "Waiting for a part"],
  busy: ["idle", "Busy", "Teaching, standardizing or taking a picture"],
  paused: ["idle", "Paused", "No part is measured"],
  waiting: ["error", "Not ready", "No part is measured: see the alarm"],
  fault: ["error", "Fault", "No part is measured: see the alarm"],
  stopped: ["idle", "Stopped", "No part is measured"],
  offline: ["error", "Fault", "No part is measured: see the alarm"],
};

function withoutPart(now) {
  if (!now) return ["idle stale", "No data", "The station does not answer"];
  if (now.stalled) return ["error", "Stalled", "No part is measured"];
  if (now.status.state === "ready" && now.missed_since) {
    return ["invalid", "Missed", "A part went by unmeasured"];
  }
  return STATES[now.status.state];
}

function withPart(part, age_s) {
  const region = worstRegion(part);
  const { dE, dE_uncertainty, illuminant } = largestDifference(region);
  const under = illuminant ? ` under ${illuminant}` : "";
  const usual = part.verdict === "pass" ? "Within tolerance" : "The job has no standard";
  const place = part.position_m == null ? `No. ${part.seq}` : `${figure(part.position_m, 1)} m`;
  return [
    `${part.verdict} ${age_s > OLD_S ? "old" : ""}`,
    part.verdict,
    reasons(part.reasons) || reasons(region.flags) || usual,
    [part.part ?? place, age_s < 2 ? "now" : `${duration(age_s)} ago`],
    dE != null && [
      `ΔE ${figure(dE)}`,
      `± ${figure(dE_uncertainty)}${under}, limit ${figure(part.tolerance)}`,
    ],
  ];
}

const draw = onChange((tone, word, why, about = [], figures = null) => {
  const sign = SIGNS[word] && svg("svg", { viewBox: "0 0 24 24" }, svg("path", { d: SIGNS[word] }));
  const fontSize = `min(${120 / (word.length + 1.5)}cqw, 54cqh)`; // as large as fits
  $("#verdict").className = tone;
  put(
    $("#verdict"),
    html(
      "p",
      { class: "about" },
      about.map((text) => html("span", {}, text)),
    ),
    html("div", { class: "word", style: { fontSize } }, sign, word.toUpperCase()),
    html(
      "p",
      {},
      html("span", {}, why),
      figures &&
        html(
          "span",
          { class: "figures" },
          html("b", {}, figures[0]),
          " ",
          html("small", {}, figures[1]),
        ),
    ),
  );
});

export const showVerdict = (now, part) =>
  draw(...(part ? withPart(part, now.age_s) : withoutPart(now)));
