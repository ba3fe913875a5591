//! Agents with the tools of a real MCP server, `dev/testkit/mcp_server.py`.

mod calls;
mod faults;
mod file;
#[cfg(feature = "http")]
mod http;
mod rights;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::provider::{Reply, Speaker};
use squads_core::providers::Scripted;
use squads_core::{Event, RunOptions, RunResult, RunStatus, Workspace};

use crate::support::{Fixture, calling, events};

const AGENT: &str = "shop/clerk";
const SERVER: &str = include_str!("../../../../dev/testkit/mcp_server.py");
const KEY: &str = "zq8Xv3Lm0Tr7Kp2Wd9Yh";

/// A workspace whose agent has the keys `front`, with the script of the server and no entry for it.
fn bare_shop(front: &str) -> Fixture {
    let agent = format!("---\nmodel: gpt-4o\n{front}\n---\nYou serve.");
    Fixture::new().agent(AGENT, &agent).file("server.py", SERVER).var("PATH", "/usr/bin:/bin")
}

/// The same with the server `shop`, whose entry has the keys of `entry`.
fn shop(front: &str, flags: &[&str], mut entry: Value) -> Fixture {
    (entry["command"], entry["args"]) = (json!("python3"), json!([&["server.py"], flags].concat()));
    bare_shop(front).file(".mcp.json", format!("{:#}", json!({ "mcpServers": { "shop": entry } })))
}

fn plain_shop() -> Fixture {
    shop("mcp_servers: [shop]", &[], json!({}))
}

fn asking(tool: &str, text: &str) -> Reply {
    calling(&format!("mcp__shop__{tool}"), json!({ "text": text }))
}

fn scripted(replies: impl IntoIterator<Item = Reply>) -> Arc<Scripted> {
    Arc::new(replies.into_iter().fold(Scripted::always("Done."), |model, reply| model.then(AGENT, reply)))
}

struct Played {
    model: Arc<Scripted>,
    notices: String,
    outcome: squads_core::Result<RunResult>,
}

fn play(workspace: &Workspace, replies: impl IntoIterator<Item = Reply>) -> Played {
    let model = scripted(replies);
    let run = workspace.start(RunTarget::new(AGENT, None), RunOptions::with_provider(model.clone())).untyped();
    let notice = |event| if let Event::Notice { message, .. } = event { Some(message + "\n") } else { None };
    Played { model, notices: events(&run).filter_map(notice).collect(), outcome: run.wait() }
}

impl Played {
    fn results(&self) -> Vec<String> {
        assert_eq!(self.outcome.as_ref().unwrap().status, RunStatus::Done, "{:?}", self.outcome);
        results(&self.model)
    }

    /// The names of the servers' tools that the model was offered.
    fn offered(&self) -> Vec<String> {
        self.results();
        let names = self.model.requests()[0].tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>();
        names.into_iter().filter(|name| name.starts_with("mcp_")).collect()
    }

    /// Why the run stopped, which it must have done before any call of the model.
    fn refusal(self) -> String {
        assert!(self.model.requests().is_empty());
        self.outcome.map_or_else(|error| error, |result| result.error.unwrap()).to_string()
    }
}

fn results(model: &Scripted) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages;
    messages.into_iter().filter(|message| message.role == Speaker::Tool).map(|message| message.content).collect()
}

fn lines(fixture: &Fixture, log: &str) -> Vec<String> {
    std::fs::read_to_string(fixture.path(log)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn wait_until(is_so: impl Fn() -> bool) {
    assert!((0..3_000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        is_so()
    }));
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}

fn assert_no_key_is_stored(fixture: &Fixture) {
    for file in fixture.files().iter().filter(|file| file.starts_with(fixture.path(".squads"))) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(KEY), "{}", file.display());
    }
}
