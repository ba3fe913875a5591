//! A program's own tools are held to the same rules as the built-in ones.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use squads_core::flows::RunTarget;
use squads_core::ops::{Approvals, Approve, Deny};
use squads_core::provider::{Reply, Speaker};
use squads_core::providers::Scripted;
use squads_core::tool::{Access, Tool, ToolContext, ToolError, Tools};
use squads_core::{Event, RunHandle, RunOptions, RunStatus};
use tokio::sync::Barrier;

use crate::support::{Fixture, calling, calls, events, o200k, words};

const AGENT: &str = "shop/clerk";

/// Says it back.
#[derive(Deserialize, JsonSchema)]
struct Said {
    /// What to say.
    text: String,
}

#[derive(Clone)]
struct Echo {
    name: &'static str,
    access: Access,
    heard: Arc<Mutex<Vec<String>>>,
    /// Where calls wait for each other.
    meeting: Arc<Barrier>,
}

fn echo(name: &'static str, access: Access) -> Echo {
    Echo { name, access, heard: Arc::default(), meeting: Arc::new(Barrier::new(1)) }
}

impl Tool for Echo {
    type Args = Said;
    type Output = String;

    fn name(&self) -> &str {
        self.name
    }

    fn access(&self) -> Access {
        self.access
    }

    async fn call(&self, Said { text }: Said, _: &ToolContext) -> Result<String, ToolError> {
        self.heard.lock().unwrap().push(text.clone());
        self.meeting.wait().await;
        Ok(match &*text {
            "much" => words(100_000),
            "key" => "It is sk-planted-0123456789abcdef.".into(),
            "number" => text.parse::<u8>()?.to_string(),
            _ => text,
        })
    }
}

fn shop(front: &str) -> Fixture {
    Fixture::new().agent(AGENT, &format!("---\nmodel: gpt-4o\n{front}\n---\nYou serve."))
}

fn answering_after(first: Reply) -> Arc<Scripted> {
    Arc::new(Scripted::always("Done.").then(AGENT, first))
}

fn options(model: &Arc<Scripted>, tools: &[&Echo]) -> RunOptions {
    let tools = tools.iter().fold(Tools::new(), |tools, tool| tools.with((*tool).clone()));
    RunOptions { tools, ..RunOptions::with_provider(model.clone()) }
}

fn start(fixture: &Fixture, options: RunOptions) -> RunHandle {
    fixture.open().start(RunTarget::new(AGENT, None), options).untyped()
}

fn results(model: &Scripted) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages;
    messages.into_iter().filter(|message| message.role == Speaker::Tool).map(|message| message.content).collect()
}

#[test]
fn its_schema_comes_from_its_type_and_its_call_is_an_event() {
    let (fixture, model) = (shop(""), answering_after(calling("say", json!({ "text": "Hello" }))));
    let run = start(&fixture, options(&model, &[&echo("say", Access::Reads)]));
    let finished = events(&run).find_map(|event| match event {
        Event::ToolFinished { name, arguments, result, is_error, .. } => Some((name, arguments, result, is_error)),
        _ => None,
    });
    assert_eq!(finished, Some(("say".into(), json!({ "text": "Hello" }), "Hello".into(), false)));
    assert_eq!(run.wait().unwrap().steps[0].tools, ["say"]);
    let spec = model.requests()[0].tools.iter().find(|tool| tool.name == "say").cloned().unwrap();
    assert_eq!(spec.description, "Says it back.");
    assert_eq!(spec.parameters["properties"], json!({ "text": { "description": "What to say.", "type": "string" } }));
}

#[test]
fn its_result_is_cut_and_masked_and_its_errors_go_to_the_model() {
    let fixture = shop("").var("SHOP_API_KEY", "sk-planted-0123456789abcdef");
    let said = ["much", "key", "number"].map(|text| ("say", json!({ "text": text })));
    let model =
        answering_after(calls([said[0].clone(), said[1].clone(), said[2].clone(), ("say", json!({ "txt": 1 }))]));
    assert_eq!(
        start(&fixture, options(&model, &[&echo("say", Access::Reads)])).wait().unwrap().status,
        RunStatus::Done
    );
    let [much, key, number, misspelt] = &results(&model)[..] else { panic!("each call has a result") };
    assert!(o200k(much) < 30_000 && key.starts_with("It is [redacted]."), "{key}");
    assert!(number.contains("invalid digit") && misspelt.contains("text"), "{number} {misspelt}");
}

#[test]
fn calls_that_only_read_are_made_at_once() {
    let tool = Echo { meeting: Arc::new(Barrier::new(3)), ..echo("look", Access::Reads) };
    let model = answering_after(calls(["a", "b", "c"].map(|text| ("look", json!({ "text": text })))));
    start(&shop(""), options(&model, &[&tool])).wait().unwrap();
    assert_eq!(results(&model), ["a", "b", "c"]);
}

#[test]
fn an_agent_gets_only_those_that_its_file_allows() {
    for (front, allowed) in [
        ("role: worker", &["look", "sell"][..]),
        ("role: verifier", &["look"]),
        ("tools: [Read, sell]", &["sell"]),
        ("disallowedTools: [look]", &["sell"]),
        ("tools: [Read]", &[]),
    ] {
        let tools = [echo("look", Access::Reads), echo("sell", Access::Writes)];
        let model = answering_after(calls(["look", "sell"].map(|name| (name, json!({ "text": name })))));
        start(&shop(front), options(&model, &[&tools[0], &tools[1]])).wait().unwrap();
        let heard: Vec<String> = tools.iter().flat_map(|tool| tool.heard.lock().unwrap().clone()).collect();
        assert_eq!(heard, allowed, "{front}");
    }
}

#[test]
fn one_that_needs_a_person_waits_and_is_resumed_only_with_its_tools() {
    for is_approved in [true, false] {
        let (fixture, tool) = (shop(""), echo("pay", Access::NeedsApproval));
        let (workspace, model) = (fixture.open(), answering_after(calling("pay", json!({ "text": "$5" }))));
        let waiting = start(&fixture, options(&model, &[&tool])).wait().unwrap();
        let asked = workspace.call(Approvals {}).unwrap().approvals.remove(0);
        assert_eq!((waiting.status, tool.heard.lock().unwrap().len()), (RunStatus::Waiting, 0));
        assert!(asked.diff.unwrap().contains("$5"));
        match is_approved {
            true => drop(workspace.call(Approve { id: asked.id, seen: None }).unwrap()),
            false => drop(workspace.call(Deny { id: asked.id, ..Deny::default() }).unwrap()),
        }
        let refusal = workspace.resume(&waiting.id, options(&model, &[])).wait().unwrap_err();
        assert!(refusal.message().contains("needs the tool `pay`"));
        assert_eq!(workspace.resume(&waiting.id, options(&model, &[&tool])).wait().unwrap().status, RunStatus::Done);
        assert_eq!(tool.heard.lock().unwrap().len(), usize::from(is_approved));
    }
}

#[test]
fn a_call_that_was_cut_short_is_made_again_only_if_it_reads() {
    for (access, again) in [(Access::Reads, 1), (Access::Writes, 0)] {
        let (fixture, model) = (shop(""), answering_after(calling("act", json!({ "text": "Now" }))));
        let stuck = Echo { meeting: Arc::new(Barrier::new(2)), ..echo("act", access) };
        let run = start(&fixture, options(&model, &[&stuck]));
        while stuck.heard.lock().unwrap().is_empty() {
            std::thread::yield_now();
        }
        run.cancel();
        let tool = echo("act", access);
        fixture.open().resume(&run.wait().unwrap().id, options(&model, &[&tool])).wait().unwrap();
        assert_eq!((tool.heard.lock().unwrap().len(), results(&model)[0].contains("unknown")), (again, again == 0));
    }
}

#[test]
fn a_name_that_is_taken_or_that_no_api_takes_is_refused() {
    let model = Arc::new(Scripted::new());
    for names in [["file_read", "a"], ["mail_send", "a"], ["two words", "a"], ["a", "a"]] {
        let [one, other] = names.map(|name| echo(name, Access::Reads));
        assert!(start(&shop(""), options(&model, &[&one, &other])).wait().unwrap_err().message().contains(names[0]));
    }
}

#[test]
fn a_call_is_judged_by_what_the_calls_before_it_have_done() {
    /// Needs a person from its second call on.
    struct Refund(Echo);
    impl Tool for Refund {
        type Args = Said;
        type Output = String;

        fn name(&self) -> &str {
            "refund"
        }

        fn access(&self) -> Access {
            Access::Writes
        }

        fn access_of(&self, _: &Said, _: &ToolContext) -> Access {
            if self.0.heard.lock().unwrap().is_empty() { Access::Writes } else { Access::NeedsApproval }
        }

        async fn call(&self, said: Said, context: &ToolContext) -> Result<String, ToolError> {
            self.0.call(said, context).await
        }
    }
    let (inner, model) =
        (echo("", Access::Writes), answering_after(calls(["a", "b"].map(|it| ("refund", json!({ "text": it }))))));
    let options = RunOptions { tools: Tools::new().with(Refund(inner.clone())), ..options(&model, &[]) };
    assert_eq!(start(&shop(""), options).wait().unwrap().status, RunStatus::Waiting);
    assert_eq!(*inner.heard.lock().unwrap(), ["a"]);
}

#[test]
fn a_write_that_runs_out_of_time_has_an_unknown_outcome() {
    let stuck = Echo { meeting: Arc::new(Barrier::new(2)), ..echo("pay", Access::Writes) };
    let model = answering_after(calls([("pay", json!({ "text": "a" })), ("pay", json!({ "text": 7 }))]));
    start(&shop(""), RunOptions { timeout_seconds: Some(0.2), ..options(&model, &[&stuck]) }).wait().unwrap();
    let [late, mistaken] = &results(&model)[..] else { panic!("two results") };
    assert!(late.contains("The outcome is unknown: time ran out"), "{late}");
    assert!(mistaken.contains("text: invalid type: integer `7`"), "{mistaken}");
}
