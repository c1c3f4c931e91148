// What every page shows: the station, whether its data is current, and its alarms.

import { $, facts, html, onChange, put } from "./dom.js";
import { plain, sentence } from "./words.js";

const banner = (level, title, detail) =>
  html(
    "p",
    { class: level },
    html("strong", {}, `${level === "error" ? "Alarm" : "Warning"}: ${title}`),
    " ",
    sentence(detail.replaceAll("`", "")),
  );

const draw = onChange((status, stalled) => {
  const link = status ? ["pass", "● Live"] : ["fail", "✕ Stale"];
  [$("#link").className, $("#link").textContent] = link;
  const context = [
    ["Job", status?.job],
    ["Standard", status?.standard],
    ["Lot", status?.lot],
  ];
  put($("#context"), facts(context));
  $("#stale").hidden = Boolean(status);
  put($("#alarms"));
  if (!status) return;
  document.title = `${status.station} · Spectragate`;
  $("#station").textContent = status.station;
  $("#simulated").hidden = !status.simulated;
  put(
    $("#alarms"),
    stalled && banner("error", "The station has stopped measuring", "if this stays, restart it."),
    ["error", "warning"].map((level) =>
      status.alarms
        .filter((alarm) => alarm.level === level)
        .map((alarm) => banner(level, plain(alarm.code), alarm.message)),
    ),
  );
});

export const showHeader = (now) => draw(now?.status, now?.stalled);
