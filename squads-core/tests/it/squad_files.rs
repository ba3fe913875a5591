//! Squads on disk: their files, their addresses and their skills.

use squads_core::ErrorKind;
use squads_core::model::Money;
use squads_core::ops::{List, Status};

use crate::support::Fixture;

const SQUAD: &str = ".agents/squads/mail/SQUAD.md";

const FULL: &str = r#"# Squad: Mail

---
name: Mail Room
depends_on: [*]
status: Paused
providers: { default: gemini }
budget: { daily: 10 }
context:
  skills: [filing]
  mcp: [post]
  memory: { load: [mail/*] }
  model: { default: sonnet, expensive: opus }
  budget: { daily: 4, perExecution: 1 }
  cooldown: 300
kpis:
  - { name: sorted, target: 50 }
  - { name: vague, target: TBD }
---

Sorts the
mail.

## Agents

| **Agent** | Role | Effort |
|:--|---|---|
| `sorter` | doer | High |

| ghost | doer | |

- **boss** — lead

## Pipeline

`sorter` files → `boss` checks → `sorter`

## Goals

- [x] Open the post
- [ ] Ship v2 (progress: half (nearly))
  - a remark

## Daily Routines

```yaml
routines:
  - { name: morning, schedule: "0 9 * * *", agents: [sorter], cooldown: 6 hours }
```

## Triggers

```yaml
- { name: new, agent: sorter, condition: "event: mail" }
```
"#;

#[test]
fn every_part_of_a_squad_file_is_read() {
    let squad = Fixture::new().file(SQUAD, FULL).open().squad("mail").unwrap();
    assert_eq!((&*squad.name, squad.mission.as_deref(), squad.paused), ("Mail Room", Some("Sorts the mail."), true));
    assert_eq!([&squad.depends_on, &squad.skills, &squad.memory_load], [&["*"], &["filing"], &["mail/*"]]);
    assert_eq!((squad.provider.as_deref(), squad.models.strong.as_deref()), (Some("gemini"), Some("opus")));
    assert_eq!([squad.budget.daily, squad.budget.per_run], [400, 100].map(|cents| Some(Money::from_cents(cents))));
    assert_eq!(squad.roster.iter().map(|member| &member.agent).collect::<Vec<_>>(), ["sorter", "ghost", "boss"]);
    assert_eq!(squad.pipeline, ["sorter", "boss", "sorter"]);
    assert_eq!(squad.kpis.iter().map(|kpi| (&*kpi.name, &*kpi.period)).collect::<Vec<_>>(), [("sorted", "weekly")]);
    assert_eq!((&*squad.routines[0].schedule, squad.routines[0].cooldown_seconds), ("0 9 * * *", Some(21_600)));
    assert_eq!(squad.triggers[0].condition.as_deref(), Some("event: mail"));
    assert_eq!(squad.extra["context"]["mcp"][0], "post");
    let [first, second] = &squad.goals[..] else { panic!("{:?}", squad.goals) };
    assert_eq!((first.done, second.done, second.number), (true, false, 2));
    assert_eq!((&*second.text, second.progress.as_deref()), ("Ship v2", Some("half (nearly)")));
    assert!(FULL.lines().nth(second.line - 1).unwrap().contains("Ship v2"));
}

#[test]
fn goals_come_from_tables_lists_and_the_goals_file() {
    let table =
        "## Goals\n### Active\n| Priority | Goal | Progress |\n|-|-|-|\n| P1 | One | 0% |\n### Completed\n1. Two\n";
    let file = "---\nsquad: mail\n---\n## Active\n1. **Three** — metric: x | status: in-progress\n\
                2. **Four** — metric: x | status: Achieved\n## Abandoned\n1. **Five**\n";
    let fixture = Fixture::new().file(SQUAD, table).file(".agents/memory/mail/goals.md", file);
    let report = fixture.open().call(Status::default()).unwrap();
    let goals: Vec<_> =
        report.squads[0].goals.iter().map(|goal| (goal.number, &*goal.text, goal.done, goal.line)).collect();
    assert_eq!(goals, [(1, "One", false, 5), (2, "Two", true, 7), (3, "Three", false, 5), (4, "Four", true, 6)]);
}

#[test]
fn a_team_is_its_files_in_roster_order_and_a_broken_file_hides_only_itself() {
    let fixture = ["mail/boss", "mail/sorter", "mail/aide.agent", "_template/x", "broken/x"]
        .into_iter()
        .fold(Fixture::new().file(SQUAD, FULL), |fixture, address| fixture.agent(address, "Work."))
        .agent("mail/bad", "---\ntools: [Read\n---\n")
        .file(".agents/squads/mail/._sorter.md", [0xff])
        .file(".agents/squads/broken/SQUAD.md", "---\nphase: soon\n---\n")
        .file(".agents/squads/notes/todo.md", "")
        .file(".agents/squads/lower/squad.md", "");
    let listing = fixture.open().call(List {}).unwrap();
    let [lower, mail] = &listing.squads[..] else { panic!("{listing:?}") };
    assert_eq!((&*lower.id, lower.agents.len(), mail.lead.as_deref()), ("lower", 0, Some("boss")));
    assert_eq!(mail.agents.iter().map(|agent| &agent.id).collect::<Vec<_>>(), ["sorter", "boss", "aide"]);
    let broken: Vec<_> = listing.problems.iter().map(|problem| problem.path().unwrap()).collect();
    assert_eq!(broken, [".agents/squads/broken/SQUAD.md", ".agents/squads/mail/bad.md"]);
}

#[test]
fn an_agent_answers_to_its_stem_with_or_without_the_agent_ending() {
    let fixture = Fixture::new().agent("s/a.agent", "A").agent("s/b", "B").agent("s/b.agent", "Other B");
    let ids = ["s/a", "s/a.agent", "s/b", "s/b.agent"].map(|address| fixture.open().agent(address).unwrap().id.clone());
    assert_eq!(ids, ["a", "a", "b", "b.agent"]);
}

#[test]
fn an_unknown_address_offers_the_nearest_and_none_leads_outside() {
    let fixture = Fixture::new().agent("mail/sorter", "").file(".agents/SQUAD.md", "").file(".agents/secret.md", "");
    let workspace = fixture.open();
    for typo in ["mail/sortr", "sorter", "mail"] {
        assert!(workspace.agent(typo).unwrap_err().hint().unwrap().contains("mail/sorter"), "{typo}");
    }
    let absolute = format!("mail/{}", fixture.path(".agents/secret").display());
    for address in
        ["../secret", "mail/../../secret", &absolute, "mail/SQUAD", "mail/", "/", "", "a\0/b", &"x/".repeat(300)]
    {
        assert_eq!(workspace.agent(address).unwrap_err().kind(), ErrorKind::Usage, "{address}");
    }
}

#[test]
fn an_open_workspace_sees_edits_to_either_file() {
    let fixture = Fixture::new().agent("mail/a", "One");
    let workspace = fixture.open();
    // Only what was read from files older than a clock tick is remembered.
    std::thread::sleep(std::time::Duration::from_millis(40));
    assert_eq!(workspace.agent("mail/a").unwrap().body, "One");
    fixture.write(SQUAD, "---\nlead: a\n---\n");
    assert_eq!(workspace.agent("mail/a").unwrap().role.to_string(), "lead");
    fixture.write(".agents/squads/mail/a.md", "Two");
    assert_eq!(workspace.agent("mail/a").unwrap().body, "Two");
}

#[test]
fn skills_are_found_nearest_first_and_only_in_skill_folders() {
    let fixture = Fixture::new()
        .file(SQUAD, "---\ncontext: { skills: [shared, near] }\n---\n")
        .agent("mail/a", "---\nskills: [near, home, gone, ../secret]\n---\n")
        .file(".agents/squads/mail/skills/near.md", "")
        .file(".agents/squads/mail/skills/unlisted/SKILL.md", "")
        .file(".agents/squads/mail/skills/notes.txt", "")
        .file(".agents/skills/near/SKILL.md", "")
        .file(".claude/skills/shared/SKILL.md", "")
        .file("../home/.claude/skills/home.md", "")
        .file(".agents/secret.md", "");
    let skills = fixture.open().skills("mail/a").unwrap();
    let names: Vec<_> = skills.iter().map(|skill| (&*skill.name, skill.path.is_some())).collect();
    assert_eq!(
        names,
        [("near", true), ("home", true), ("gone", false), ("../secret", false), ("shared", true), ("unlisted", true)]
    );
    assert_eq!(skills[0].path.as_deref().unwrap(), ".agents/squads/mail/skills/near.md");
}
