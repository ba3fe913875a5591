// A service around the four-role team. `POST /bugs` mails the manager, and `GET /outcomes` lists the team's mail to people.
// It keeps no state of its own, so it can be killed at any moment and started again.
//
//   node service.mjs [FOLDER] [PORT]

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Workspace } from "squads";
import { standIn } from "./stand-in.mjs";

const [folder = "team", port = "0"] = process.argv.slice(2);
Workspace.init(folder, { template: "team" });
const ws = Workspace.open(folder);

async function answer(request) {
  switch (`${request.method} ${request.url}`) {
    case "POST /bugs":
      return [202, { id: ws.mailSend("manager", "Bug report", { text: await text(request) }).id }];
    case "GET /outcomes":
      return [200, ws.mailList({ to: "human" }).messages];
    default:
      return [404, { error: "no such route" }];
  }
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [500, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(port), "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));

const watch = ws.startWatch({ provider: standIn, model: "gpt-5.5", budget: "50c" });
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => watch.cancel());
for await (const event of watch) {
  if (event.type === "notice") console.log(event.message);
  if (event.type === "run_finished") console.log(`${event.result.target}: ${event.result.status}`);
}
server.close();
await watch.result;
