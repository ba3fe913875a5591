use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::model::Usage;
use squads_core::provider::{Failure, Reply};
use squads_core::providers::Scripted;
use squads_core::tool::Access;
use squads_core::{Error, Event, RunOptions, RunStatus, ops};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Subscriber, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

use super::{HELPER, KEY, answering, looking_up, run, shop, with, with_tool};
use crate::support::{calling, calls, events};

const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";

/// The fields of a span, with its `name` and that of its `parent`.
struct Fields(Value);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0[field.name()] = value.into();
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0[field.name()] = serde_json::from_str(&format!("{value:?}")).unwrap_or_default();
    }
}

struct Closed(Arc<Mutex<Vec<Value>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Closed {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        let parent = span.parent().map(|parent| parent.name());
        let mut fields = Fields(json!({ "name": span.name(), "parent": parent }));
        attributes.record(&mut fields);
        span.extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        values.record(context.span(id).unwrap().extensions_mut().get_mut::<Fields>().unwrap());
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.0.lock().unwrap().push(context.span(&id).unwrap().extensions_mut().remove::<Fields>().unwrap().0);
    }
}

/// The spans of `work`, in the order in which they ended.
fn traced<T>(work: impl FnOnce() -> T) -> (T, Vec<Value>) {
    let closed = Arc::<Mutex<Vec<Value>>>::default();
    let done = tracing::subscriber::with_default(Registry::default().with(Closed(Arc::clone(&closed))), work);
    (done, closed.lock().unwrap().clone())
}

/// One field of each of our own spans, or `-`.
fn column(spans: &[Value], field: &str) -> String {
    let shown = |span: &Value| match &span[field] {
        Value::Null => "-".to_owned(),
        value => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
    };
    Vec::from_iter(spans.iter().filter(|span| span["otel.name"].is_string()).map(shown)).join(", ")
}

#[test]
fn a_run_is_a_tree_under_its_callers_span() {
    let usage = Some(Usage { input_tokens: 10, cache_read_tokens: 200, cache_write_tokens: 30, output_tokens: 4 });
    let model = Scripted::always(Reply { usage, model: Some("gpt-4o-2024-08-06".into()), ..Reply::from("Here.") })
        .then(HELPER, Reply { usage, ..calling("look_up", json!({"id": "A7"})) });
    let options = RunOptions { metadata: [("ticket".into(), "7".into())].into(), ..with_tool(Access::Reads, model) };
    let (result, spans) = traced(|| info_span!("request").in_scope(|| run(&shop(), "Where is A7?", options)));

    assert_eq!(
        column(&spans, "otel.name"),
        "chat gpt-4o, execute_tool look_up, chat gpt-4o, invoke_agent shop/helper, invoke_workflow shop/helper"
    );
    assert_eq!(column(&spans, "parent"), "invoke_agent, invoke_agent, invoke_agent, invoke_workflow, request");
    assert_eq!(column(&spans, "otel.kind"), "client, internal, client, internal, internal");
    assert_eq!(column(&spans, "otel.status_code"), "-, -, -, -, -");
    assert_eq!(column(&spans, "gen_ai.usage.input_tokens"), "240, -, 240, 480, -");
    assert_eq!(column(&spans, "gen_ai.usage.cache_read.input_tokens"), "200, -, 200, 400, -");
    assert_eq!(column(&spans, "gen_ai.response.finish_reasons"), r#"["tool_call"], -, ["stop"], -, -"#);
    assert_eq!(column(&spans, "gen_ai.response.model"), "-, -, gpt-4o-2024-08-06, -, -");
    assert_eq!(column(&spans, "squads.run.id"), [&*result.id; 5].join(", "));
    assert_eq!(column(&spans, "squads.metadata"), [r#"{"ticket":"7"}"#; 5].join(", "));
    assert_eq!(spans[spans.len() - 2]["squads.cost"], result.cost.unwrap().dollars());
    assert_eq!(spans[1], json!({ "name": "query", "parent": "execute_tool" }));
}

#[cfg(feature = "http")]
#[test]
fn each_try_at_a_service_is_a_span() {
    use squads_testkit::{Answer, ModelServer, Refusal};

    let server = ModelServer::start([Refusal::ServerError.into(), Answer::text("Here.")]);
    let fixture = shop().var("OPENAI_BASE_URL", &format!("{}/v1", server.url()));
    let (result, spans) = traced(|| run(&fixture, "Help.", RunOptions::default()));
    assert_eq!(result.status, RunStatus::Done);
    assert_eq!(column(&spans, "squads.attempt"), "1, 2, -, -");
    assert_eq!(column(&spans, "error.type"), "500, -, -, -");
    assert_eq!(column(&spans, "gen_ai.provider.name"), "openai, openai, openai, -");
    assert!(spans[1]["gen_ai.response.model"].is_string(), "{spans:?}");
}

fn telling_all() -> RunOptions {
    let asked = [("look_up", json!({"id": "A7"})), ("look_up", json!({"id": "PRIVATE"})), ("PRIVATE", json!({}))];
    let model = Scripted::new()
        .then_fail(HELPER, Failure::retryable(format!("cannot take PRIVATE {KEY}"), Some(Duration::ZERO)))
        .then(HELPER, Reply { text: format!("PRIVATE {KEY}"), ..calls(asked) })
        .then_fail(HELPER, Error::failed(format!("refused PRIVATE {KEY}")));
    with_tool(Access::Writes, model)
}

#[test]
fn no_content_is_on_a_span_unless_it_is_asked_for() {
    for fixture in [shop(), shop().var(CAPTURE, "false"), shop().var(CAPTURE, "EVENT_ONLY")] {
        let (_, spans) = traced(|| run(&fixture, "PRIVATE", telling_all()));
        assert_eq!(column(&spans, "error.type"), "failed, -, -, tool_error, tool_error, failed, failed, failed");
        assert_eq!(column(&spans, "gen_ai.tool.name"), "-, -, look_up, look_up, unknown, -, -, -");
        let all = json!(spans).to_string();
        assert!(["PRIVATE", "A7", "Lyon", "shoppers"].iter().all(|content| !all.contains(content)), "{all}");
    }
}

#[test]
fn content_that_is_asked_for_has_the_conventions_form_and_no_secret() {
    let (_, mut spans) = traced(|| run(&shop().var(CAPTURE, "True"), &format!("PRIVATE {KEY}"), telling_all()));
    assert!(!json!(spans).to_string().contains(KEY));
    spans.retain(|span| span["name"] != "query");
    let parsed =
        |span: usize, field: &str| serde_json::from_str::<Value>(spans[span][field].as_str().unwrap()).unwrap();
    assert_eq!(spans[0]["otel.status_description"], "cannot take PRIVATE [redacted]");
    assert!(parsed(1, "gen_ai.system_instructions")[0]["content"].as_str().unwrap().contains("You help shoppers."));
    let said = parsed(1, "gen_ai.output.messages");
    assert_eq!(said[0]["parts"][0], json!({ "type": "text", "content": "PRIVATE [redacted]" }));
    assert_eq!((&said[0]["parts"][1]["name"], &said[0]["finish_reason"]), (&json!("look_up"), &json!("tool_call")));
    assert_eq!(parsed(2, "gen_ai.tool.call.arguments"), json!({"id": "A7"}));
    assert_eq!(spans[2]["gen_ai.tool.call.result"], "In Lyon. [redacted]");
    let heard = &parsed(5, "gen_ai.input.messages")[2];
    assert_eq!((&heard["role"], &heard["parts"][0]["id"]), (&json!("tool"), &spans[2]["gen_ai.tool.call.id"]));
}

#[test]
fn a_resumed_run_reports_only_what_is_new() {
    let fixture = shop();
    let (waiting, before) = traced(|| run(&fixture, "Help.", looking_up(true)));
    assert_eq!(column(&before, "squads.run.status"), "-, -, waiting");
    assert_eq!(column(&before, "error.type"), "-, -, -");

    let workspace = fixture.open();
    let id = workspace.call(ops::Approvals {}).unwrap().approvals.remove(0).id;
    workspace.call(ops::Approve { id, seen: None }).unwrap();
    let resume = || workspace.resume(&waiting.id, with_tool(Access::NeedsApproval, Scripted::always("Here."))).wait();
    let (done, after) = traced(|| resume().unwrap());
    assert_eq!(column(&after, "name"), "execute_tool, chat, invoke_agent, invoke_workflow");
    assert_eq!(column(&after, "squads.run.resumed"), "-, -, -, true");
    let micros = |spans: &[Value]| (spans.last().unwrap()["squads.cost"].as_f64().unwrap() * 1e6).round() as u64;
    assert_eq!(micros(&before) + micros(&after), done.cost.unwrap().micros());
    assert!(traced(resume).1.is_empty());
}

#[test]
fn a_step_of_a_flow_is_resumed_only_if_it_had_begun() {
    let fixture = shop();
    let enter = |steps: &[&str]| {
        let (flow, driver) = fixture.open().drive(RunOptions { id: Some("f".into()), ..looking_up(true) });
        for name in steps {
            let parameters = json!({ "target": HELPER, "task": "Help." });
            driver.child(name, "run", parameters, looking_up(true)).unwrap().wait().unwrap();
        }
        driver.end(None);
        flow.wait().unwrap();
    };
    let resumed = |steps| column(&traced(|| enter(steps)).1, "squads.run.resumed").replace("-, ", "");
    assert_eq!([resumed(&["a"]), resumed(&["a", "b"])], ["false, false", "true, false, true"]);
}

#[test]
fn every_span_ends_when_a_run_is_cancelled_or_panics() {
    let (workspace, flow) = (shop(), || RunTarget::new(HELPER, Some("Help.")));
    let hanging = with_tool(Access::Reads, Scripted::always(calling("look_up", json!({"id": "slow"}))));
    let (_, spans) = traced(|| {
        let running = workspace.open().start(flow(), hanging);
        events(&running).find(|event| matches!(event, Event::Tool { .. }));
        running.cancel();
        running.wait()
    });
    assert_eq!(column(&spans, "name"), "chat, execute_tool, invoke_agent, invoke_workflow");
    assert_eq!(column(&spans, "error.type"), "-, cancelled, cancelled, cancelled");

    let (result, spans) = traced(|| run(&workspace, "Help.", with(Scripted::from_fn(|_| panic!("a bug")))));
    assert_eq!(column(&spans, "otel.status_code"), "error, error, error");
    assert_eq!(spans[2]["squads.cost"], result.cost.unwrap().dollars());
}

#[test]
fn steps_that_run_at_once_keep_their_own_calls() {
    let fixture = shop().agent("shop/packer", "---\nmodel: gpt-4o-mini\n---\nYou pack.");
    let heard = Arc::<Mutex<Vec<Value>>>::default();
    let log = Arc::clone(&heard);
    let span_listener = Some(Arc::new(move |event| log.lock().unwrap().push(json!(event))) as _);
    let flow = RunTarget { parallel: true, ..RunTarget::new("shop", Some("Help.")) };
    fixture.open().start(flow, RunOptions { span_listener, ..answering() }).wait().unwrap();
    let heard = heard.lock().unwrap();
    let name_of = |id: &Value| heard.iter().find(|event| event["id"] == *id).unwrap()["name"].as_str().unwrap();
    let chats = heard.iter().filter(|event| event["kind"] == "client");
    let pairs = std::collections::BTreeSet::from_iter(chats.map(|it| [name_of(&it["parent"]), name_of(&it["id"])]));
    let expected = [["invoke_agent shop/helper", "chat gpt-4o"], ["invoke_agent shop/packer", "chat gpt-4o-mini"]];
    assert_eq!(pairs, expected.into());
}
