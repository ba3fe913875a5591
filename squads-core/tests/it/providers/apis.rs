use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use squads_core::model::{Env, ProviderSettings, Settings};
use squads_core::provider::{Message, Remedy, Request, Speaker, Spent, ToolSpec, Update};
use squads_core::{ErrorKind, OpenOptions, Workspace};
use squads_testkit::{Answer, ModelServer, Refusal};

use super::{ONE_REQUEST, VERDICTS, ask, request, route, verdict};
use crate::support::Fixture;

const APIS: [&str; 4] = ["openai-api", "anthropic-api", "gemini-api", "ollama"];
const KEY: &str = "sk-planted-key";

fn served_by(server: &ModelServer) -> Fixture {
    let fixture = Fixture::new().file(".squads/config.yml", "providers: {ollama: {default: qwen3}}");
    ["OPENAI", "ANTHROPIC", "GEMINI", "OLLAMA"].iter().fold(fixture, |fixture, vendor| {
        fixture.var(&format!("{vendor}_BASE_URL"), &server.url()).var(&format!("{vendor}_API_KEY"), KEY)
    })
}

fn plain(fixture: &Fixture) -> Request {
    request(fixture, "role: worker")
}

async fn answered(
    provider: &str,
    answer: Answer,
) -> Result<squads_core::provider::Reply, squads_core::provider::Failure> {
    let server = ModelServer::start([answer]);
    let fixture = served_by(&server);
    ask(&fixture, provider, plain(&fixture)).await
}

#[tokio::test]
async fn an_answer_streams_and_its_usage_is_split() {
    let server = ModelServer::start([Answer::text("Sum: 四十二 🎉")]);
    let fixture = served_by(&server);
    let workspace = fixture.open();
    for api in APIS {
        let route = route(&workspace, Some(api), None).unwrap();
        let pieces = Mutex::new(Vec::new());
        let hear = |update: Update<'_>| pieces.lock().unwrap().push(format!("{update:?}"));
        let request = Request { model: route.model.clone(), ..plain(&fixture) };
        let reply = workspace.connect(&route).unwrap().complete(&request, &hear).await.unwrap();
        assert_eq!((&*reply.text, reply.cut_off, pieces.lock().unwrap().len()), ("Sum: 四十二 🎉", false, 3), "{api}");
        assert_eq!(reply.usage.unwrap().total(), ONE_REQUEST.total(), "{api}");
        assert!(api == "ollama" || reply.usage == Some(ONE_REQUEST), "{api}: {reply:?}");
    }
    assert!(server.requests().iter().all(|seen| seen.mentions("You keep the books.") && seen.mentions("Add them up.")));
}

#[tokio::test]
async fn a_tool_call_and_its_result_go_back_to_the_model() {
    for api in APIS {
        let server = ModelServer::start([Answer::call("add", json!({"numbers": [40, 2]})), Answer::text("42")]);
        let fixture = served_by(&server);
        let workspace = fixture.open();
        let route = route(&workspace, Some(api), None).unwrap();
        let provider = workspace.connect(&route).unwrap();
        let tool = ToolSpec { name: "add".into(), description: "Adds.".into(), parameters: json!({"type": "object"}) };
        let mut request = Request { model: route.model, tools: [tool].into(), ..plain(&fixture) };
        let squads_core::provider::Reply { tool_calls, provider_turn, .. } =
            provider.complete(&request, &|_| {}).await.unwrap();
        assert_eq!((&*tool_calls[0].name, &tool_calls[0].arguments), ("add", &json!({"numbers": [40, 2]})), "{api}");
        let result =
            Message { tool_call_id: Some(tool_calls[0].id.clone()), ..Message::new(Speaker::Tool, "forty-two") };
        request
            .messages
            .extend([Message { tool_calls, provider_turn, ..Message::new(Speaker::Assistant, "") }, result]);
        assert_eq!(provider.complete(&request, &|_| {}).await.unwrap().text, "42");
        let second = &server.requests()[1];
        assert!(["Adds.", "[40,2]", "forty-two"].iter().all(|text| second.mentions(text)), "{second:?}");
    }
}

#[tokio::test]
async fn an_unfinished_answer_is_never_a_plain_success() {
    for api in APIS {
        assert!(answered(api, Answer::CutOff("The sum".into())).await.unwrap().cut_off, "{api}");
        for answer in [Answer::BreakOff("The sum".into()), Answer::raw(200, &[], "<html>Welcome</html>")] {
            let failure = answered(api, answer).await.unwrap_err();
            assert_eq!((failure.spent, failure.remedy), (Spent::Unknown, Remedy::Retry { after: None }), "{api}");
        }
        let server = ModelServer::start([Answer::Stall("The sum".into())]);
        let settings = format!("providers: {{{api}: {{default: any, stall_seconds: 0.2}}}}");
        let fixture = served_by(&server).file(".squads/config.yml", settings);
        assert_eq!(ask(&fixture, api, plain(&fixture)).await.unwrap_err().spent, Spent::Unknown, "{api}");
    }
}

#[tokio::test]
async fn servers_that_are_loose_with_the_format_are_understood() {
    let stream = |frames: &[Value]| {
        Answer::raw(200, &[], frames.iter().map(|frame| format!("data: {frame}\n\n")).collect::<String>())
    };
    let finish = |reason: &str| json!({"choices": [{"delta": {"content": "42"}, "finish_reason": reason}]});
    let usage = json!({"choices": [{"delta": {}}], "usage": {"prompt_tokens": 9, "completion_tokens": 1}});
    let answered = async |answer| {
        let server = ModelServer::start([answer]);
        let fixture = served_by(&server);
        ask(&fixture, "openai-api", Request { model: "any".into(), ..plain(&fixture) }).await
    };
    let reply = answered(stream(&[finish("stop"), usage])).await.unwrap();
    assert_eq!((&*reply.text, reply.usage.unwrap().total()), ("42", 10));
    let whole = json!({"choices": [{"message": {"role": "assistant", "content": "42"}, "finish_reason": "stop"}]});
    assert_eq!(answered(Answer::raw(200, &[], format!("{whole:#}"))).await.unwrap().text, "42");
    assert_eq!(verdict(&answered(stream(&[finish("content_filter")])).await), "failed");
    assert_eq!(verdict(&answered(stream(&[finish("error")])).await), "retryable");
    assert_eq!(verdict(&answered(stream(&[json!({"error": {"message": "Overloaded"}})])).await), "retryable");
}

#[tokio::test]
async fn each_refusal_is_told_apart_and_costs_nothing() {
    for api in APIS {
        for (refusal, expected) in Refusal::ALL.into_iter().zip(VERDICTS) {
            let result = answered(api, refusal.into()).await;
            assert_eq!(verdict(&result), expected, "{api}: {result:?}");
            let failure = result.unwrap_err();
            assert_eq!(failure.spent, Spent::Nothing);
            match refusal {
                Refusal::RateLimit => assert_eq!(failure.remedy, Remedy::Retry { after: Some(Duration::from_secs(1)) }),
                Refusal::TooLong => assert_eq!(failure.remedy, Remedy::Shorten { window: Some(8_192) }),
                _ => {}
            }
        }
    }
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let remedy =
        async |date| answered("openai-api", Answer::raw(503, &[("retry-after", date)], "")).await.unwrap_err().remedy;
    assert_eq!(remedy("Sun, 06 Nov 1994 08:49:37 GMT").await, Remedy::Retry { after: Some(Duration::ZERO) });
    let Remedy::Retry { after } = remedy("Fri, 31 Dec 2999 23:59:59 GMT").await else { panic!() };
    assert!(after > Some(Duration::from_secs(86_400)));
}

#[tokio::test]
async fn a_server_that_is_down_costs_nothing_and_is_named() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let fixture = Fixture::new().var("OPENAI_BASE_URL", &url);
    let failure = ask(&fixture, "openai-api", plain(&fixture)).await.unwrap_err();
    assert_eq!((failure.spent, failure.remedy), (Spent::Nothing, Remedy::Reconnect));
    assert!(failure.error.message().contains(&url), "{failure:?}");
}

#[tokio::test]
async fn an_address_works_with_or_without_its_version_and_slash() {
    let server = ModelServer::start([Answer::text("42")]);
    for ending in ["", "/", "/v1", "/v1/"] {
        let url = server.url() + ending;
        let fixture = Fixture::new().var("OPENAI_BASE_URL", &url).var("ANTHROPIC_BASE_URL", &url);
        for (api, path) in [("openai-api", "/v1/responses"), ("anthropic-api", "/v1/messages")] {
            ask(&fixture, api, plain(&fixture)).await.unwrap();
            assert_eq!(server.requests().pop().unwrap().path, path);
        }
    }
}

#[tokio::test]
async fn options_are_sent_only_to_models_that_take_them() {
    let server = ModelServer::start([Answer::text("42")]);
    let fixture = served_by(&server);
    let sent = async |api, model: &str| {
        let request =
            Request { model: model.into(), temperature: Some(0.5), effort: Some("high".into()), ..plain(&fixture) };
        ask(&fixture, api, request).await.unwrap();
        let seen = server.requests().pop().unwrap();
        assert_eq!(seen.body["model"], model);
        assert_eq!(seen.output_limit(), Some(500));
        (seen.mentions("temperature"), seen.mentions("effort") || seen.mentions("thinking"))
    };
    assert_eq!(sent("anthropic-api", "claude-sonnet-5-5").await, (false, true));
    assert_eq!(sent("anthropic-api", "claude-haiku-4-5-20251001").await, (true, false));
    assert_eq!(sent("openai-api", "gpt-6.1-sol").await, (false, true));
    assert_eq!(sent("openai-api", "gpt-4o").await, (true, false));
    assert_eq!(sent("openai-api", "my-model-max").await, (true, false));
    assert_eq!(server.requests()[0].body["system"][0]["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn a_key_goes_only_to_an_address_that_the_user_named() {
    let server = ModelServer::start([Refusal::Auth.into()]);
    let got_the_key = || format!("{:?}", server.requests().pop().unwrap()).contains(KEY);
    let settings = format!("providers: {{openai: {{base_url: '{}'}}}}", server.url());
    let fixture = Fixture::new().file(".squads/config.yml", settings).var("OPENAI_API_KEY", KEY);
    let failure = ask(&fixture, "openai-api", plain(&fixture)).await.unwrap_err();
    assert!(!got_the_key() && failure.error.hint().unwrap().contains("OPENAI_BASE_URL"));

    let fixture = fixture.var("OPENAI_BASE_URL", &server.url());
    ask(&fixture, "openai-api", plain(&fixture)).await.unwrap_err();
    assert!(got_the_key());

    let redirecting = ModelServer::start([Answer::raw(307, &[("location", &(server.url() + "/v1/messages"))], "")]);
    let fixture = served_by(&redirecting);
    ask(&fixture, "anthropic-api", plain(&fixture)).await.unwrap_err();
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_key_and_an_address_given_in_code_work_from_any_runtime_and_are_never_shown() {
    let server = ModelServer::start([Answer::text("42")]);
    let openai = ProviderSettings { api_key: Some(KEY.into()), base_url: Some(server.url()), ..Default::default() };
    let settings = Settings { providers: [("openai".into(), openai)].into(), ..Settings::default() };
    assert!(!format!("{settings:?} {}", json!(settings)).contains(KEY));
    let fixture = Fixture::new();
    let workspace = Workspace::open_with(
        fixture.root(),
        OpenOptions { settings: Some(settings), env: Some(Env::default()), ..OpenOptions::default() },
    )
    .unwrap();
    let provider = workspace.connect(&route(&workspace, Some("openai"), None).unwrap()).unwrap();
    for _ in 0..2 {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(provider.complete(&Request { model: "any".into(), ..plain(&fixture) }, &|_| {})).unwrap();
    }
    assert_eq!(server.requests()[1].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn a_missing_key_says_where_to_get_one() {
    let workspace = Fixture::new().open();
    let error = workspace.connect(&route(&workspace, None, None).unwrap()).err().unwrap();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Auth, "ANTHROPIC_API_KEY is not set"));
    assert!(error.hint().unwrap().contains("console.anthropic.com"));
}

#[tokio::test]
async fn every_service_goes_to_the_address_it_is_given() {
    let server = ModelServer::start([Answer::text("42")]);
    let services = "mistral xai deepseek zai kimi minimax openrouter groq cerebras together fireworks nebius cohere \
        moonshot mimo bigmodel aliyun aihubmix qwen-cloud ollama-cloud azure bedrock vertex";
    for service in services.split_whitespace() {
        let fixture =
            Fixture::new().var(&format!("{}_BASE_URL", service.to_uppercase().replace('-', "_")), &server.url());
        let result = ask(&fixture, service, Request { model: "any".into(), ..plain(&fixture) }).await;
        assert_eq!(result.expect(service).text, "42");
    }
}

#[tokio::test]
async fn a_server_is_asked_for_its_window() {
    let window = async |api, pages: &[(&str, Value)]| {
        let server = pages.iter().fold(ModelServer::start([]), |server, (path, body)| server.with_page(path, body));
        let workspace = served_by(&server).open();
        workspace.connect(&route(&workspace, Some(api), Some("qwen3")).unwrap()).unwrap().window("qwen3").await
    };
    let llama_cpp = [("/props", json!({"default_generation_settings": {"n_ctx": 8192}}))];
    let vllm =
        [("/v1/models", json!({"data": [{"id": "a", "max_model_len": 1}, {"id": "qwen3", "max_model_len": 4000}]}))];
    let ollama = |most: usize, parameters: &str| {
        let info = json!({"general.architecture": "qwen3", "qwen3.context_length": most});
        [("/api/show", json!({"model_info": info, "parameters": parameters}))]
    };
    assert_eq!(window("anthropic-api", &llama_cpp).await, Some(8_192));
    assert_eq!(window("openai-api", &vllm).await, Some(4_000));
    assert_eq!(window("ollama", &ollama(16_384, "")).await, Some(16_384));
    assert_eq!(window("ollama", &ollama(262_144, "")).await, Some(32_768));
    assert_eq!(window("ollama", &ollama(262_144, "top_k 20\nnum_ctx    65536")).await, Some(65_536));
    assert_eq!(window("openai-api", &[]).await, None);
}

#[tokio::test]
async fn a_socks_proxy_is_used() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let server = ModelServer::start([Answer::text("42")]);
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let fixture = Fixture::new().var("ALL_PROXY", &format!("socks5h://{}", proxy.local_addr().unwrap()));
    let (fixture, inside) =
        (fixture.var("OPENAI_BASE_URL", "http://models.invalid"), server.url().replace("http://", ""));
    tokio::spawn(async move {
        let mut client = proxy.accept().await.unwrap().0;
        for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert!(client.read(&mut [0; 300]).await.unwrap() > 0);
            client.write_all(answer).await.unwrap();
        }
        tokio::io::copy_bidirectional(&mut client, &mut tokio::net::TcpStream::connect(inside).await.unwrap()).await
    });
    assert_eq!(ask(&fixture, "openai-api", plain(&fixture)).await.unwrap().text, "42");
}
