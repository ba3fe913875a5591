//! A server on loopback that speaks streamable HTTP.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::*;

struct Served(Child);

impl Drop for Served {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn served(path: &str, token: &str) -> (Fixture, Served) {
    let fixture = bare_shop("mcp_servers: [shop]").var("SHOP", token);
    let mut python = Command::new("python3");
    python.args(["server.py", "--http"]).current_dir(fixture.root()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Served(python.env_clear().env("PATH", "/usr/bin:/bin").env("SHOP_PASS", KEY).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (url, headers) = (format!("http://127.0.0.1:{port}{path}"), json!({ "Authorization": "Bearer ${SHOP}" }));
    let entry = json!({ "type": "streamable-http", "url": url, "headers": headers });
    (fixture.file(".mcp.json", json!({ "mcpServers": { "shop": entry } }).to_string()), server)
}

#[test]
fn calls_carry_the_headers_and_outlast_a_session() {
    let (fixture, _server) = served("/mcp", KEY);
    let workspace = fixture.open();
    assert_has(&play(&workspace, [asking("look", "env")]).results()[0], &[r#""SHOP_PASS": "[redacted]""#]);
    std::fs::remove_file(fixture.path("session")).unwrap();
    assert_eq!(play(&workspace, [asking("save", "once")]).results(), ["save: once"]);
    assert_eq!(lines(&fixture, "calls.log"), ["look env", "save once"]);
    assert_no_key_is_stored(&fixture);
}

#[test]
fn one_that_dies_is_a_tool_error_and_then_stops_runs() {
    let (fixture, _server) = served("/mcp/secret-path", KEY);
    let workspace = fixture.open();
    let results = play(&workspace, [asking("save", "die"), asking("echo", "again")]).results();
    assert_has(&results[0], &["The outcome is unknown"]);
    assert_has(&results[1], &["cannot be reached"]);
    let refusal = play(&workspace, []).refusal();
    assert_has(&refusal, &["`shop`", "cannot be reached"]);
    assert!(!(results.concat() + &refusal).contains("secret-path"));
}

#[test]
fn a_redirect_is_not_followed_and_a_refused_key_is_not_shown() {
    let (fixture, _server) = served("/moved", KEY);
    assert_has(&play(&fixture.open(), []).refusal(), &["307", "redirects are not followed"]);
    assert!(lines(&fixture, "requests.log").iter().all(|line| line.starts_with("/moved")));

    let (fixture, _server) = served("/mcp", "Wr0ngK3yZx81Qp");
    assert_has(&play(&fixture.open(), []).refusal(), &["401", "Bearer [redacted] is wrong", "give a token"]);
}
