//! Which squads a cycle runs, and what it writes.

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::flows::{Autopilot, RunTarget};
use squads_core::ops::{Plan, Results};
use squads_core::provider::{Failure, Reply, Request, ToolCall};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, Event, RunOptions, RunResult, RunStatus};

use crate::support::Fixture;

const PRIORITIES: &str = ".agents/memory/a/priorities.md";
const JUDGED: &str = "## FEEDBACK: a\nCite sources.\n## PRIORITIES: a\n1. Find prices.\n## FEEDBACK: B\nBe short.\n\
                      ## FEEDBACK: company\nWell judged.\n## BRIEFING\nAll is well.";

/// `b` needs `a`, and `company` judges both.
fn company() -> Fixture {
    Fixture::new()
        .file(".agents/squads/b/SQUAD.md", "---\ndepends_on: [a]\n---\n## Goals\n- [ ] Grow\n")
        .file(".agents/squads/company/SQUAD.md", "---\ndepends_on: ['*']\n---\n")
        .agent("a/one", "Work.")
        .agent("b/one", "Work.")
        .agent("company/judge", "---\nrole: evaluator\n---\nJudge.")
}

fn usual(request: &Request) -> Result<Reply, Failure> {
    Ok(if request.agent == "company/judge" { JUDGED.into() } else { format!("Found by {}.", request.agent).into() })
}

fn cycle_with(fixture: &Fixture, model: Scripted) -> (RunResult, Vec<Request>) {
    let (model, once) = (Arc::new(model), Autopilot { once: true, ..Autopilot::default() });
    let result = fixture.open().autopilot(once, RunOptions::with_provider(model.clone())).untyped().wait().unwrap();
    (result, model.requests())
}

fn squads(requests: &[Request]) -> String {
    requests.iter().filter_map(|request| request.agent.split('/').next()).collect::<Vec<_>>().join(" ")
}

/// The squads that one cycle calls.
fn cycle(fixture: &Fixture) -> String {
    squads(&cycle_with(fixture, Scripted::from_fn(usual)).1)
}

fn quiet(fixture: Fixture) -> Fixture {
    assert_eq!([(); 3].map(|()| cycle(&fixture)), ["a b company", "a b company", ""]);
    fixture
}

fn edit_state(fixture: &Fixture, edit: impl FnOnce(&mut Value)) {
    const FILE: &str = ".squads/state/autopilot/cycles.json";
    let mut state: Value = serde_json::from_str(&fixture.read(FILE)).unwrap();
    edit(&mut state["value"]);
    fixture.write(FILE, state.to_string());
}

#[test]
fn results_go_downstream_and_to_the_judge_and_its_feedback_comes_back() {
    let fixture = company().file(".agents/memory/a/kpis.json", r#"{"kpis": {"leads": [{"value": 7}]}}"#);
    let (result, first) = cycle_with(&fixture, Scripted::from_fn(usual));
    let page = |request: &Request| request.messages[0].content.clone();
    assert_eq!(result.status, RunStatus::Done);
    assert!(page(&first[1]).contains("Found by a/one."));
    assert!(["Found by b/one.", "Cost: $0.00", "a, leads: 7"].iter().all(|text| page(&first[2]).contains(text)));
    assert!(fixture.read(".agents/memory/daily-briefing.md").contains("All is well."));
    assert!(!fixture.path(".agents/memory/company/feedback.md").exists());

    let (_, second) = cycle_with(&fixture, Scripted::from_fn(usual));
    assert!(page(&second[0]).contains("Cite sources.") && page(&second[0]).contains("Find prices."));
    assert!(page(&second[1]).contains("Be short.") && !page(&second[1]).contains("Cite sources."));
}

#[test]
fn peoples_text_is_kept_even_inside_our_own_section() {
    let fixture = quiet(company().file(PRIORITIES, "\u{feff}# Ours\r\n1. Sell.\r\n"));
    let text = fixture.read(PRIORITIES);
    assert!(text.starts_with("\u{feff}# Ours\r\n1. Sell.\r\n") && text.matches("Find prices.").count() == 1);
    fixture.write(PRIORITIES, text.replace("\r\n", "\n"));
    assert_eq!(cycle(&fixture), "");

    fixture.write(PRIORITIES, text.replace("Find prices.", "Find our own prices."));
    // `a` comes to the same result, which is no news to `b`.
    assert_eq!([(); 3].map(|()| cycle(&fixture)), ["a company", "a company", ""]);
    let text = fixture.read(PRIORITIES);
    assert!(text.contains("Find our own prices.") && text.matches("Find prices.").count() == 1);
}

#[test]
fn an_edit_during_a_cycle_is_kept_and_makes_the_squad_due() {
    let fixture = quiet(company());
    fixture.write(".agents/memory/b/goals.md", "1. Win.");
    let path = fixture.path(PRIORITIES);
    let meddling = Scripted::from_fn(move |request| {
        fs::write(&path, format!("Urgent.\n\n{}", fs::read_to_string(&path).unwrap())).unwrap();
        usual(request)
    });
    assert_eq!(squads(&cycle_with(&fixture, meddling).1), "b company");
    let (result, requests) = cycle_with(&fixture, Scripted::from_fn(usual));
    assert!(requests[0].messages[0].content.contains("Urgent."));
    assert_eq!(result.details["squads"][0]["why"], format!("{PRIORITIES} changed"));
}

#[test]
fn mail_continue_and_a_day_with_open_goals_make_a_squad_due_and_progress_does_not() {
    let fixture = quiet(company());
    let workspace = fixture.open();
    workspace.call_json("goal_progress", json!({ "squad": "b", "number": 1, "text": "half" })).unwrap();
    assert_eq!(cycle(&fixture), "");

    let long_ago =
        |state: &mut Value| ["a", "b"].map(|squad| state["squads"][squad]["last_run"] = "2020-01-01T00:00:00Z".into());
    edit_state(&fixture, |state| _ = long_ago(state));
    assert_eq!([(); 2].map(|()| cycle(&fixture)), ["b company", ""]);

    workspace.call_json("mail_send", json!({ "to": "b/one", "subject": "Hello" })).unwrap();
    let going_on = || Scripted::from_fn(usual).then("b/one", "Half.\n## STATUS: CONTINUE");
    assert_eq!([(); 3].map(|()| squads(&cycle_with(&fixture, going_on()).1)), ["b company"; 3]);
    assert_eq!([(); 3].map(|()| cycle(&fixture)), ["b company", "b company", ""]);
}

#[test]
fn a_failure_skips_only_dependants_and_two_park_the_squad_until_its_inputs_change() {
    let fixture = company().agent("c/one", "Work.");
    let failing = || Scripted::from_fn(usual).then_fail("a/one", Error::failed("no"));
    let (result, requests) = cycle_with(&fixture, failing());
    assert_eq!((result.status, &*squads(&requests)), (RunStatus::Failed, "a c company"));
    assert!(result.output.contains("it needs a, which did not succeed"));
    assert!(squads(&cycle_with(&fixture, failing()).1).starts_with('a'));
    assert!(cycle_with(&fixture, failing()).0.output.contains("failed twice in a row"));
    fixture.write(PRIORITIES, "1. Try this.");
    assert!(cycle(&fixture).starts_with("a b"));
}

#[test]
fn a_mistake_in_depends_on_fails_only_the_squads_concerned_and_skips_those_that_need_them() {
    for (needs, problem, failed) in
        [("cc", "no squad is named `cc`", "a"), ("a", "a → a", "a"), ("b", "a → b → a", "a b")]
    {
        let fixture = company().agent("c/one", "Work.").agent("d/one", "Work.");
        fixture.write(".agents/squads/a/SQUAD.md", format!("---\ndepends_on: [{needs}]\n---\n"));
        fixture.write(".agents/squads/d/SQUAD.md", "---\ndepends_on: [b]\n---\n");
        let (result, requests) = cycle_with(&fixture, Scripted::from_fn(usual));
        assert_eq!((result.status, &*squads(&requests)), (RunStatus::Failed, "c company"), "{}", result.output);
        let rows = result.details["squads"].as_array().unwrap().iter().filter(|row| row["status"] == "failed");
        assert_eq!(rows.map(|row| row["squad"].as_str().unwrap()).collect::<Vec<_>>().join(" "), failed);
        assert!(
            result.output.contains(problem) && result.output.contains("which did not succeed"),
            "{}",
            result.output
        );
        assert!(fixture.open().call(Plan {}).unwrap_err().message().contains(problem));

        fixture.write(".agents/squads/a/SQUAD.md", "# Squad: a\n");
        assert!(cycle(&fixture).contains("b d"));
    }
}

#[test]
fn a_run_that_a_wrong_clock_dated_far_ahead_counts_as_just_now() {
    let fixture = quiet(company());
    edit_state(&fixture, |state| state["squads"]["b"]["last_run"] = "2999-01-01T00:00:00Z".into());
    assert_eq!(cycle(&fixture), "");
    edit_state(&fixture, |state| {
        let last_run: jiff::Timestamp = state["squads"]["b"]["last_run"].as_str().unwrap().parse().unwrap();
        state["squads"]["b"]["last_run"] = json!(last_run - jiff::SignedDuration::from_hours(25));
    });
    assert_eq!(cycle(&fixture), "b company");
}

#[test]
fn paused_cooling_and_broken_squads_are_skipped_with_the_reason() {
    let fixture = company().agent("c/one", "Work.").file(".agents/squads/c/SQUAD.md", "---\nphase: [\n---\n");
    fixture.write(".agents/squads/a/SQUAD.md", "---\ncontext: { cooldown: 3600 }\n---\n");
    assert_eq!(cycle(&fixture), "a b company");
    fixture.write(".agents/squads/b/SQUAD.md", "---\nstatus: paused\npaused_reason: holiday\n---\n");
    let (result, requests) = cycle_with(&fixture, Scripted::from_fn(usual));
    assert!(requests.is_empty() && result.path.is_none());
    assert!(["cooling down", "paused: holiday", "squads/c/SQUAD.md"].iter().all(|why| result.output.contains(why)));
}

#[test]
fn a_provider_that_is_out_of_quota_is_called_once_and_its_squads_go_on_later() {
    let fixture = company().agent("c/one", "Work.").agent("d/one", "Work.");
    let (result, requests) =
        cycle_with(&fixture, Scripted::from_fn(|_| Err(Error::new(ErrorKind::Quota, "empty").into())));
    assert_eq!((result.status, requests.len(), result.path), (RunStatus::Stopped, 1, None));
    assert_eq!(cycle(&fixture), "a c d b company");
}

#[test]
fn a_routine_that_missed_many_times_runs_once() {
    let routines =
        "## Routines\n```yaml\n- { name: count, schedule: '0 0 29 2 *', agents: [one], task: Count the till }\n```\n";
    let fixture = quiet(company().file(".agents/squads/b/SQUAD.md", format!("---\ndepends_on: [a]\n---\n{routines}")));
    fixture.age_routines();
    let (_, requests) = cycle_with(&fixture, Scripted::from_fn(usual));
    assert!(squads(&requests) == "b" && requests[0].messages[0].content.contains("Count the till"));
    assert_eq!(cycle(&fixture), "");
}

#[test]
fn there_is_one_autopilot_in_a_workspace_and_cancel_ends_it() {
    let fixture = quiet(company());
    let start = || fixture.open().autopilot(Autopilot::default(), RunOptions::with_provider(Arc::new(Scripted::new())));
    let first = start();
    let event = futures::executor::block_on(first.next_event());
    assert!(matches!(event, Some(Event::CycleFinished { number: 1, idle: true, .. })), "{event:?}");
    assert!(start().wait().unwrap_err().message().contains("already running"));
    first.cancel();
    assert_eq!(first.wait().unwrap().status, RunStatus::Cancelled);
}

#[test]
fn what_a_tool_writes_makes_no_squad_due_and_hides_no_edit_of_a_person() {
    const FEEDBACK: &str = ".agents/memory/a/feedback.md";
    const NOTES: &str = ".agents/memory/company/judge/notes.md";
    let fixture = quiet(company());
    let judge_by_hand = || {
        let call = |name: &str, arguments| ToolCall { id: name.into(), name: name.into(), arguments };
        let tool_calls = vec![
            call("feedback_add", json!({ "squad": "a", "rating": 2, "text": "By an agent." })),
            call("file_write", json!({ "path": NOTES, "content": "Rated a." })),
        ];
        let model = Scripted::always("Rated.").then("company/judge", Reply { tool_calls, ..Reply::default() });
        let options = RunOptions::with_provider(Arc::new(model));
        fixture.open().start(RunTarget::new("company/judge", None), options).wait().unwrap();
    };
    judge_by_hand();
    assert!(fixture.read(FEEDBACK).contains("By an agent."));
    assert!(fixture.open().call(Results::default()).unwrap().runs[0].files.contains(NOTES));
    assert_eq!(cycle(&fixture), "");

    fixture.write(FEEDBACK, "By a person.");
    judge_by_hand();
    assert!(cycle(&fixture).starts_with('a'));
}
