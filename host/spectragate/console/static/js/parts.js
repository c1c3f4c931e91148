// What the pages agree on about a part.

import { html } from "./dom.js";
import { SIGNS, sentence } from "./words.js";

const WORST_FIRST = ["invalid", "fail", "unsure", "pass", "measured"];

export function worstRegion(part) {
  const rank = (region) => WORST_FIRST.indexOf(region.verdict);
  return part.regions.toSorted((one, other) => rank(one) - rank(other) || other.dE - one.dE)[0];
}

export const verdictLabel = (verdict) =>
  html("span", { class: `toned ${verdict}` }, `${SIGNS[verdict]} ${sentence(verdict)}`);
