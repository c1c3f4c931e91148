// The map of stains and streaks, under a job that looks for them.

import { request } from "../api.js";
import { $ } from "../dom.js";
import { clock, figure } from "../words.js";

const REFRESH_MS = 400;
let shown = null; // what the picture on show was asked for
let askedAt = -Infinity;
let asking = false;

async function fetchMap(marked) {
  const query = { marked: marked ? 1 : null };
  const response = await request("heat-map", { query, signal: AbortSignal.timeout(10_000) });
  const canvas = $("#heat canvas");
  canvas.hidden = response.status === 204;
  if (canvas.hidden) return "No defect yet";
  const picture = await createImageBitmap(await response.blob());
  Object.assign(canvas, { width: picture.width, height: picture.height });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
  const said = (name) => response.headers.get(`X-${name}`);
  const [count, yellow] = [Number(said("Defects")), figure(2 * said("Limit"), 1)];
  const when = marked ? `, ${clock(said("Taken"))}` : "";
  return `${count || "None"} on no. ${said("Seq")}${when}. Yellow is ΔE ${yellow}`;
}

/** The caption names the part pictured, which on a fast line may lag behind the verdict. */
export async function showHeat(part) {
  const marked = $("#heat input").checked;
  const searched = Boolean(part?.defects);
  if (searched) $("#heat").hidden = false;
  else if (part && part.verdict !== "invalid") $("#heat").hidden = true;
  $("#heat .plot").style.visibility = $("#heat small").style.visibility =
    searched || marked ? "visible" : "hidden";
  const wanted = `${part?.seq} ${marked}`;
  if ($("#heat").hidden || wanted === shown || !(searched || marked)) return;
  if (asking || document.hidden || performance.now() - askedAt < REFRESH_MS) return;
  [asking, askedAt] = [true, performance.now()];
  try {
    $("#heat small").textContent = await fetchMap(marked);
    shown = wanted;
  } catch {
    // the header says when the station does not answer
  }
  asking = false;
}
