// The live picture. It is asked for only while it is looked at.

import { operate, request } from "../api.js";
import { action, ask } from "../dialogs.js";
import { $, html } from "../dom.js";
import { clock } from "../words.js";
import { setFrameSize } from "./drawing.js";

const REFRESH_MS = 600;
let askedAt = -Infinity;
let asking = false;

async function fetchPicture() {
  const response = await request("picture", { signal: AbortSignal.timeout(10_000) });
  if (response.status === 204) return;
  const picture = await createImageBitmap(await response.blob());
  const canvas = Object.assign($("#frame canvas"), {
    width: picture.width,
    height: picture.height,
  });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
  setFrameSize(...response.headers.get("X-Frame-Size").split("x").map(Number));
  $("#frame p").hidden = true;
  $("#taken").textContent = `Taken ${clock(response.headers.get("X-Taken"))}. Not true to colour`;
}

export async function refreshPicture() {
  if (asking || document.hidden || performance.now() - askedAt < REFRESH_MS) return;
  [asking, askedAt] = [true, performance.now()];
  await fetchPicture().catch(() => {}); // the header says when the station does not answer
  asking = false;
}

$("#look").onclick = action(async () => {
  const words = html(
    "p",
    {},
    "The lights will fire. A part that comes at that moment is not measured.",
  );
  if (await ask("Take a picture now", words, "Take it")) await operate("look");
});
