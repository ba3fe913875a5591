//! A squad's run, steered by a scripted model.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use squads_core::flows::RunTarget;
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunResult, RunStatus};

use crate::support::Fixture;

const PLAN: &str =
    "Be brief.\n```plan\n- Worker: `Sorter` | task: sort | by date\n  and size\n- agent: filer | task: file\n```";
const DONE: &str = "All sorted.\n## MEMORY\nprivate note\n## STATUS: DONE";

fn mail() -> Fixture {
    Fixture::new().agent("mail/lead", "Lead.").agent("mail/sorter", "Sort.").agent("mail/filer", "File.")
}

fn run(fixture: &Fixture, target: RunTarget, model: Scripted) -> (RunResult, Vec<Request>) {
    let model = Arc::new(model);
    let result = fixture.open().start(target, RunOptions::with_provider(model.clone())).untyped().wait().unwrap();
    (result, model.requests())
}

fn run_mail(fixture: &Fixture, model: Scripted) -> (RunResult, Vec<Request>) {
    run(fixture, RunTarget::new("mail", None), model)
}

fn order(requests: &[Request]) -> String {
    requests.iter().map(|request| &request.agent["mail/".len()..]).collect::<Vec<_>>().join(" ")
}

fn says(request: &Request, text: &str) -> bool {
    request.messages[0].content.contains(text)
}

#[test]
fn assigned_tasks_run_before_done_is_accepted_and_the_leads_review_is_the_result() {
    let fixture = mail();
    let model = Scripted::always(DONE).then("mail/lead", format!("{PLAN}\n## STATUS: DONE"));
    let (result, requests) = run_mail(&fixture, model.then("mail/sorter", "Three piles.\n## MEMORY\nmy own note"));
    assert_eq!(order(&requests), "lead sorter filer lead");
    assert_eq!((result.status, &*result.output), (RunStatus::Done, "All sorted."));
    assert!(
        requests[1].messages[0].content.trim_end().ends_with("sort | by date and size")
            && says(&requests[1], "Be brief.")
    );
    assert!(
        says(&requests[2], "Three piles.") && says(&requests[3], "Three piles.") && !says(&requests[3], "my own note")
    );
    assert!(fixture.read(".agents/memory/mail/result.md").contains("All sorted."));
    assert!(fixture.read(".agents/memory/mail/sorter/state.md").contains("my own note"));
}

#[test]
fn parallel_members_do_not_wait_for_each_others_reports() {
    let model = Scripted::always(DONE).then("mail/lead", PLAN).then("mail/sorter", "Three piles.");
    let (_, requests) = run(&mail(), RunTarget { parallel: true, ..RunTarget::new("mail", None) }, model);
    assert!(!says(&requests[2], "Three piles.") && says(&requests[3], "Three piles."));
}

#[test]
fn prose_and_quoted_markers_steer_nothing_so_the_plan_is_asked_for_again_and_then_goes_to_all() {
    let quoted = "We are done.\n> - worker: sorter | task: a\n````md\n```plan\n- worker: sorter | task: b\n```\n## STATUS: DONE\n````";
    let model = Scripted::always(DONE).then("mail/lead", quoted).then("mail/lead", "Just tidy up.");
    let (result, requests) = run_mail(&mail(), model);
    assert_eq!(order(&requests), "lead lead filer sorter lead");
    assert!(says(&requests[2], "Just tidy up.") && result.notices.iter().any(|it| it.contains("goes to every member")));
}

#[test]
fn a_rejection_buys_one_repair_round_of_two_tasks() {
    let repairs = "- worker: sorter | task: r1\n- worker: sorter | task: r2\n- worker: filer | task: r3";
    for (second, status) in [("APPROVED", RunStatus::Done), ("REJECTED", RunStatus::Failed)] {
        let model = Scripted::always(DONE).then("mail/lead", PLAN).then("mail/lead", repairs);
        let model = model.then("mail/critic", "Wrong year.\n## VERDICT: REJECTED");
        let model = model.then("mail/critic", format!("**VERDICT:** {second}"));
        let (result, requests) = run_mail(&mail().agent("mail/critic", "Check."), model);
        assert_eq!(order(&requests), "lead sorter filer critic lead sorter sorter critic lead");
        assert!(says(&requests[5], "Wrong year."));
        assert_eq!(result.status, status);
    }
}

#[test]
fn a_members_failure_reaches_the_lead_and_the_result() {
    let model = Scripted::always(DONE).then("mail/lead", PLAN).then_fail("mail/sorter", Error::failed("it jammed"));
    let (result, requests) = run_mail(&mail(), model);
    assert!(says(&requests[3], "NOT DONE: mail/sorter failed: it jammed"));
    assert_eq!(result.status, RunStatus::Failed);
    assert_eq!(result.output, "All sorted.\n\nNot done:\n\n- mail/sorter failed: it jammed");
}

#[test]
fn a_lead_that_never_stops_assigning_fails_and_one_that_repeats_itself_does_not() {
    let endless =
        (1..9).fold(Scripted::always(DONE), |model, n| model.then("mail/lead", format!("- worker: filer | task: {n}")));
    let (result, requests) = run_mail(&mail(), endless);
    assert_eq!((result.status, requests.len()), (RunStatus::Failed, 7));
    let (result, requests) = run_mail(&mail(), Scripted::always(PLAN));
    assert_eq!((result.status, requests.len()), (RunStatus::Done, 4));
    let limited = RunTarget { max_turns: Some(2), ..RunTarget::new("mail", None) };
    let (result, requests) = run(&mail(), limited, Scripted::always(PLAN));
    assert_eq!((result.status, requests.len()), (RunStatus::Failed, 2));
}

#[test]
fn a_squad_without_a_lead_runs_in_turn_and_an_empty_or_paused_one_does_not_start() {
    let fixture =
        Fixture::new().agent("mail/a", "A.").agent("mail/b", "B.").file(".agents/squads/none/SQUAD.md", "# None");
    let (result, requests) = run_mail(&fixture, Scripted::always("Second.").then("mail/a", "First."));
    assert_eq!(result.output, "## a\n\nFirst.\n\n## b\n\nSecond.");
    assert!(says(&requests[1], "First."));

    fixture.write(".agents/squads/mail/SQUAD.md", "---\nstatus: paused\n---\n");
    for (squad, problem) in [("none", "has no agents"), ("mail", "is paused")] {
        let options = RunOptions::with_provider(Arc::new(Scripted::new()));
        let error = fixture.open().start(RunTarget::new(squad, None), options).wait().unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(problem), "{error}");
    }
    let dry_run = RunOptions { dry_run: true, ..RunOptions::default() };
    let notices = fixture.open().start(RunTarget::new("mail", None), dry_run).wait().unwrap().notices;
    assert!(notices.iter().any(|notice| notice.contains("mail is paused")), "{notices:?}");
}

#[test]
fn a_second_run_sees_the_work_in_progress_and_does_not_take_it() {
    const FILE: &str = ".agents/memory/mail/active-work.md";
    let fixture = mail().file(FILE, "# Ours\r\n- keep this\r\n");
    let ((arrived, arrival), (release, released)) = (mpsc::channel(), flume::bounded::<()>(0));
    let slow = Scripted::from_fn(move |_| {
        arrived.send(()).ok();
        released.recv().ok();
        Ok(DONE.into())
    });
    let slow = RunOptions::with_provider(Arc::new(slow.then("mail/lead", "- worker: filer | task: file")));
    let first = fixture.open().start(RunTarget::new("mail", None), slow);
    arrival.recv_timeout(Duration::from_secs(60)).unwrap();
    let status = fixture.open().call(squads_core::ops::Status::default()).unwrap();
    assert_eq!(status.activity.working.iter().map(|it| &*it.agent).collect::<Vec<_>>(), ["filer"]);

    let (_, requests) = run_mail(&fixture, Scripted::always(DONE).then("mail/lead", PLAN));
    assert!(says(&requests[0], "- filer: file"));
    assert_eq!(order(&requests), "lead sorter lead");
    drop(release);
    first.wait().unwrap();
    assert_eq!(fixture.read(FILE), "# Ours\r\n- keep this\r\n");
}

#[test]
fn a_lead_picks_a_tier_but_the_strong_one_only_where_a_person_allowed_it() {
    let plan = "- worker: sorter | tier: cheap | task: sort\n- worker: filer | tier: strong | task: file";
    for (settings, filer) in [("", "sonnet"), ("max_tier: strong", "opus")] {
        let fixture = mail().file(".squads/config.yml", settings);
        let (_, requests) = run_mail(&fixture, Scripted::always(DONE).then("mail/lead", plan));
        let families: Vec<_> = requests.iter().filter_map(|request| request.model.split('-').nth(1)).collect();
        assert_eq!(families, ["sonnet", "haiku", filer, "sonnet"]);
    }
}
