//! Checked answers, and the commands around a turn.

use std::sync::Arc;

use squads_core::providers::Scripted;
use squads_core::{ErrorKind, RunOptions, RunStatus};

use super::{AGENT, making, run, run_with, with_agent};

#[test]
fn an_answer_that_fails_a_check_goes_back_with_the_reason() {
    let schema = r#"{"type": "object", "required": ["price"], "properties": {"price": {"type": "number"}}}"#;
    let cases = [
        ("schema: price.json", r#"{"price": "low"}"#, "want number", "{\"price\": 4}\n\n## STATUS: DONE"),
        ("schema: { required: [price] }", "It is four.", "JSON", "Here:\n```json\n{\"price\": 4}\n```"),
        ("headings: [Summary, Sources]", "# Summary\n```\n# Sources\n```", "`Sources`", "# summary\n## Sources:"),
        ("pattern: '^\\d+ USD$'", "About 4 USD", "does not match", "It is\n4 USD"),
        ("command: grep -q four || { echo spell it; exit 1; }", "4", "spell it", "four"),
    ];
    for (check, wrong, reason, right) in cases {
        let fixture = with_agent(&format!("check:\n  {check}")).file(".agents/squads/team/price.json", schema);
        let model = Arc::new(Scripted::new().then(AGENT, wrong).then(AGENT, right));
        let result = run(&fixture, &model);
        let (output, value) = if check.starts_with("schema") { (r#"{"price": 4}"#, 4.into()) } else { (right, None) };
        assert_eq!((&*result.output, result.value["price"].as_u64()), (output, value), "{check}");
        let objection = model.requests().pop().unwrap().messages.pop().unwrap().content;
        assert!(objection.contains(reason), "{objection}");
    }
}

#[test]
fn an_answer_that_keeps_failing_fails_the_step_and_alerts() {
    let alert = "on_failure: '{ cat; echo \" $SQUADS_AGENT $ALERT_WEBHOOK\"; env; } > alert.txt'";
    let fixture = with_agent(&format!("check: {{ headings: [Sources], retries: 1 }}\nafter: touch after.txt\n{alert}"));
    let (fixture, model) = (fixture.var("ALERT_WEBHOOK", "the-address"), making(&[]));
    assert_eq!((run(&fixture, &model).status, model.requests().len()), (RunStatus::Failed, 2));
    assert!(model.requests()[0].messages[0].content.contains("headings: Sources"));
    let alert = fixture.read("alert.txt");
    assert!(alert.contains("`Sources` team/ana the-address") && !alert.contains("OTHER_API_KEY"), "{alert}");
    assert!(!fixture.path("after.txt").exists());
}

#[test]
fn checkpoints_run_around_the_turn_and_a_failing_one_fails_it() {
    let (fixture, model) = (with_agent("before: [echo Fresh rules > AGENTS.md]\nafter: cat > answer.txt"), making(&[]));
    let fixture = fixture.file("AGENTS.md", "Old rules").file(".squads/config.yml", "sandbox: {write: [AGENTS.md]}");
    assert_eq!(run(&fixture, &model).status, RunStatus::Done);
    assert!(model.requests()[0].system.contains("Fresh rules") && fixture.read("answer.txt") == "Done.");
    for (checkpoint, calls) in [("before", 0), ("after", 1)] {
        let model = making(&[]);
        let result = run(&with_agent(&format!("{checkpoint}: echo broken; exit 3")), &model);
        assert_eq!((result.status, model.requests().len()), (RunStatus::Failed, calls));
        assert!(result.error.unwrap().message().ends_with("exited with code 3\nbroken"));
    }
}

#[test]
fn a_rehearsal_and_a_dry_run_run_no_command() {
    let fixture = with_agent("");
    let touch = format!("touch {}", fixture.path("ran").display());
    let front_matter = format!("before: {touch}\nafter: {touch}\ncheck:\n  command: {touch}\n  headings: [Sources]");
    fixture.write(".agents/squads/team/ana.md", format!("---\n{front_matter}\n---\nWork."));
    for (rehearse, dry_run) in [(true, false), (false, true)] {
        let result = run_with(&fixture, RunOptions { rehearse, dry_run, ..RunOptions::default() }).unwrap();
        assert!(result.status == RunStatus::Done && !fixture.path("ran").exists(), "{result:?}");
    }
}

#[test]
fn a_check_that_cannot_be_read_stops_the_run_before_it_spends() {
    for check in
        ["heading: [A]", "pattern: '('", "schema: missing.json", "schema: { type: 4 }", "schema: { $ref: 'file:///a' }"]
    {
        let model = making(&[]);
        let error = run_with(&with_agent(&format!("check:\n  {check}")), RunOptions::with_provider(model.clone()));
        let error = error.unwrap_err();
        assert!(error.kind() == ErrorKind::File && error.path().is_some() && model.requests().is_empty(), "{error}");
    }
}
