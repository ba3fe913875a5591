// The board's page. Each section draws itself from the latest state of the board.

import { onBoard, poll } from "./connection.mjs";
import { byId } from "./dom.mjs";
import { showBriefing, showInbox } from "./inbox.mjs";
import { showRuns } from "./runs.mjs";
import { showKpis, showSpend } from "./spend.mjs";
import { showSquads } from "./squads.mjs";
import { showTasks } from "./tasks.mjs";

onBoard(({ name }) => {
  byId("name").textContent = name;
});
for (const show of [showBriefing, showInbox, showSquads, showTasks, showRuns, showSpend, showKpis]) onBoard(show);
poll();
