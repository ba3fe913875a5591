//! The loop around the tools: its limits, its window, its journal and its programs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use squads_core::flows::{Flow, Outcome, Run, Step, ToolUse};
use squads_core::ops::Access;
use squads_core::provider::{Message, Request, Speaker};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, Result, RunOptions, RunStatus};

use super::{AGENT, KEY, assert_denied, calling, making, results, run, told, with_agent};
use crate::support::{o200k, words};

const SMALL_WINDOW: &str = "models: { gpt-4o: { window: 8192 } }";

fn size(request: &Request) -> usize {
    let said = request.messages.iter().map(|it| o200k(&it.content) + o200k(&json!(it.tool_calls).to_string()));
    o200k(&request.system) + o200k(&json!(request.tools).to_string()) + said.sum::<usize>() + request.max_output_tokens
}

#[test]
fn the_turn_limit_brings_a_warning_and_an_account_and_the_work_goes_on_with_a_higher_one() {
    let model = Arc::new(Scripted::from_fn(|request| {
        Ok(match (request.messages.len() / 2, &request.messages.last().unwrap().content) {
            (_, last) if last.contains("You have no turn left") => "I listed four times.".into(),
            (6, _) => "Listed.".into(),
            _ => calling("file_list", json!({})),
        })
    }));
    let fixture = with_agent("maxTurns: 4");
    let stopped = run(&fixture, &model);
    assert_eq!(
        (stopped.status, &*stopped.output, model.requests().len()),
        (RunStatus::Stopped, "I listed four times.", 5)
    );
    assert!(stopped.error.unwrap().message().contains("after 4 turns"));
    assert!(told(&model)[0].contains("Turns left, this one included: 3."));

    let resume = || fixture.open().resume(&stopped.id, RunOptions::with_provider(model.clone())).wait().unwrap();
    assert_eq!((resume().status, model.requests().len()), (RunStatus::Stopped, 5));
    fixture.write(".agents/squads/team/ana.md", "---\nmodel: gpt-4o\nmax_turns: 20\n---\nYou do the work.");
    assert_eq!((&*resume().output, model.requests().len()), ("Listed.", 8));
    assert!(!told(&model).concat().contains("turn"));
}

#[test]
fn each_turn_is_reserved_so_a_budget_ends_the_loop() {
    let model = Arc::new(Scripted::always(calling("file_list", json!({}))).priced());
    let budget = "3c".parse().ok();
    let result = super::run_with(&with_agent(""), RunOptions { budget, ..RunOptions::with_provider(model.clone()) });
    let result = result.unwrap();
    assert!(result.status == RunStatus::Stopped && result.cost <= budget && model.requests().len() > 1, "{result:?}");
}

#[test]
fn a_resumed_step_repeats_no_reply_and_no_call() {
    let fixture = with_agent("").file("count.txt", "x");
    let edit = calling("file_edit", json!({ "path": "count.txt", "old": "x", "new": "x+" }));
    let first = Arc::new(Scripted::new().then(AGENT, edit).then_fail(AGENT, Error::new(ErrorKind::Quota, "empty")));
    let stopped = run(&fixture, &first);
    let second = making(&[]);
    let result = fixture.open().resume(&stopped.id, RunOptions::with_provider(second.clone())).wait().unwrap();
    assert_eq!((stopped.status, result.status), (RunStatus::Stopped, RunStatus::Done));
    assert_eq!(second.requests(), first.requests()[1..]);
    assert_eq!(fixture.read("count.txt"), "x+");
}

#[test]
fn a_call_that_was_under_way_at_a_crash_is_made_again_only_if_it_changes_nothing() {
    let edit = ("file_edit", json!({ "path": "count.txt", "old": "x", "new": "x+" }));
    for (call, expected, left) in
        [(edit, "outcome is unknown", "x+"), (("file_read", json!({ "path": "count.txt" })), "x", "x")]
    {
        let fixture = with_agent("").file("count.txt", "x");
        let whole = run(&fixture, &making(&[call]));
        let path = format!("{}/journal.jsonl", whole.path.unwrap());
        let journal = fixture.read(&path);
        fixture.write(&path, &journal[..journal.find("#tool-1-1\"").unwrap()]);
        let model = making(&[]);
        let result = fixture.open().resume(&whole.id, RunOptions::with_provider(model.clone())).wait().unwrap();
        assert_eq!((result.status, &*fixture.read("count.txt")), (RunStatus::Done, left));
        assert!(told(&model)[0].contains(expected), "{:?}", told(&model));
    }
}

#[test]
fn long_output_and_a_long_conversation_stay_within_a_small_window() {
    let log: String = (1..=5_000).map(|n| format!("line {n} of the log\n")).collect();
    let fixture = with_agent("").file(".squads/config.yml", SMALL_WINDOW).file("big.log", log);
    fixture.write(".agents/memory/team/ana/state.md", words(20_000));
    let write = ("file_write", json!({ "path": "out.md", "content": words(700) }));
    let calls = [("file_read", json!({ "path": "big.log" })), write];
    let model = making(&calls.iter().cycle().take(21).cloned().collect::<Vec<_>>());
    assert_eq!(run(&fixture, &model).status, RunStatus::Done);
    for request in model.requests() {
        assert!(size(&request) <= 8_192 && request.tools.is_empty() == (request.agent != AGENT), "{}", size(&request));
        let calls = request.messages.iter().flat_map(|message| &message.tool_calls).map(|call| &call.id);
        assert!(calls.eq(request.messages.iter().filter_map(|message| message.tool_call_id.as_ref())));
    }
    let last = told(&model).pop().unwrap();
    let next: usize = last.rsplit_once("offset ").unwrap().1.trim_end_matches(".]").parse().unwrap();
    assert!(
        last.contains(&format!("line {} of the log", next - 1)) && !last.contains(&format!("line {next} of the log"))
    );
}

#[test]
fn the_default_tools_are_small_and_name_every_operation_for_agents() {
    let model = making(&[]);
    run(&with_agent(""), &model);
    let offered = json!(model.requests()[0].tools).to_string();
    assert!(o200k(&offered) < 1_000, "{}", o200k(&offered));
    for entry in squads_core::operations() {
        assert_eq!(offered.contains(&format!(" {}(", entry.name)), entry.access != Access::People, "{}", entry.name);
    }
}

#[test]
fn operations_run_as_the_agent_and_never_those_for_people() {
    let calls = [
        ("squads", json!({ "operation": "approve", "arguments": { "id": "a" } })),
        ("memory_write", json!({ "squad": "other", "text": "A note." })),
        ("squads", json!({ "operation": "learn", "arguments": "{\"lesson\": 1}" })),
    ];
    let results = results(&with_agent(""), &calls);
    assert_denied(&results[..1]);
    assert!(results[1].contains("only its own memory") && results[2].contains("\"category\""), "{results:?}");
}

#[test]
fn with_no_sandbox_a_program_runs_only_if_granted_and_sees_no_shell_and_no_key() {
    let fixture = with_agent("programs: [echo, env, cat]").var("SQUADS_SANDBOX", "off");
    let lines = ["echo '$HOME;' '`id`'", "env", "cat .env", "echo a > b", "touch c"];
    let model = making(&lines.map(|line| ("shell", json!({ "command": line }))));
    let (result, results) = (run(&fixture, &model), told(&model));
    assert_eq!(results[0], "$HOME; `id`\n[exited with code 0]");
    assert!(!results[1].contains("OTHER_API_KEY") && !results[2].contains(KEY), "{results:?}");
    assert!(!fixture.path("b").exists() && !fixture.path("c").exists());
    let way_out = "to allow it, put `programs: [\"touch\"]` in .agents/squads/team/ana.md";
    assert!(result.notices.iter().any(|notice| notice.ends_with(way_out)), "{:?}", result.notices);
}

#[test]
fn only_gh_gets_the_github_token() {
    let says = "echo \"token ${GITHUB_TOKEN:+set}.\"";
    let fixture = with_agent("skills: [gh]\nprograms: [make]").var("GITHUB_TOKEN", "ghp_0123456789");
    let fixture = fixture.program("gh", says).program("make", says);
    let results = results(&fixture, &["gh pr list", "make"].map(|line| ("shell", json!({ "command": line }))));
    assert!(results[0].starts_with("token set.") && results[1].starts_with("token ."), "{results:?}");
}

/// One step after a conversation of so many exchanges, and one with no tools.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Talk(usize);

impl Flow for Talk {
    const NAME: &'static str = "talk";
    type Output = ();

    fn target(&self) -> String {
        AGENT.into()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let exchange =
            |n| [Message::new(Speaker::Assistant, words(500)), Message::new(Speaker::User, format!("{n} {KEY}"))];
        let conversation = (1..=self.0).flat_map(exchange).collect();
        run.step(Step { conversation, tools: ToolUse::ReadOnly, ..Step::new("talk", AGENT, "Hello.") }).await?;
        run.step(Step { tools: ToolUse::None, ..Step::new("bare", AGENT, "Hello.") })
            .await
            .map(|it| Outcome::done(it.text))
    }
}

#[test]
fn a_step_can_have_fewer_tools_and_a_conversation_that_keeps_its_newest_words() {
    let fixture = with_agent("programs: [touch]").file(".squads/config.yml", SMALL_WINDOW);
    let model = making(&[("shell", json!({ "command": "touch a" })), ("learn", json!({ "text": "A lesson." }))]);
    fixture.open().start(Talk(30), RunOptions::with_provider(model.clone())).wait().unwrap();
    let [.., talk, bare] = &model.requests()[..] else { panic!("too few requests") };
    assert!(bare.tools.is_empty() && talk.tools.iter().all(|tool| !["file_write", "file_edit"].contains(&&*tool.name)));
    let said: Vec<String> = talk.messages.iter().rev().map(|message| message.content.clone()).collect();
    assert!(said[0].starts_with("denied") && !fixture.path("a").exists(), "{said:?}");
    assert!(said[4] == "30 [redacted]" && !said.contains(&"1 [redacted]".into()) && size(talk) <= 8_192);
}
