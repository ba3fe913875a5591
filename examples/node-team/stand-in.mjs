// Stands in for a client of your model, so the example needs no key. Each call takes a moment, as a real one does.

import { setTimeout } from "node:timers/promises";

export async function standIn({ agent, messages }, { signal }) {
  const turn = messages.filter((message) => message.role === "assistant").length + 1;
  console.log(`asking ${agent}, turn ${turn}`);
  await setTimeout(1000, null, { signal });
  switch (agent) {
    case "team/manager":
      return messages[0].content.includes("From: team/tester")
        ? "## MAIL: human | Login is fixed\nThe tester has checked it."
        : "## MAIL: developer | Fix the login\nThe button does nothing in Safari.";
    case "team/developer": {
      const fix = { path: "src/login.js", content: 'form.addEventListener("submit", logIn);\n' };
      return turn === 1
        ? { text: "", toolCalls: [{ name: "file_write", arguments: fix }] }
        : "## MAIL: tester | Check the login\nI changed src/login.js.";
    }
    default:
      return "## MAIL: manager | The login passes";
  }
}
