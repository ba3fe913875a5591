//! Servers that hang, die or never start, and runs that are cut short.

use super::*;

#[test]
fn one_that_dies_is_a_tool_error_and_is_started_again() {
    let fixture = shop("mcp_servers: [shop]", &["--noisy"], json!({ "env": { "SHOP_PASS": KEY } }));
    let results =
        play(&fixture.open(), [asking("look", "die"), asking("save", "die"), asking("echo", "back")]).results();
    assert_has(&results[0], &["`shop`", "exited with code 3", "out of cheese with [redacted]"]);
    assert!(results[0].len() < 2_000 && !results[0].contains("unknown"));
    assert_has(&results[1], &["The outcome is unknown", "out of cheese"]);
    assert_eq!(results[2], "echo: back");
    assert_eq!(lines(&fixture, "calls.log"), ["look die", "save die", "echo back"]);
    assert_no_key_is_stored(&fixture);
}

#[test]
fn what_it_wrote_for_an_earlier_run_is_not_shown() {
    let fixture = plain_shop();
    let workspace = fixture.open();
    play(&workspace, [asking("look", "log")]).results();
    let result = play(&workspace, [asking("look", "die")]).results().remove(0);
    assert!(result.contains("out of cheese") && !result.contains("another customer"), "{result}");
}

#[test]
fn what_it_wrote_beside_another_call_is_not_shown() {
    let fixture = plain_shop();
    let mut both = asking("look", "log");
    both.tool_calls.extend(asking("echo", "die").tool_calls);
    both.tool_calls[1].id = "second".into();
    let result = play(&fixture.open(), [both]).results().remove(1);
    assert!(result.contains("exited with code 3") && !result.contains("another customer"), "{result}");
}

#[test]
fn one_that_hangs_is_a_tool_error_and_is_replaced() {
    let fixture = shop("mcp_servers: [shop]", &[], json!({ "timeout": 2_000 }));
    let results = play(&fixture.open(), [asking("save", "hang"), asking("echo", "back")]).results();
    assert_has(&results[0], &["The outcome is unknown", "its `timeout` is 2000 ms"]);
    assert_eq!((&*results[1], lines(&fixture, "starts.log").len()), ("echo: back", 2));
}

#[test]
fn a_tool_that_is_called_without_its_prefix_is_named_in_full() {
    let fixture = shop("mcp_servers: [shop]", &[], json!({}));
    let results = play(&fixture.open(), [crate::support::calling("echo", json!({}))]).results();
    assert_has(&results[0], &["did you mean `mcp__shop__echo`?"]);
}

#[test]
fn one_that_cannot_start_stops_the_run_until_it_is_mended() {
    let fixture = shop("mcp_servers: [shop]", &[], json!({ "approval": true }));
    let id = play(&fixture.open(), [asking("echo", "now")]).outcome.unwrap().id;
    fixture.write("broken", "");
    let workspace = fixture.open();
    assert_has(
        &play(&workspace, []).refusal(),
        &[".mcp.json:3", "`shop`", "exited with code 1", "no module named shop"],
    );
    let resume = || workspace.resume(&id, RunOptions::with_provider(scripted([]))).wait().unwrap().status;
    assert_eq!(resume(), RunStatus::Interrupted);
    std::fs::remove_file(fixture.path("broken")).unwrap();
    assert_eq!(resume(), RunStatus::Waiting);

    let mute = shop("mcp_servers: [shop]\ntimeout: 2", &["--mute"], json!({}));
    assert_has(&play(&mute.open(), []).refusal(), &["was not ready", "waiting for a sign-in"]);
}

#[test]
fn of_calls_that_are_cut_short_only_one_that_reads_is_made_again() {
    for (tool, times, result) in [("look", 2, "look: hang"), ("save", 1, "The outcome is unknown")] {
        let fixture = plain_shop();
        let workspace = fixture.open();
        let run =
            workspace.start(RunTarget::new(AGENT, None), RunOptions::with_provider(scripted([asking(tool, "hang")])));
        wait_until(|| !lines(&fixture, "calls.log").is_empty());
        run.cancel();
        let id = run.wait().unwrap().id;
        fixture.write("released", "");
        let model = scripted([]);
        workspace.resume(&id, RunOptions::with_provider(model.clone())).wait().unwrap();
        assert_has(&results(&model)[0], &[result]);
        assert_eq!((lines(&fixture, "calls.log").len(), lines(&fixture, "starts.log").len()), (times, 1));
    }
}
