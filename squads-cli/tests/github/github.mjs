// A GitHub on a socket, which answers by GitHub's published schema and so refuses what that refuses.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { schema as published } from "@octokit/graphql-schema";
import { buildClientSchema, graphql } from "graphql";

const schema = buildClientSchema(published.json.data ?? published.json);
export const TOKEN = "ghp_dummy0123456789abcdefghijklmnopqrstuv";
const PERMISSIONS = { owner: "admin", maintainer: "write", triager: "read", stranger: "read" };

const actor = (login) => login && { __typename: login.endsWith("[bot]") ? "Bot" : "User", login };
const now = () => new Date().toISOString().replace(/\.\d+/, "");
export const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString().replace(/\.\d+/, "");

function page(all, { first, last, after }) {
  const size = first ?? last;
  if (!(size >= 1 && size <= 100)) throw new Error("You must provide a `first` or `last` value within 1-100");
  const start = first ? Number(after ?? 0) : Math.max(all.length - last, 0);
  const end = start + size;
  return { nodes: all.slice(start, end), pageInfo: { hasNextPage: end < all.length, endCursor: String(end) } };
}

export class GitHub {
  issues = [];
  pulls = [];
  /** Given a request's body, it may give a status to fail with, or a promise to wait for once the request is done. */
  fault = () => undefined;
  #remote;

  /** Serves acme/calc, whose commits are in the bare repository `remote`. */
  static async start(test, socket, remote) {
    const github = new GitHub();
    github.#remote = remote;
    const server = createServer(async (request, response) => {
      const body = await text(request);
      const fault = github.fault(body);
      const [status, answer, headers] =
        typeof fault === "number" ? [fault, { message: "Trouble" }] : await github.#answer(request, body);
      await fault;
      const type = typeof answer === "string" ? "text/plain" : "application/json";
      response.writeHead(status, { "content-type": type, ...headers });
      response.end(typeof answer === "string" ? answer : JSON.stringify(answer));
    });
    await once(server.listen(socket), "listening");
    test.after(() => server.close().closeAllConnections());
    return github;
  }

  git(...words) {
    return execFileSync("git", ["-C", this.#remote, ...words], { encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** Opens an issue that the owner labelled an hour ago, unless `labelledBy` names another. */
  open(title, body, { labelledBy = "owner", ...more } = {}) {
    const number = this.issues.length + this.pulls.length + 1;
    const issue = { number, title, body, state: "OPEN", events: [], said: [], ...more };
    this.issues.push(issue);
    this.label(issue, labelledBy, hoursAgo(1));
    return issue;
  }

  label(issue, login, createdAt = now()) {
    issue.events.push({ __typename: "LabeledEvent", createdAt, label: { name: "Squads" }, actor: actor(login) });
  }

  rename(issue, title) {
    issue.title = title;
    issue.events.push({ __typename: "RenamedTitleEvent", createdAt: now() });
  }

  comment(subject, login, body) {
    subject.said.push({ body, createdAt: hoursAgo(1), author: actor(login), viewerDidAuthor: login === "owner" });
  }

  review(pull, login, body, { state = "COMMENTED", remarks = [] } = {}) {
    const id = `PRR_${pull.number}_${pull.reviewed.length}`;
    const comments = (asked) => page(remarks, asked);
    pull.reviewed.push({ id, state, body, submittedAt: now(), author: actor(login), comments });
  }

  /** Has a job of GitHub Actions fail on the last commit of `pull`. */
  failCheck(pull, log) {
    pull.failed = { commit: this.git("rev-parse", pull.headRefName), log };
  }

  async #answer({ url, headers }, body) {
    const log = url.match(/^\/logs\/(\d+)$/);
    if (log) return [200, this.#pull(log[1]).failed.log];
    if (!headers.authorization?.endsWith(` ${TOKEN}`)) return [401, { message: "Bad credentials" }];
    if (url === "/graphql") {
      const { query: source, variables: variableValues, operationName } = JSON.parse(body);
      return [200, await graphql({ schema, source, variableValues, operationName, rootValue: this.#root() })];
    }
    const [, login] = url.match(/^\/repos\/acme\/calc\/collaborators\/(.+)\/permission$/) ?? [];
    if (PERMISSIONS[login]) return [200, { permission: PERMISSIONS[login] }];
    const [, job] = url.match(/^\/repos\/acme\/calc\/actions\/jobs\/(\d+)\/logs$/) ?? [];
    return job ? [302, "", { location: `https://logs.invalid/logs/${job}` }] : [404, { message: "Not Found" }];
  }

  #pull(number) {
    return this.pulls.find((pull) => pull.number === Number(number));
  }

  #root() {
    const repository = {
      id: "R_1",
      defaultBranchRef: { name: "main" },
      issues: (asked) => {
        const isAsked = (issue) => asked.states.includes(issue.state) && asked.labels[0].toLowerCase() === "squads";
        return page(
          this.issues.filter(isAsked).map((issue) => this.#ofIssue(issue)),
          asked,
        );
      },
      pullRequest: ({ number }) => this.#ofPull(this.#pull(number)),
      pullRequests: (asked) =>
        page(
          this.pulls.filter((pull) => pull.headRefName === asked.headRefName).map((pull) => this.#ofPull(pull)),
          asked,
        ),
    };
    return {
      repository: ({ owner, name }) => {
        if (`${owner}/${name}` === "acme/calc") return repository;
        throw new Error(`Could not resolve to a Repository with the name '${owner}/${name}'.`);
      },
      createPullRequest: ({ input }) => ({ pullRequest: this.#ofPull(this.#create(input)) }),
      addComment: ({ input }) => {
        this.comment(this.#pull(input.subjectId.slice("PR_".length)), "owner", input.body);
        return {};
      },
    };
  }

  #create({ title, body, draft, headRefName, baseRefName }) {
    if (!this.git("rev-list", `${baseRefName}..${headRefName}`)) throw new Error("No commits between the branches");
    if (this.pulls.some((pull) => pull.headRefName === headRefName)) throw new Error("A pull request already exists");
    const number = this.issues.length + this.pulls.length + 1;
    const fresh = { number, url: `https://github.com/acme/calc/pull/${number}`, state: "OPEN", createdAt: now() };
    this.pulls.push({ ...fresh, title, body, draft, headRefName, baseRefName, said: [], reviewed: [] });
    return this.pulls.at(-1);
  }

  #ofIssue(issue) {
    const isOfKind = (kinds) => (event) =>
      kinds.includes(event.__typename.replace(/(?<=.)[A-Z]/g, "_$&").toUpperCase());
    const closes = (pull) => new RegExp(`\\b(closes|fixes|resolves) #${issue.number}\\b`, "i").test(pull.body);
    return {
      ...issue,
      url: `https://github.com/acme/calc/issues/${issue.number}`,
      timelineItems: (asked) => page(issue.events.filter(isOfKind(asked.itemTypes)), asked),
      comments: (asked) => page(issue.said, asked),
      closedByPullRequestsReferences: (asked) => page(this.pulls.filter(closes), asked),
    };
  }

  #ofPull(pull) {
    const oid = this.git("rev-parse", pull.headRefName);
    const changes = this.git("diff", "--name-status", `${pull.baseRefName}...${oid}`).split("\n");
    const files = changes.map((line) => ({ path: line.slice(2), changeType: line[0] === "A" ? "ADDED" : "MODIFIED" }));
    const conclusion = pull.failed?.commit === oid ? "FAILURE" : "SUCCESS";
    const checks = [
      { __typename: "StatusContext", context: "coverage", state: "PENDING" },
      { __typename: "CheckRun", databaseId: pull.number, name: "lint", conclusion },
    ];
    const commit = { oid, statusCheckRollup: { contexts: (asked) => page(checks, asked) } };
    return {
      ...pull,
      id: `PR_${pull.number}`,
      isCrossRepository: false,
      files: (asked) => page(files, asked),
      reviews: (asked) =>
        page(
          pull.reviewed.filter((review) => asked.states.includes(review.state)),
          asked,
        ),
      comments: (asked) => page(pull.said, asked),
      commits: (asked) => page([{ commit }], asked),
    };
  }
}
