// What the pages agree on about a part.

import { html } from "./dom.js";
import { SIGNS, sentence } from "./words.js";

const WORST_FIRST = ["invalid", "fail", "unsure", "pass", "measured"];

/** A region's largest difference. `illuminant` is there if it is not the job's first. */
export const largestDifference = (region) =>
  region.other_illuminants.reduce((most, other) => (other.dE > most.dE ? other : most), region);

export function worstRegion(part) {
  const rank = (region) => WORST_FIRST.indexOf(region.verdict);
  const size = (region) => largestDifference(region).dE;
  return [...part.regions].sort(
    (one, other) => rank(one) - rank(other) || size(other) - size(one),
  )[0];
}

export const verdictLabel = (verdict) =>
  html("span", { class: `toned ${verdict}` }, `${SIGNS[verdict]} ${sentence(verdict)}`);
