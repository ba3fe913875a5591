"""Makes a workspace that has been in use for a year, at any size, from a folder of Markdown.

Each agent takes one real turn. The year's journals and ledger are dated copies of those turns.
"""

import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import squads

MODEL = "gpt-4o-mini"
YEAR = timedelta(days=365)
ROLES = {"lead": "lead", "scout": "scanner", "checker": "verifier"} | {f"worker{n}": "worker" for n in range(7)}
SETTINGS = "version: 1\ncost_ceiling: 1000\ndaily_budget_usd: 100000\n"
PIPELINE = "Write it up.\n\n```yaml\nagents: [{role: lead}, {role: worker1, inputs: [lead.md]}]\n```\n"


@dataclass(frozen=True)
class Size:
    squads: int
    runs: int
    messages: int
    pages: int
    tasks: int


class Prose:
    """Paragraphs of other people's text, in a seeded order."""

    def __init__(self, folder: Path) -> None:
        texts = (path.read_text(encoding="utf-8", errors="replace") for path in sorted(folder.rglob("*.md")))
        paragraphs = {" ".join(block.split()) for text in texts for block in text.split("\n\n")}
        self.paragraphs = sorted(it for it in paragraphs if 80 < len(it) < 600 and it[0].isalpha() and "`" not in it)
        self.random = random.Random(1)

    def take(self, count: int = 1) -> str:
        return "\n\n".join(self.random.choices(self.paragraphs, k=count))


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def over_the_year(count: int) -> Iterator[tuple[int, datetime]]:
    now = datetime.now(timezone.utc)
    return ((number, now - YEAR + YEAR * number / count) for number in range(count))


def stamp(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")


def log(prose: Prose, entries: int) -> str:
    return "".join(f"## {at:%F}\n\n{prose.take()}\n\n" for _, at in over_the_year(entries))


def add_squads(root: Path, count: int, prose: Prose) -> None:
    for number in range(count):
        squad, memory = root / f".agents/squads/squad{number}", root / f".agents/memory/squad{number}"
        needs = [f"squad{earlier}" for earlier in {number // 2, number // 3} if earlier < number]
        goals = "".join(f"- [ ] Reach milestone {goal}\n" for goal in range(5))
        front = f"lead: lead\ndepends_on: {json.dumps(needs)}"
        write(squad / "SQUAD.md", f"---\n{front}\n---\n\n## Mission\n\n{prose.take(2)}\n\n## Goals\n\n{goals}")
        write(memory / "priorities.md", prose.take(2))
        write(memory / "feedback.md", log(prose, 50))
        values = [{"timestamp": stamp(at), "value": day} for day, at in over_the_year(365)]
        write(memory / "kpis.json", json.dumps({"version": 1, "kpis": {"signups": values}}, indent=2))
        for agent, role in ROLES.items():
            write(squad / f"{agent}.md", f"---\nrole: {role}\n---\n\n# {agent}\n\n{prose.take(8)}\n")
            write(memory / agent / "state.md", log(prose, 100))
            write(memory / agent / "learnings.md", log(prose, 20))


def add_mail(root: Path, count: int, agents: list[str], prose: Prose) -> None:
    for number, at in over_the_year(count):
        name, (sender, to) = f"{at:%Y%m%d-%H%M%S}-{number:012}", prose.random.choices(agents, k=2)
        mail = {"version": 1, "id": name, "from": sender, "to": to, "subject": f"Note {number}", "sent": stamp(at)}
        file = f"unread/{name}.normal.json" if number > count * 0.98 else f"read/{name}.json"
        write(root / ".agents/mail" / to / file, json.dumps(mail | {"text": prose.take(2)}, indent=2))


def add_tasks(root: Path, count: int, agents: list[str], prose: Prose) -> None:
    for number, at in over_the_year(count):
        status = "open" if number > count * 0.98 else "done"
        history = [{"at": stamp(at), "by": "human", "status": status}]
        task = {"version": 1, "id": str(number), "title": f"Job {number}", "status": status, "history": history}
        task |= {"text": prose.take(), "to": prose.random.choice(agents)}
        write(root / f".agents/tasks/{status}/{number}.json", json.dumps(task, indent=2))
    write(root / ".agents/tasks/last-id", f"{count}\n")


def add_runs(root: Path, count: int, agents: list[str], prose: Prose) -> list[str]:
    """Gives the runs' ids."""
    workspace, state = squads.Workspace(root, env={}), root / ".squads/state"
    turns = []
    for agent in agents:
        run = workspace.run(agent, model=MODEL, max_tokens=3000, remember=False, provider=lambda _: prose.take(2))
        turns.append((run.id, run.started[:-1], (state / "runs" / run.id / "journal.jsonl").read_text("utf-8")))
    rows = [row for day in sorted(state.glob("ledger/*.jsonl")) for row in day.read_text("utf-8").splitlines()]
    reserved = [json.loads(row)["reserved"] for row in rows if row.startswith('{"reserved"')]
    settled = [row for row in rows if row.startswith('{"settled"')]
    shutil.rmtree(state)

    ids, days = [], dict[str, list[str]]()
    for number, at in over_the_year(count):
        turn, name = prose.random.randrange(len(turns)), f"{at:%Y%m%d-%H%M%S}-{number % 100_000:05}"
        (old_name, started, journal), hold, folder = turns[turn], reserved[turn], state / "runs" / name
        write(folder / "journal.jsonl", journal.replace(old_name, name).replace(started, stamp(at)[:-1]))
        os.utime(folder / "journal.jsonl", (at.timestamp() + 60,) * 2)
        (folder / "lock").touch()
        hold = hold | {"at": stamp(at), "call": hold["call"] | {"run": name}}
        days.setdefault(f"{at:%F}", ['{"version":1}']).extend([json.dumps({"reserved": hold}), settled[turn]])
        ids.append(name)
    for day, lines in days.items():
        write(state / f"ledger/{day}.jsonl", "\n".join(lines) + "\n")
    write(state / ".gitignore", "*\n")
    return ids


def add_wiki(root: Path, count: int, read: list[str], prose: Prose) -> None:
    write(root / ".agents/raw/sources/handbook.md", prose.take(20))
    for number in range(count):
        facts = "".join(f"- {prose.take()} [source: handbook.md]\n" for _ in range(8))
        see_also = f"See [the next page](page{(number + 1) % count}.md)."
        write(root / f".agents/wiki/page{number}.md", f"# Page {number}\n\n{facts}\n{see_also}\n")
    write(root / ".agents/wiki/index.md", "".join(f"- [Page {n}](page{n}.md)\n" for n in range(count)))
    write(root / ".agents/raw/record.json", json.dumps({"version": 1, "read": read}, indent=2))
    cases = [{"task": prose.take()[:80], "expect": ["done"]} for _ in range(3)]
    write(root / ".agents/governance/cases.yml", json.dumps({"agent": "research/analyst", "cases": cases}))


def make(root: Path, size: Size, prose: Prose) -> None:
    """The starter's four squads, and as many more as `size` asks for."""
    root.mkdir(parents=True)
    squads.Workspace.init(root)
    write(root / ".squads/config.yml", SETTINGS)
    write(root / ".agents/squads/writing/SQUAD.md", "# Writing\n")
    write(root / ".agents/squads/writing/agency.md", PIPELINE)
    for agent in ["lead", "worker1"]:
        write(root / f".agents/squads/writing/{agent}.md", prose.take(4))
    add_squads(root, size.squads, prose)
    listing = squads.Workspace(root, env={}).list()
    agents = [f"{squad.id}/{agent.id}" for squad in listing.squads for agent in squad.agents]
    runs = add_runs(root, size.runs, agents, prose)
    add_mail(root, size.messages, agents, prose)
    add_tasks(root, size.tasks, agents, prose)
    read = [f"run: {name}" for name in runs] + [f"task: {number}" for number in range(size.tasks)]
    add_wiki(root, size.pages, read, prose)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for arguments in [["init"], ["add", "."], ["commit", "--message", "A year's work"]]:
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)
    os.sync()
    # No stamp is trusted until it is older than a tick of the file system's clock.
    time.sleep(0.1)
