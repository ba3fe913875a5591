use serde_json::{Value, json};
use squads_core::provider::{Failure, Message, Speaker};
use squads_core::tool::{self, Access, Tools};
use squads_core::{Error, ErrorKind, Event, RunStatus};

use super::*;
use crate::support::{calling, events, o200k, words};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn with_lookup(model: &Arc<Scripted>) -> RunOptions {
    let lookup = tool::from_fn("lookup", Access::Reads, async |_: Value, _| Ok("In Lyon."));
    RunOptions { tools: Tools::new().with(lookup), ..with(model) }
}

fn after(history: Vec<Message>, task: &str) -> RunTarget {
    RunTarget { history, ..asking(task) }
}

#[test]
fn the_messages_of_one_run_are_the_history_of_the_next() {
    let fixture = Fixture::bare().file("label.png", PNG);
    let lookup = || Reply { text: "<think>Hm.</think>## MEMORY\nRude.".into(), ..calling("lookup", json!({})) };
    let (workspace, model) = (
        open(&fixture, [Agent { memory: true, ..helper() }]),
        saying([lookup(), "Lyon.".into(), lookup(), "Same.".into()]),
    );
    let first = run(&workspace, asking("Where is A7?"), with_lookup(&model));
    let options = RunOptions { attachments: vec![fixture.path("label.png")], ..with_lookup(&model) };
    let second = run(&workspace, after(first.messages.clone(), "And this one?"), options);

    let said = Vec::from_iter(second.messages.iter().map(|it| (&*it.content, it.attachments.len())));
    let turn = |task, files, answer| [(task, files), ("", 0), ("In Lyon.", 0), (answer, 0)];
    assert_eq!(said, [turn("Where is A7?", 0, "Lyon."), turn("And this one?", 1, "Same.")].concat());
    assert_ne!(second.messages[2].tool_call_id, second.messages[6].tool_call_id);
    let last = model.requests().pop().unwrap();
    assert_eq!((&last.messages[1..6], last.messages[0].attachments.len()), (&second.messages[..5], 0));
}

#[test]
fn a_resumed_run_has_the_same_messages_though_its_file_is_gone() {
    let fixture = Fixture::bare().file("label.png", PNG);
    let out_of_quota = Failure::from(Error::new(ErrorKind::Quota, "no credit"));
    let model = Scripted::always("Lyon.").then(HELPER, calling("lookup", json!({}))).then_fail(HELPER, out_of_quota);
    let (workspace, model) = (open(&fixture, [helper()]), Arc::new(model));
    let history = vec![Message::new(Speaker::User, "Hi"), Message::new(Speaker::Assistant, "Hello.")];
    let options = RunOptions { attachments: vec![fixture.path("label.png")], ..with_lookup(&model) };
    let stopped = run(&workspace, after(history, "Where?"), options);
    std::fs::remove_file(fixture.path("label.png")).unwrap();

    let done = workspace.resume(&stopped.id, with_lookup(&model)).wait().unwrap();
    assert_eq!((stopped.status, done.status, done.messages.len()), (RunStatus::Stopped, RunStatus::Done, 6));
    assert_eq!((done.messages[2].attachments.len(), &model.requests()[1].messages), (1, &model.requests()[2].messages));
}

#[test]
fn a_history_longer_than_the_window_is_fitted_and_comes_back_whole() {
    let fixture = Fixture::bare().file(".squads/config.yml", "models: { gpt-4o: { window: 8000 } }");
    let exchange = |n| [Message::new(Speaker::User, format!("Part {n}")), Message::new(Speaker::Assistant, words(200))];
    let (history, model) = (Vec::from_iter((0..100).flat_map(exchange)), Arc::new(Scripted::always("Fine.")));
    let result = run(&open(&fixture, [helper()]), after(history.clone(), "And now?"), with(&model));
    assert_eq!((result.status, &result.messages[..200]), (RunStatus::Done, &history[..]));
    let last = sent(&model.requests().pop().unwrap());
    assert!(o200k(&last) < 8_000 && last.contains("Part 99") && last.ends_with("And now?"));
}

#[test]
fn a_history_that_no_service_would_take_is_refused() {
    let (fixture, model) = (Fixture::bare(), saying([calling("lookup", json!({})), "Lyon.".into()]));
    let workspace = open(&fixture, [helper()]);
    let whole = run(&workspace, asking("Where?"), with_lookup(&model)).messages;
    let cases = [
        (after(whole[2..].to_vec(), "Hi"), "its message 1 is the result of no call"),
        (after(whole[..2].to_vec(), "Hi"), "a call before its message 3 has no result"),
        (RunTarget { task: None, ..after(whole.clone(), "") }, "needs a `task`"),
        (RunTarget { target: "shop".into(), ..after(whole, "Hi") }, "takes no `history`"),
    ];
    for (flow, message) in cases {
        let error = workspace.start(flow, with(&model)).wait().unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn a_run_with_no_answer_keeps_the_conversation_and_its_calls() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let history = vec![Message::new(Speaker::User, "Hi"), Message::new(Speaker::Assistant, "Hello.")];
    let out_of_quota = Failure::from(Error::new(ErrorKind::Quota, "no credit"));
    let model = || Scripted::always("No JSON.").then(HELPER, calling("lookup", json!({})));
    for (model, status) in [(model(), RunStatus::Failed), (model().then_fail(HELPER, out_of_quota), RunStatus::Stopped)]
    {
        let flow = after(history.clone(), "Where?").with_output_type::<u8>();
        let ended = run(&workspace, flow, with_lookup(&Arc::new(model)));
        let said = Vec::from_iter(ended.messages.iter().map(|it| &*it.content));
        assert_eq!((ended.status, said), (status, vec!["Hi", "Hello.", "Where?", "", "In Lyon."]));

        let next = saying(["Lyon."]);
        assert_eq!(run(&workspace, after(ended.messages, "Well?"), with_lookup(&next)).output, "Lyon.");
        assert!(sent(&next.requests()[0]).contains("In Lyon."));
    }
}

#[test]
fn the_stream_sets_replies_apart_and_the_output_is_the_last() {
    let (fixture, lookup) = (Fixture::bare(), |text: &str| Reply { text: text.into(), ..calling("lookup", json!({})) });
    let model = saying([lookup(""), lookup("One moment."), "Three".into(), "3".into()]);
    let run = open(&fixture, [helper()]).start(asking("How many?").with_output_type::<u8>(), with_lookup(&model));
    let pieces = events(&run).filter_map(|it| if let Event::Text { text, .. } = it { Some(text) } else { None });
    assert_eq!(pieces.collect::<String>(), "One moment.\n\nThree\n\n3");
    assert_eq!(run.wait().unwrap().output, "3");
}

#[test]
fn a_blank_task_is_refused() {
    let (fixture, model) = (Fixture::bare(), saying(["Hello."]));
    for flow in [asking(" \n"), RunTarget::new("shop", Some(""))] {
        let error = open(&fixture, [helper()]).start(flow, with(&model)).wait().unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Usage, "the task is blank"));
    }
}
