//! Whole runs on a server that refuses what each real service refuses.

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::ops::{Approvals, Approve, Stats};
use squads_core::provider::ToolSpec;
use squads_core::tool::{Access, Tool, ToolContext, ToolError, Tools};
use squads_core::{ErrorKind, RunOptions, RunResult, RunStatus};
use squads_testkit::{Answer, ModelServer, Refusal};

use crate::support::{Fixture, words};

pub const AGENT: &str = "shop/clerk";
const DEPLOYMENT: &str = "/openai/deployments/mine/chat/completions?api-version=2025-04-01-preview";

/// A provider, the path of its address, a model, and the path that it must be called at.
pub type Service = (&'static str, &'static str, &'static str, &'static str);

pub const CLAUDE: Service = ("anthropic", "", "claude-sonnet-5-5", "/v1/messages");
pub const GPT: Service = ("openai", "", "gpt-6.1-terra", "/v1/responses");
pub const GEMINI: Service = ("gemini", "", "gemini-3.8-flash", "/v1beta/models/gemini-3.8-flash:streamGenerateContent");
pub const OLLAMA: Service = ("ollama", "", "qwen3", "/api/chat");
pub const DEEPSEEK: Service = ("deepseek", "", "deepseek-flash", "/v1/chat/completions");
pub const LLAMA_CPP: Service = ("openai", "", "smollm2", "/v1/chat/completions");
const MISTRAL: Service = ("mistral", "", "mistral-medium-3-5", "/v1/chat/completions");
const GROQ: Service = ("groq", "/openai/v1", "moonshotai/kimi-k2.6", "/openai/v1/chat/completions");
const OPENROUTER: Service = ("openrouter", "/api/v1", "anthropic/claude-sonnet-4.6", "/api/v1/chat/completions");
pub const SERVICES: [Service; 25] = [
    CLAUDE,
    GPT,
    GEMINI,
    OLLAMA,
    DEEPSEEK,
    LLAMA_CPP,
    GROQ,
    OPENROUTER,
    ("anthropic", "", "claude-haiku-5-5", "/v1/messages"),
    ("anthropic", "", "claude-opus-5-6", "/v1/messages"),
    ("anthropic", "", "claude-haiku-4-5", "/v1/messages"),
    ("openai", "", "gpt-6.2-sol", "/v1/responses"),
    ("openai", "", "gpt-4.1", "/v1/chat/completions"),
    ("openai", "/v1/chat/completions", "gpt-6.1-terra", "/v1/chat/completions"),
    ("openai", "/v1beta/openai", "gemini-3.8-flash", "/v1beta/openai/chat/completions"),
    ("openai", "", "deepseek-v4-pro", "/v1/chat/completions"),
    ("openai", DEPLOYMENT, "gpt-6-luna", "/openai/deployments/mine/chat/completions"),
    ("azure", "", "gpt-6.1-sol", "/openai/v1/responses"),
    ("kimi", "", "kimi-k3.1-pro", "/v1/chat/completions"),
    MISTRAL,
    ("cerebras", "/cerebras/v1", "gpt-oss-120b", "/cerebras/v1/chat/completions"),
    ("bedrock", "", "anthropic.claude-sonnet-5-5", "/anthropic/v1/messages"),
    ("bedrock", "", "openai.gpt-6.1-sol", "/openai/v1/responses"),
    ("vertex", "", "claude-sonnet-5-5", "/v1/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"),
    ("vertex", "", "gemini-3.8-flash", "/v1/publishers/google/models/gemini-3.8-flash:streamGenerateContent"),
];

pub fn shop((provider, path, model, _): Service, server: &ModelServer, front: &str) -> Fixture {
    let agent = format!("---\nprovider: {provider}\nmodel: {model}\n{front}\n---\nYou serve.");
    reaching(Fixture::new().agent(AGENT, &agent).file("a.txt", "Apples."), provider, &(server.url() + path))
}

fn reaching(fixture: Fixture, provider: &str, url: &str) -> Fixture {
    let name = provider.to_uppercase();
    fixture.var(&format!("{name}_BASE_URL"), url).var(&format!("{name}_API_KEY"), "sk-planted-0123456789")
}

pub fn run(fixture: &Fixture, options: RunOptions) -> RunResult {
    fixture.open().start(RunTarget::new(AGENT, Some("Serve.")), options).untyped().wait().unwrap()
}

pub fn read(path: &str) -> Answer {
    Answer::call("file_read", json!({ "path": path }))
}

/// Pays it back.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {}

impl Tool for Refund {
    type Args = Self;
    type Output = &'static str;

    fn name(&self) -> &str {
        "refund"
    }

    fn access(&self) -> Access {
        Access::NeedsApproval
    }

    async fn call(&self, _: Self, _: &ToolContext) -> Result<&'static str, ToolError> {
        Ok("Paid back.")
    }
}

#[test]
fn a_tool_loop_with_an_approval_and_a_resume_passes_on_every_service() {
    for service in SERVICES {
        let both = vec![("file_read".into(), json!({ "path": "a.txt" })), ("refund".into(), json!({}))];
        let server = ModelServer::start([read("a.txt"), Answer::Calls(both), read("a.txt"), Answer::text("Served.")]);
        let fixture = shop(service, &server, "temperature: 0.3\neffort: high");
        fixture.write(".squads/config.yml", "web_search: http://localhost:1");
        let options = || RunOptions { tools: Tools::new().with(Refund {}), ..RunOptions::default() };
        let waiting = run(&fixture, options());
        assert_eq!(waiting.status, RunStatus::Waiting, "{service:?}: {:?}", waiting.error);
        let id = fixture.open().call(Approvals::default()).unwrap().approvals.remove(0).id;
        fixture.open().call(Approve { id, seen: None }).unwrap();
        let done = fixture.open().resume(&waiting.id, options()).wait().unwrap();

        assert_eq!((&*done.output, server.violations()), ("Served.", vec![]), "{service:?}: {:?}", done.error);
        let requests = server.requests();
        assert!(
            requests.len() == 4 && requests.iter().all(|it| it.path == service.3 && it.mentions("web_search")),
            "{service:?}"
        );
        assert!(requests[3].mentions("Apples.") && requests[3].mentions("Paid back."), "{service:?}");
        assert!(!requests[3].mentions("skip_thought_signature_validator") && !requests[3].query.contains("sk-"));
    }
}

/// As pydantic describes a nested type, a choice and a field that may be empty.
fn nested_schema() -> Value {
    json!({
        "$defs": { "Town": { "title": "Town", "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] } },
        "type": "object",
        "properties": {
            "to": { "$ref": "#/$defs/Town", "description": "Where to." },
            "speed": { "enum": ["slow", "fast"], "type": "string" },
            "day": { "anyOf": [{ "format": "date", "type": "string" }, { "type": "null" }], "default": null },
        },
        "required": ["to", "speed", "day"],
        "additionalProperties": false,
    })
}

struct Ship;

impl Tool for Ship {
    type Args = Value;
    type Output = ();

    fn name(&self) -> &str {
        "ship"
    }

    fn access(&self) -> Access {
        Access::Writes
    }

    fn spec(&self, _: &ToolContext) -> ToolSpec {
        ToolSpec::new("ship", "", nested_schema().as_object().unwrap().clone())
    }

    async fn call(&self, _: Value, _: &ToolContext) -> Result<(), ToolError> {
        Ok(())
    }
}

#[test]
fn a_typed_conversation_with_a_librarys_schemas_passes_on_every_service() {
    let parcel = json!({ "to": { "name": "Lyon" }, "speed": "fast", "day": null });
    for service in SERVICES {
        let turn = || [Answer::call("ship", parcel.clone()), Answer::text(parcel.to_string())];
        let server = ModelServer::start([turn(), turn()].concat());
        let fixture = shop(service, &server, "tools: [ship]\neffort: high");
        let mut history = Vec::new();
        for task in ["Ship it.", "And another."] {
            let flow = RunTarget { history, output_schema: Some(nested_schema()), ..RunTarget::new(AGENT, Some(task)) };
            let options = RunOptions { tools: Tools::new().with(Ship), ..RunOptions::default() };
            let done = fixture.open().start(flow, options).wait().unwrap();
            assert_eq!((&done.value, server.violations()), (&parcel, vec![]), "{service:?}: {:?}", done.error);
            history = done.messages;
        }
    }
}

#[test]
fn a_conversation_that_is_cut_is_still_accepted() {
    for service in SERVICES {
        let mut reads = std::iter::repeat_n(read("long.txt"), 6);
        let server = ModelServer::answering(move |request| {
            request.mentions("file_grep").then(|| reads.next()).flatten().unwrap_or(Answer::text("Served."))
        });
        let fixture = shop(service, &server, "").file("long.txt", words(3_000));
        fixture.write(".squads/config.yml", format!("models: {{'{}': {{window: 16000}}}}", service.2));
        let done = run(&fixture, RunOptions::default());
        assert_eq!((&*done.output, server.violations()), ("Served.", vec![]), "{service:?}: {:?}", done.error);
        assert!(done.notices.iter().any(|notice| notice.contains("older turns are cut")), "{service:?}");
    }
}

#[test]
fn a_fallback_takes_over_in_the_middle_of_a_tool_loop() {
    for (first, next) in [CLAUDE, GPT, GEMINI, DEEPSEEK, MISTRAL]
        .iter()
        .flat_map(|a| [CLAUDE, GPT, GEMINI, DEEPSEEK, MISTRAL].map(|b| (*a, b)))
    {
        if first != next {
            let server =
                ModelServer::start([read("a.txt"), Refusal::Quota.into(), read("a.txt"), Answer::text("Served.")]);
            let fixture = reaching(shop(first, &server, &format!("fallback: {}", next.0)), next.0, &server.url());
            let done = run(&fixture, RunOptions::default());
            assert_eq!(
                (&*done.output, server.violations()),
                ("Served.", vec![]),
                "{first:?}, {next:?}: {:?}",
                done.error
            );
            assert!(done.steps[0].provider.starts_with(next.0));
        }
    }
}

#[test]
fn a_garbled_call_is_asked_for_again_with_the_tools() {
    for service in SERVICES {
        let server = ModelServer::start([Answer::GarbledCall, read("a.txt"), Answer::text("Served.")]);
        let done = run(&shop(service, &server, ""), RunOptions::default());
        assert_eq!(done.output, "Served.", "{service:?}: {:?}", done.error);
        assert!(server.requests().iter().all(|request| request.mentions("file_read")), "{service:?}");
    }
    let server = ModelServer::start([Answer::GarbledCall]);
    let failed = run(&shop(GROQ, &server, ""), RunOptions::default());
    assert_eq!((failed.status, server.requests().len()), (RunStatus::Failed, 3));
}

#[test]
fn an_agent_goes_without_tools_only_if_the_server_says_that_it_takes_none() {
    let vllm = ("openai", "/vllm/v1", "mine", "");
    for service in [OLLAMA, LLAMA_CPP, OPENROUTER, vllm] {
        let server = ModelServer::start([Answer::NoTools, Answer::text("Served.")]);
        let done = run(&shop(service, &server, ""), RunOptions::default());
        assert!(done.notices.iter().any(|notice| notice.contains("without tools")), "{service:?}: {done:?}");
    }
    let other = json!({ "error": { "message": "Invalid schema for function 'file_read'." } });
    let server = ModelServer::start([Answer::raw(400, &[], other), Answer::text("Served.")]);
    let failed = run(&shop(LLAMA_CPP, &server, ""), RunOptions::default());
    assert!(failed.error.unwrap().message().contains("Invalid schema") && server.requests().len() == 1);
}

#[test]
fn an_error_shows_the_services_own_cause() {
    let raw = json!({ "error": { "message": "The image is too wide." } }).to_string();
    let wrapped = json!({ "code": 400, "message": "Provider returned error", "metadata": { "raw": raw } });
    let beside = json!({ "error": wrapped, "choices": [{ "delta": { "content": "" }, "finish_reason": "error" }] });
    for answer in
        [Answer::raw(400, &[], json!({ "error": wrapped })), Answer::raw(200, &[], format!("data: {beside}\n\n"))]
    {
        let failed = run(&shop(OPENROUTER, &ModelServer::start([answer]), ""), RunOptions::default());
        assert!(failed.error.unwrap().message().contains("Provider returned error: The image is too wide."));
    }
    for service in [CLAUDE, GPT, GEMINI, LLAMA_CPP] {
        let server = ModelServer::start([Answer::Blocked]);
        let failed = run(&shop(service, &server, ""), RunOptions::default());
        assert!(failed.error.as_ref().unwrap().message().contains("refused to answer"), "{failed:?}");
        assert!(server.requests().len() == 1 && failed.cost < Some("1c".parse().unwrap()), "{failed:?}");
    }
}

#[test]
fn calls_with_a_repeated_or_a_missing_index_are_read() {
    for index in [json!(0), Value::Null] {
        let frame = |name: &str| {
            let function =
                json!({ "name": "file_write", "arguments": json!({ "path": name, "content": "x" }).to_string() });
            let delta = json!({ "tool_calls": [{ "index": index, "id": name, "function": function }] });
            format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }))
        };
        let server = ModelServer::start([
            Answer::raw(200, &[], frame("b") + &frame("c") + "data: [DONE]\n\n"),
            Answer::text("Saved."),
        ]);
        let fixture = shop(LLAMA_CPP, &server, "");
        run(&fixture, RunOptions::default());
        assert_eq!(fixture.read("b") + &fixture.read("c"), "xx");
    }
}

#[test]
fn the_whole_conversation_is_cached_and_stats_show_the_share() {
    for service in [CLAUDE, OPENROUTER, GPT] {
        let server = ModelServer::start([read("a.txt"), Answer::text("Served.")]);
        let fixture = shop(service, &server, "");
        run(&fixture, RunOptions::default());
        let body = server.requests().pop().unwrap().body;
        match body["messages"].as_array() {
            Some(messages) => assert!(messages.last().unwrap()["content"][0]["cache_control"].is_object(), "{body}"),
            None => assert!(!body.to_string().contains("prompt_cache"), "{body}"),
        }
        assert_eq!(fixture.open().call(Stats::default()).unwrap().total.cache_share, 0.2);
    }
}

#[test]
fn the_dialect_follows_the_settings_and_else_what_the_gateway_has() {
    let called_at = |service, settings: &str| {
        let server = ModelServer::start([Answer::text("Served.")]);
        run(&shop(service, &server, "").file(".squads/config.yml", settings), RunOptions::default());
        server.requests().pop().unwrap()
    };
    assert_eq!(called_at(GPT, "providers: {openai: {api: chat}}").body["reasoning_effort"], "none");
    assert_eq!(called_at(LLAMA_CPP, "providers: {openai: {api: responses}}").path, "/v1/responses");
    let azure = called_at(("azure", "/openai/deployments/mine?api-version=preview", "gpt-6-luna", ""), "");
    assert_eq!((&*azure.path, &*azure.query), ("/openai/responses", "api-version=preview"));
    assert!(azure.body["model"] == "mine" && azure.headers.contains_key("api-key"));

    let only_chat = || {
        ModelServer::answering(|request| match &*request.path {
            "/v1/responses" => Answer::raw(404, &[], "Not Found"),
            _ => Answer::text("Served."),
        })
    };
    let done = run(&shop(GPT, &only_chat(), ""), RunOptions::default());
    assert!(done.output == "Served." && done.notices.iter().any(|it| it.contains("does not reason")), "{done:?}");
    let refused = run(&shop(("openai", "", "gpt-6.1-sol", ""), &only_chat(), ""), RunOptions::default()).error.unwrap();
    assert!(refused.kind() == ErrorKind::Usage && refused.message().contains("Responses"), "{refused}");
}

#[test]
fn a_schema_is_sent_where_it_rules_out_no_answer_and_our_check_decides() {
    let closed = "{type: object, properties: {n: {type: integer, minimum: 5}, note: {type: string}}, required: [n]}";
    let is_sent = |service, schema: &str, more: &str| {
        let server = ModelServer::start([Answer::text(r#"{"n": 1}"#), Answer::text(r#"{"n": 7}"#)]);
        let done = run(&shop(service, &server, &format!("check: {{schema: {schema}}}\n{more}")), RunOptions::default());
        assert_eq!((&*done.output, server.violations()), (r#"{"n": 7}"#, vec![]), "{service:?}: {:?}", done.error);
        let body = server.requests().remove(0).body;
        let places = [
            "/output_config/format",
            "/text/format",
            "/response_format",
            "/generationConfig/responseJsonSchema",
            "/format",
        ];
        places.iter().any(|place| body.pointer(place).is_some())
    };
    assert!([CLAUDE, GPT, GEMINI].into_iter().all(|service| is_sent(service, closed, "effort: high")));
    assert!([OLLAMA, LLAMA_CPP].into_iter().all(|it| is_sent(it, closed, "tools: []") && !is_sent(it, closed, "")));
    let open = "{type: object, properties: {n: {type: integer, minimum: 5}, more: {type: object}}}";
    assert!(!is_sent(CLAUDE, open, "") && !is_sent(CLAUDE, closed, "role: verifier"));
}

#[test]
fn a_call_is_made_again_without_what_the_server_turns_down() {
    let refusing = |message: &str| Answer::raw(400, &[], json!({ "error": { "message": message } }));
    let server = ModelServer::start([
        refusing("This response_format type is unavailable now"),
        refusing("`max_tokens` must be less than or equal to `4096`"),
        Answer::text(r#"{"n": 7}"#),
    ]);
    let fixture =
        shop(LLAMA_CPP, &server, "tools: []\ncheck: {schema: {type: object, properties: {n: {type: integer}}}}");
    assert_eq!(run(&fixture, RunOptions::default()).status, RunStatus::Done);
    let last = server.requests().pop().unwrap();
    assert_eq!((last.output_limit(), last.body.get("response_format")), (Some(4_096), None));

    let server = ModelServer::start([read("a.txt"), refusing("Corrupted thought signature."), Answer::text("Served.")]);
    assert_eq!(run(&shop(GEMINI, &server, ""), RunOptions::default()).output, "Served.");
    let is_unsigned = |number: usize| server.requests()[number].mentions("skip_thought_signature_validator");
    assert_eq!((is_unsigned(1), is_unsigned(2)), (false, true));
}

#[test]
fn a_cloud_says_which_variable_it_lacks_and_takes_no_region_that_could_name_another_host() {
    let refusal = |provider: &str, region: &str| {
        let fixture = Fixture::new().var(&format!("{}_API_KEY", provider.to_uppercase()), "sk-planted-0123456789");
        let workspace = fixture.var("AWS_REGION", region).var("GOOGLE_CLOUD_LOCATION", region).open();
        workspace
            .connect(&super::route(&workspace, Some(provider), Some("any")).unwrap())
            .err()
            .map(|it| it.to_string())
    };
    assert!(refusal("azure", "").unwrap().contains("AZURE_OPENAI_ENDPOINT"));
    assert!(refusal("bedrock", "").unwrap().contains("AWS_REGION"));
    for provider in ["bedrock", "vertex"] {
        assert!(refusal(provider, "example.com/").is_some() && refusal(provider, "us-east-1").is_none());
    }
}

fn stream(frames: &[Value]) -> Answer {
    Answer::raw(200, &[], String::from_iter(frames.iter().map(|frame| format!("data: {frame}\n\n"))))
}

fn chunk(delta: Value, reason: &str) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": reason }] })
}

fn response(message: Value) -> Answer {
    let done = json!({ "type": "response.output_item.done", "output_index": 0, "item": message });
    stream(&[done, json!({ "type": "response.completed", "response": { "status": "completed", "output": [message] } })])
}

#[test]
fn a_refusal_or_a_turn_that_is_only_on_its_way_is_no_answer() {
    let message = |phase: &str, part: Value| json!({ "type": "message", "id": "m", "role": "assistant", "phase": phase, "content": [part] });
    let nameless = json!({ "index": 0, "id": "c", "function": { "arguments": "{}" } });
    let parts = json!([{ "text": "Let me look." }, { "functionCall": { "args": {} } }]);
    for (service, first, output) in [
        (GPT, response(message("final_answer", json!({ "type": "refusal", "refusal": "I cannot." }))), ""),
        (LLAMA_CPP, stream(&[chunk(json!({ "refusal": "I cannot." }), "stop")]), ""),
        (GPT, response(message("commentary", json!({ "type": "output_text", "text": "Let me look." }))), "Served."),
        (LLAMA_CPP, stream(&[chunk(json!({ "content": "Let me look." }), "tool_calls")]), "Served."),
        (
            LLAMA_CPP,
            stream(&[chunk(json!({ "content": "Let me look.", "tool_calls": [nameless] }), "stop")]),
            "Served.",
        ),
        (
            GEMINI,
            stream(&[json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] })]),
            "Served.",
        ),
    ] {
        let ended = run(
            &shop(service, &ModelServer::start([first.clone(), Answer::text("Served.")]), ""),
            RunOptions::default(),
        );
        assert_eq!((&*ended.output, ended.status == RunStatus::Failed), (output, output.is_empty()), "{first:?}");
    }
}

#[test]
fn an_overload_before_any_of_the_answer_costs_nothing() {
    let overloaded =
        stream(&[json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } })]);
    let stopped = run(&shop(CLAUDE, &ModelServer::start([overloaded]), "max_retries: 0"), RunOptions::default());
    assert_eq!((stopped.status, stopped.cost.unwrap().micros()), (RunStatus::Stopped, 0));
}

#[test]
fn a_limit_that_the_server_names_is_kept_to_and_not_asked_past() {
    for (status, message, limit) in [
        (400, "maxOutputTokens must be from 1 (inclusive) to 8193 (exclusive)", 8_192),
        (413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 33500", 6_500),
        (429, "Request too large on tokens per min (TPM): Limit 30000, Requested 33500.", 28_500),
        (402, "This request requires more credits, or fewer max_tokens. You can only afford 20,000.", 20_000),
    ] {
        let refusal = Answer::raw(status, &[], json!({ "error": { "message": message } }));
        let server = ModelServer::start([refusal, Answer::CutOff("The".into())]);
        assert_eq!(run(&shop(DEEPSEEK, &server, ""), RunOptions::default()).status, RunStatus::Failed);
        assert_eq!(Vec::from_iter(server.requests().iter().flat_map(|it| it.output_limit())), [32_000, limit]);
    }
}

#[test]
fn a_deployment_with_a_name_of_its_own_may_be_a_model_that_reasons() {
    let words =
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let server =
        ModelServer::start([Answer::raw(400, &[], json!({ "error": { "message": words } })), Answer::text("Served.")]);
    assert_eq!(
        run(&shop(("azure", "", "prod", ""), &server, "temperature: 0.3"), RunOptions::default()).output,
        "Served."
    );
    let last = server.requests().pop().unwrap();
    assert!(last.path == "/openai/v1/responses" && !last.mentions("temperature"), "{last:?}");

    let server =
        ModelServer::start([Answer::raw(404, &[], json!({ "error": { "message": "The model does not exist." } }))]);
    assert!(run(&shop(GPT, &server, ""), RunOptions::default()).error.is_some() && server.requests().len() == 1);
}

#[test]
fn claudes_thinking_goes_back_through_litellm() {
    let block = |text: &str, signature: Value| json!({ "thinking_blocks": [{ "type": "thinking", "thinking": text, "signature": signature }] });
    let call =
        json!({ "index": 0, "id": "c", "function": { "name": "file_read", "arguments": r#"{"path": "a.txt"}"# } });
    let thoughts = [block("I will ", Value::Null), block("read.", Value::Null), block("", json!("signed"))]
        .map(|it| chunk(it, ""));
    let first = stream(&[&thoughts[..], &[chunk(json!({ "tool_calls": [call] }), "tool_calls")]].concat());
    let server = ModelServer::start([first, Answer::text("Served.")]);
    run(&shop(("openai", "", "claude-sonnet-5-5", ""), &server, ""), RunOptions::default());
    assert_eq!(
        server.requests()[1].body["messages"][2]["thinking_blocks"],
        block("I will read.", json!("signed"))["thinking_blocks"]
    );
}

#[test]
fn after_a_cut_most_requests_still_extend_the_one_before() {
    let server = ModelServer::start(std::iter::repeat_n(read("long.txt"), 36).chain([Answer::text("Served.")]));
    let fixture = shop(LLAMA_CPP, &server, "").file("long.txt", words(2_000));
    run(&fixture.file(".squads/config.yml", "models: {smollm2: {window: 48000}}"), RunOptions::default());
    let sent = Vec::from_iter(server.requests().iter().map(|it| it.body["messages"].as_array().unwrap().clone()));
    let cuts = sent.windows(2).filter(|pair| !pair[1].starts_with(&pair[0])).count();
    assert!((1..=5).contains(&cuts), "{cuts}");
}
