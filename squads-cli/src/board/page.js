// The board's page. Text from files and models is only ever added as text nodes, never as markup.

/** @import { AgentAtWork, Approval, BoardRun, BoardView, KpiStanding, StepDetail, Tally, Task } from "../../../squads-node/lib/generated.js" */
/** @typedef {Node | string | false | null | undefined} Child */

const POLL_MS = 1500;
const DAYS_SHOWN = 14;
const ROWS_SHOWN = 5;
const DAY_MS = 86_400_000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Reads JSON with the names that the generated types use.
 * @param {string} json
 */
function parse(json) {
  /** @param {[string, unknown]} entry */
  const rename = ([key, value]) => [key.replace(/_(.)/g, (_, letter) => letter.toUpperCase()), value];
  return JSON.parse(json, (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).map(rename)) : value,
  );
}

/** @type {{ board: BoardView, steps: StepDetail[] } | null} */
const snapshot = parse(byId("snapshot").textContent);

/**
 * @param {string} operation
 * @param {object} parameters
 */
async function call(operation, parameters) {
  const response = await fetch(`/api/${operation}${location.search}`, {
    method: "POST",
    body: JSON.stringify(parameters),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return parse(text);
}

/**
 * @param {string} name A tag and its classes, as in `li.card.done`.
 * @param {Child[]} children
 */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.filter((child) => child !== false && child != null));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, string>} attributes
 * @param {Record<string, string>} style
 */
function set(element, attributes, style = {}) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return element;
}

/**
 * @param {string} name
 * @param {string} id Lets the focus return to it after the page has been drawn again.
 * @param {() => Promise<unknown> | void} act
 * @param {Child[]} children
 */
function button(name, id, act, ...children) {
  const element = set(el(name, ...children), { id, type: "button" });
  element.addEventListener("click", () => act()?.catch((error) => alert(error.message)));
  return element;
}

/** @param {number | null | undefined} dollars */
const money = (dollars) => (dollars == null ? "unknown" : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 3 : 2)}`);
/** @param {number} value */
const number = (value) => value.toLocaleString("en");
/** @param {string} at */
const time = (at) =>
  new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
/** @param {string} status */
const badge = (status) => el(`span.badge.${status}`, status);
/** @param {number} share */
const percent = (share) => `${Math.min(100, Math.max(0, share * 100))}%`;

/**
 * @param {Child} label
 * @param {string} figure
 * @param {number} share
 * @param {string} tone
 */
function meter(label, figure, share, tone = "working") {
  const fill = set(el("span"), {}, { width: percent(share) });
  return el("div", el("div.row", el("span", label), el("small.figure", figure)), el(`span.meter.${tone}`, fill));
}

/** @param {Approval} approval */
function request({ id, agent, action, command, folder, branch, diff }) {
  /** @param {string} decision */
  const decide = (decision) => () => call(decision, { id }).then(refresh);
  return el(
    "div.card.request",
    el(
      "div",
      el("span", el("b", agent), " waits for your approval"),
      el("code", command ?? action),
      el("small", folder, branch && `, on ${branch}`),
      diff && el("pre.diff", diff),
    ),
    !snapshot && button("button.primary", `approve-${id}`, decide("approve"), "Approve"),
    !snapshot && button("button", `deny-${id}`, decide("deny"), "Deny"),
  );
}

/** @param {BoardView["squads"]} squads */
function graph(squads) {
  const phases = [...new Set(squads.map((squad) => squad.phase))].map((phase) => {
    const nodes = squads
      .filter((squad) => squad.phase === phase)
      .map(({ id, state, agents, needs, follows }) => {
        const after = needs.length > 0 && ` · after ${needs.join(", ")}`;
        const size = el("small", `${agents} agent${agents === 1 ? "" : "s"}`, after);
        const node = el(`li.node.${state}`, el("div.row", el("b", id), badge(state)), size);
        return set(node, { id: `squad-${id}`, "data-waits": JSON.stringify({ needs, follows }) });
      });
    return el("div.phase", el("h3", `Phase ${phase}`), el("ul.stack", ...nodes));
  });
  return phases.length ? phases : [el("small", "There are no squads yet.")];
}

/** Joins each squad to those it waits for, wherever the layout has put them. */
function drawEdges() {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  for (const to of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".node"))) {
    for (const [kind, ids] of Object.entries(JSON.parse(to.dataset.waits ?? "{}"))) {
      for (const from of ids.map((/** @type {string} */ id) => byId(`squad-${id}`)).filter(Boolean)) {
        const [y1, y2] = [from, to].map((node) => node.offsetTop + node.offsetHeight / 2);
        const isStacked = from.offsetLeft === to.offsetLeft;
        const [x1, x2] = [from.offsetLeft + (isStacked ? 0 : from.offsetWidth), to.offsetLeft];
        const bend = isStacked ? x1 - 28 : (x1 + x2) / 2;
        const path = document.createElementNS(svg.namespaceURI, "path");
        path.setAttribute("d", `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`);
        path.setAttribute("class", kind);
        svg.append(path);
      }
    }
  }
  svg.ariaHidden = "true";
  byId("graph").querySelector("svg")?.remove();
  byId("graph").prepend(svg);
}

/** @param {AgentAtWork} worker */
function atWork({ squad, agent, model, latest }) {
  const head = el("div.row", el("span", el("b", `${squad}/${agent}`), " ", el("small", model)), badge("working"));
  return el("div.card", head, el("pre.latest", latest || "Nothing written yet."));
}

/** @param {Task[]} tasks */
function columns(tasks) {
  const groups = { "To do": ["open", "waiting"], "In progress": ["claimed"], Blocked: ["blocked"], Done: ["done"] };
  /** @param {Task} task */
  const card = ({ id, title, to, claim, reason, status, dependsOn }) =>
    el(
      `li.card.${status}`,
      el("span", title),
      el("small", [`Task ${id}`, claim?.by ?? to].filter(Boolean).join(" · ")),
      status === "blocked" && el("span.reason", reason),
      status === "waiting" && el("span.reason", `After ${dependsOn.join(", ")}`),
    );
  return Object.entries(groups).map(([title, statuses]) => {
    const cards = tasks.filter((task) => statuses.includes(task.status)).map(card);
    return el("div.column", el("h3", `${title} · ${cards.length}`), el("ul.stack", ...cards));
  });
}

/** @param {Pick<BoardView, "budget" | "spend" | "today">} board */
function charts({ budget, spend, today }) {
  const periods = /** @type {const} */ ([
    ["today", "today"],
    ["week", "this week"],
    ["month", "this month"],
  ]);
  const caps = [budget.workspace, ...budget.squads].flatMap((holder) =>
    periods.flatMap(([period, words]) => {
      const { spent, cap } = holder[period];
      const label = `${holder === budget.workspace ? "Everyone" : holder.name}, ${words}`;
      const share = cap ? spent / cap : 1;
      const tone = share >= 1 ? "failed" : share >= 0.8 ? "waiting" : "done";
      return cap == null ? [] : [meter(label, `${money(spent)} of ${money(cap)}`, share, tone)];
    }),
  );
  /** @param {Tally[]} tallies */
  const ranking = (tallies) => {
    /** @param {Tally} tally */
    const row = ({ name, cost, costShare, unpricedCalls }) =>
      meter(name, unpricedCalls ? `${money(cost)} + unknown` : money(cost), costShare);
    const more = tallies.length > ROWS_SHOWN && el("small", `and ${tallies.length - ROWS_SHOWN} more`);
    return tallies.length ? [...tallies.slice(0, ROWS_SHOWN).map(row), more] : [el("small", "No calls yet.")];
  };
  /** @type {(title: string, rows: Child[]) => HTMLElement} */
  const card = (title, rows) => el("div.card", el("h3", title), el("div.stack", ...rows));
  return [
    card("Against the caps", caps),
    card(`${DAYS_SHOWN} days · ${money(spend.total.cost)}`, days(spend.days, today, budget.workspace.today.cap)),
    card("By squad", ranking(spend.squads)),
    card("By model", ranking(spend.models)),
  ];
}

/**
 * @param {Tally[]} tallies
 * @param {string} today
 * @param {number | null} cap
 */
function days(tallies, today, cap) {
  const dates = Array.from({ length: DAYS_SHOWN }, (_, at) => Date.parse(today) - (DAYS_SHOWN - 1 - at) * DAY_MS);
  const names = dates.map((date) => new Date(date).toISOString().slice(0, 10));
  const costs = names.map((name) => tallies.find((day) => day.name === name)?.cost ?? 0);
  const highest = Math.max(...costs);
  // A cap far above the bars would flatten them.
  const line = cap && cap <= highest * 4 ? cap : 0;
  const top = Math.max(highest, line) || 1;
  const words = costs.map((cost, at) => `${names[at]}: ${money(cost)}`);
  const bars = costs.map((cost, at) => set(el("span"), { title: words[at] }, { height: percent(cost / top) }));
  const chart = el("div.days", ...bars, line > 0 && set(el("div.cap"), {}, { bottom: percent(line / top) }));
  const scale = el("small.figure", line ? `cap ${money(line)}` : `top ${money(highest)}`);
  const axis = el("div.row", el("small", names[0].slice(5)), scale, el("small", "today"));
  return [el("div", set(chart, { role: "img", "aria-label": words.join(", ") }), axis)];
}

/** @param {KpiStanding[]} kpis */
function measures(kpis) {
  const rows = kpis.map(({ squad, name, current, definition }) => {
    const [value, label] = [current == null ? "–" : number(current), el("span", name, " ", el("small", squad))];
    if (!definition) return meter(label, value, 0);
    const figure = `${value} of ${number(definition.target)} ${definition.unit ?? ""}`;
    return meter(label, figure, (current ?? 0) / definition.target);
  });
  return [rows.length ? el("div.stack", ...rows) : el("small", "List `kpis` in a SQUAD.md to track them here.")];
}

/** @param {BoardRun} run */
function runRow({ id, target, started, cost, status, steps, error }) {
  const figures = [el("small.figure.wide", time(started)), el("small.figure", money(cost))];
  const summary = el("summary", el("span.row", el("b.grow", target), ...figures, badge(status)));
  const buttons = steps.map(({ key, agent, model, promptTokens, cost, error }) => {
    const figure = el("small.figure", `${number(promptTokens)} tokens · ${money(cost)}`);
    const label = [el("span.grow", agent, " ", el("small.wide", model)), error && badge("failed"), figure];
    return button("button.row.step", `step-${id}-${key}`, () => openStep(id, key), ...label);
  });
  const body = [el("p", el("small", id)), error && el(`p.reason.${status}`, error.message), ...buttons];
  return set(el("details", set(summary, { id: `summary-${id}` }), ...body), { id: `run-${id}` });
}

/**
 * @param {string} run
 * @param {string} key
 */
async function openStep(run, key) {
  /** @type {StepDetail | undefined} */
  const detail = snapshot
    ? snapshot.steps.find((other) => other.run === run && other.step.key === key)
    : await call("step_show", { run, key });
  if (!detail) throw new Error("This copy holds only the latest steps.");
  const { step, prompt, answer, changes } = detail;
  const dialog = /** @type {HTMLDialogElement} */ (byId("step"));
  const facts = `${step.model} through ${step.provider} · ${step.seconds.toFixed(1)} s · ${money(step.cost)}`;
  const title = el("div", set(el("h2", step.agent), { id: "step-title" }), el("small", facts));
  /** @type {(name: string, ...text: Child[]) => HTMLElement} */
  const fold = (name, ...text) => el("details", el("summary", name), el("pre", ...text));
  /** @param {string} line */
  const diffLine = (line) => el(`span${{ "+": ".added", "-": ".removed" }[line[0]] ?? ""}`, line);
  const difference = changes?.diff ? changes.diff.split("\n").slice(2).map(diffLine) : ["Nothing."];
  const body = el(
    "div.stack",
    el(
      "div.row",
      title,
      button("button.figure", "close", () => dialog.close(), "Close"),
    ),
    step.error && el("p.reason.failed", step.error.message),
    receipt(detail),
    set(fold("Answer", answer), { open: "" }),
    changes && fold("What changed since its step before", ...difference),
    fold("Prompt", prompt.text),
  );
  dialog.replaceChildren(body);
  if (!dialog.open) dialog.showModal();
}

/** @param {StepDetail} detail */
function receipt({ prompt, changes }) {
  const layers = prompt.layers.filter(({ status }) => status !== "missing" && status !== "not_for_role");
  /** @param {number} at */
  const hue = (at) => ({ "--hue": String(260 + at * 67) });
  const bars = layers.flatMap(({ name, tokens }, at) =>
    tokens ? [set(el("span"), { title: `${name}: ${tokens}` }, { ...hue(at), flex: String(tokens) })] : [],
  );
  const rows = layers.map(({ name, path, status, tokens }, at) => {
    const change = changes?.layers.find((other) => other.name === name && other.path === path);
    const grown = change ? change.tokens - change.tokensBefore : 0;
    const cells = [
      el("span", set(el("span.swatch"), {}, hue(at)), name),
      badge(status),
      el("span.figure", number(tokens)),
      grown !== 0 && el("small.figure", `${grown > 0 ? "+" : ""}${number(grown)}`),
      el("small", path),
    ];
    return el("tr", ...cells.map((cell) => el("td", cell)));
  });
  const head = el("tr", ...["Layer", "Status", "Tokens", "Change", "File"].map((name) => el("th", name)));
  const size = `${number(prompt.tokens)} of ${number(prompt.maxTokens)} tokens${prompt.exact ? "" : ", estimated"}`;
  const caption = el("div.row", el("b", "Receipt"), el("small.figure", size));
  return el("div", caption, el("div.receipt", ...bars), el("table", head, ...rows));
}

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Draws one part of the page if its data has changed, and keeps the focus and what was unfolded.
 * @template T
 * @param {string} id
 * @param {T} data
 * @param {(data: T) => Node[]} draw
 */
function update(id, data, draw) {
  const [part, json, focused] = [byId(id), JSON.stringify(data), document.activeElement?.id];
  if (drawn.get(id) === json) return;
  drawn.set(id, json);
  const unfolded = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  part.replaceChildren(...draw(data));
  for (const id of unfolded) byId(id)?.setAttribute("open", "");
  if (focused && document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
}

/** @param {BoardView} board */
function show({ name, approvals, squads, working, tasks, budget, spend, today, kpis, runs, problems }) {
  byId("name").textContent = name;
  document.title = `${approvals.length ? `(${approvals.length}) ` : ""}${name} · squads`;
  update("approvals", approvals, (all) => all.map(request));
  update("graph", squads, graph);
  update("working", working, (all) => all.map(atWork));
  update("columns", tasks, columns);
  update("charts", { budget, spend, today }, charts);
  update("measures", kpis, measures);
  update("history", runs, (all) => (all.length ? all.map(runRow) : [el("p", el("small", "Nothing has run yet."))]));
  update("problems", problems, (all) =>
    all.map(({ path, message }) => el("p.reason.failed", path && `${path}: `, message)),
  );
  drawEdges();
}

/**
 * @param {string} tone
 * @param {string} words
 */
const say = (tone, words) => update("connection", words, () => [el(`span.badge.${tone}`, words)]);

async function refresh() {
  try {
    show(await call("board", {}));
    say("live", "Live");
  } catch {
    say("failed", "Not connected");
  }
}

async function poll() {
  if (!document.hidden || drawn.size === 0) await refresh();
  setTimeout(poll, POLL_MS);
}

new ResizeObserver(drawEdges).observe(byId("graph"));
if (snapshot) {
  show(snapshot.board);
  say("copy", `A copy from ${snapshot.board.today}`);
} else {
  poll();
}
