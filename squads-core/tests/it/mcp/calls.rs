//! What a model is offered, and what comes of its calls.

use squads_core::OpenOptions;
use squads_core::model::{Agent, Env, McpServerConfig};

use super::*;
use crate::support::o200k;

#[test]
fn one_process_serves_all_runs_and_ends_with_its_workspace() {
    let fixture = shop("mcp_servers: [shop]", &["--noisy", "--stubborn"], json!({}));
    let workspace = fixture.open();
    assert!(lines(&fixture, "starts.log").is_empty());
    std::thread::scope(|scope| {
        for word in ["one", "two", "three"] {
            let workspace = &workspace;
            scope.spawn(move || {
                assert_eq!(play(workspace, [asking("echo", word)]).results(), [format!("echo: {word}")])
            });
        }
    });
    assert_eq!(play(&workspace, []).offered(), ["mcp__shop__echo", "mcp__shop__look", "mcp__shop__save"]);
    let [process] = &lines(&fixture, "starts.log")[..] else { panic!("it was started more than once") };
    let lives = || fixture.sh(&format!("kill -0 {process} 2>/dev/null && echo yes || true")) == "yes\n";
    assert!(lives());
    drop(workspace);
    wait_until(|| !lives());
}

#[test]
fn a_server_in_code_takes_the_place_of_the_files() {
    let fixture = bare_shop("").file(".mcp.json", r#"{"mcpServers": {"shop": {"command": "missing"}}}"#);
    let open = |server| {
        let options = OpenOptions {
            agents: vec![Agent { mcp_servers: vec!["shop".into()], ..Agent::new(AGENT, "You serve.") }],
            mcp_servers: [("shop".to_owned(), server)].into(),
            env: Some(Env::from_iter([("PATH", "/usr/bin:/bin")])),
            ..OpenOptions::default()
        };
        Workspace::open_with(fixture.root(), options)
    };
    let workspace = open(McpServerConfig::stdio("python3", ["server.py"])).unwrap();
    assert_eq!(play(&workspace, [asking("save", "it")]).results(), ["save: it"]);
    assert_has(&open(McpServerConfig::default()).unwrap_err().to_string(), &["`shop`", "a `command` or a `url`"]);
}

#[test]
fn a_server_that_has_no_handshake_is_asked_in_the_newer_way() {
    let fixture = shop("mcp_servers: [shop]", &["--newest"], json!({}));
    assert_eq!(play(&fixture.open(), [asking("echo", "new")]).results(), ["echo: new"]);
}

#[test]
fn each_kind_of_result_reaches_the_model() {
    let asked = ["fail", "refuse", "structured", "twice", "summed", "mixed"].map(|text| asking("save", text));
    let fixture = plain_shop();
    let played = play(&fixture.open(), asked);
    let expected = [
        "error: no such order",
        "error: the MCP server `shop`: not like that",
        r#"{"total":7}"#,
        "7",
        "Found one.\n{\"id\":\"A7\"}",
    ];
    assert_eq!(played.results()[..5], expected);
    let parts =
        ["Saved.", "[A file: image/png]", "cannot be shown: audio/wav", "[note://1]\nBuy milk.", "[second](note://2)"];
    assert_has(&played.results()[5], &parts);
}

#[test]
fn a_list_that_has_changed_is_asked_for_by_the_next_step() {
    let fixture = plain_shop();
    let workspace = fixture.open();
    let played = play(&workspace, [asking("save", "grow"), asking("echo", "then")]);
    assert_eq!(played.model.requests()[0].tools, played.model.requests()[2].tools);
    assert!(play(&workspace, []).offered().contains(&"mcp__shop__grown".to_owned()));
}

#[test]
fn odd_names_become_plain_and_stay_apart() {
    let fixture = shop("mcp_servers: [shop]", &["--odd"], json!({}));
    let workspace = fixture.open();
    let names = play(&workspace, []).offered();
    let odd = Vec::from_iter(names.iter().filter(|name| name.contains("files_read") || name.contains("very")));
    assert!(odd.iter().all(|name| name.len() <= 64), "{odd:?}");
    let results = play(&workspace, odd.iter().map(|name| calling(name, json!({ "text": "x" })))).results();
    assert_eq!(results, ["files.read: x".to_owned(), "files/read: x".into(), format!("{}long: x", "very_".repeat(20))]);

    let refusing = shop(&format!("mcp_servers: [shop]\ndisallowedTools: {}", odd[2]), &["--odd"], json!({}));
    assert!(!play(&refusing.open(), []).offered().contains(odd[2]));
}

#[test]
fn many_tools_are_searched_for_and_the_offer_never_changes() {
    let fixture = shop("tools: mcp__shop", &["--many"], json!({}));
    let replies = [
        calling("mcp_search", json!({ "query": "refund an order" })),
        calling("mcp_call", json!({ "tool": "mcp__shop__refundOrder", "arguments": { "text": "A7" } })),
        calling("mcp_call", json!({ "tool": "report299", "arguments": "{\"text\": \"May\"}" })),
        asking("report7", "June"),
        calling("mcp_call", json!({ "tool": "mcp__shop__refundOrdr" })),
    ];
    let played = play(&fixture.open(), replies);
    let (results, requests) = (played.results(), played.model.requests());
    assert_eq!(played.offered(), ["mcp_search", "mcp_call"]);
    assert!(o200k(&json!(requests[0].tools).to_string()) < 800);
    assert!(requests.iter().all(|request| request.tools == requests[0].tools));
    let found: Value = serde_json::from_str(results[0].lines().next().unwrap()).unwrap();
    assert_eq!(found["tool"], "mcp__shop__refundOrder");
    assert_eq!(found["arguments"]["properties"]["text"]["type"], "string");
    assert_eq!(results[1..4], ["refundOrder: A7", "report299: May", "report7: June"]);
    assert_has(&results[4], &["did you mean `mcp__shop__refundOrder`"]);
}

#[cfg(feature = "http")]
#[test]
fn each_service_takes_the_tools_and_an_image() {
    use squads_testkit::{Answer, ModelServer};

    for (vendor, model) in [("ANTHROPIC", "claude-sonnet-4-5"), ("OPENAI", "gpt-5"), ("GEMINI", "gemini-2.5-pro")] {
        let service = ModelServer::start([
            Answer::call("mcp_call", json!({ "tool": "either", "arguments": { "text": "b" } })),
            Answer::call("mcp__shop__look", json!({ "text": "mixed" })),
            Answer::text("Done."),
        ]);
        let fixture = shop("tools: mcp__shop__*", &["--odd"], json!({}))
            .var(&format!("{vendor}_API_KEY"), "sk-test-0123456789abcdef")
            .var(&format!("{vendor}_BASE_URL"), &service.url());
        let options = RunOptions { model: Some(model.into()), ..RunOptions::default() };
        let result = fixture.open().start(RunTarget::new(AGENT, None), options).wait().unwrap();
        assert_eq!(result.status, RunStatus::Done, "{:?}", result.error);
        let last = service.requests().pop().unwrap().body.to_string();
        assert_has(&last, &["either: b", "iVBORw0KGgo", r#""ids":{"type":"array","items":{}}"#]);
        assert!(!last.contains("oneOf"));
    }
}
