use serde_json::{Value, json};
use squads_testkit::{Answer, ModelServer};

use crate::client::{edited, send, two_calls, with};
use crate::{anthropic, chat, gemini, ollama, responses};

fn broken() -> Value {
    with(&anthropic::request("claude-opus-5-5"), json!({"temperature": 0}))
}

#[test]
fn a_refused_request_is_listed_and_uses_up_no_answer() {
    let server = ModelServer::start([Answer::text("First."), Answer::text("Second.")]);
    assert_eq!(send(&server, &broken()).all("/error/type"), ["invalid_request_error"]);
    assert!(send(&server, &chat::azure()).body.contains("First."));
    assert_eq!(server.violations(), ["/v1/messages: `temperature` is deprecated for this model."]);
    assert_eq!(server.requests()[1].query, "api-version=2024-10-21");
}

#[test]
#[should_panic(expected = "`temperature` is deprecated")]
fn a_violation_that_nobody_asked_for_fails_the_test() {
    send(&ModelServer::start([]), &broken());
}

#[test]
fn a_lenient_server_has_no_rules_and_no_reasoning() {
    let server = ModelServer::start([two_calls()]).lenient();
    assert_eq!(send(&server, &broken()).all("/content_block/type"), ["tool_use", "tool_use"]);
    assert_eq!(send(&server, &responses::request("gpt-5.5")).all("/item/type"), ["function_call"; 4]);
}

#[test]
fn a_value_of_the_wrong_type_anywhere_gets_an_answer() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all)),
            Value::Array(items) => pointers(&items[0], format!("{at}/0"), all),
            _ => {}
        }
        all.push(at);
    }
    let server = ModelServer::start([Answer::GarbledCall]);
    let requests = [
        anthropic::request("claude-opus-5-5"),
        chat::request("gpt-4.1"),
        responses::request("gpt-5.5"),
        gemini::request("gemini-3-pro"),
        ollama::request("qwen3"),
    ];
    for request in requests {
        let mut all = Vec::new();
        pointers(&request["body"], "/body".to_owned(), &mut all);
        for pointer in all {
            for value in [json!("é"), json!(-1), json!([[]]), json!({})] {
                send(&server, &edited(&request, &pointer, value));
            }
        }
    }
    assert!(!server.violations().is_empty());
}
