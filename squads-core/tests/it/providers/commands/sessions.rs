//! A command's own retries, and the session that it goes on in.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::model::Money;
use squads_core::ops::Approvals;
use squads_core::tool::{Access, Tool, ToolContext, ToolError, Tools};
use squads_core::{ErrorKind, RunHandle, RunOptions, RunResult, RunStatus};

use crate::support::Fixture;

const AGENT: &str = "team/ana";
/// On its nth start it prints `n.out` and `n.err`, waits while there is an `n.hold`, and prints `n.end`.
const SCRIPT: &str = r#"PATH=/usr/bin:/bin; cd "$HOME/../plays"
[ ! -e saved ] || { home=${CODEX_HOME:-$CLAUDE_CONFIG_DIR}; ls $home/projects >> kept 2>&-; cp -r saved/*/. $home/$(ls saved); }
echo >> starts; n=$(($(wc -l < starts))); echo "$@" > $n.args; cat > $n.prompt
for word; do case $word in *mcp.json) cp $word $n.mcp; esac; done
cat $n.out; cat $n.err >&2; touch $n.started
while [ -e $n.hold ]; do sleep 0.02; done
cat $n.end"#;

/// A command that plays what it is given for each of its starts.
struct Plays(Fixture);

impl Plays {
    fn new(command: &str, front_matter: &str) -> Self {
        let agent = format!("---\nprovider: {command}-cli\nretry_delay: 0\n{front_matter}\n---\nYou keep the books.");
        let fixture = Fixture::new().agent(AGENT, &agent).file("../plays/starts", "").file("../home/note", "");
        let fixture = fixture.var("SQUADS_SANDBOX", "{write: [../plays]}");
        Self(fixture.program(command, SCRIPT).program("squads", "true").var("GEMINI_API_KEY", "dummy"))
    }

    fn with(self, name: &str, lines: &[impl ToString]) -> Self {
        let kinds = ["out", "err", "end"].map(|kind| format!("../plays/{}.{kind}", &name[..1]));
        kinds.iter().filter(|file| !self.0.path(file).exists()).for_each(|file| self.0.write(file, ""));
        self.0.write(&format!("../plays/{name}"), String::from_iter(lines.iter().map(|it| it.to_string() + "\n")));
        self
    }

    /// It does not end by itself on this start.
    fn holding(self, start: usize) -> Self {
        self.with(&format!("{start}.hold"), &[""])
    }

    /// Its second start is in the session `id`. If that is not "one", it takes a third start to get an answer.
    fn going_on_in(self, id: &str) -> Self {
        let plays = self.with("2.out", &[init(id)]).with("2.end", &answers("Done.", 0.01));
        plays.with("3.out", &[init("three")]).with("3.end", &answers("Done.", 0.01))
    }

    fn release(&self, start: usize) {
        fs::remove_file(self.0.path(format!("../plays/{start}.hold"))).unwrap();
    }

    fn read(&self, name: &str) -> String {
        self.0.read(&format!("../plays/{name}"))
    }

    fn starts(&self) -> usize {
        self.read("starts").len()
    }

    fn start(&self, options: RunOptions) -> RunHandle {
        self.0.open().start(RunTarget::new(AGENT, Some("Add them up.")), options).untyped()
    }

    fn run(&self) -> RunResult {
        self.start(RunOptions::default()).wait().unwrap()
    }

    /// Waits until the journal has `text`.
    fn await_journal(&self, text: &str) {
        let has_it = |file: &std::path::PathBuf| fs::read_to_string(file).is_ok_and(|it| it.contains(text));
        let runs = || fs::read_dir(self.0.path(".squads/state/runs")).into_iter().flatten().flatten();
        wait_until(|| runs().map(|run| run.path().join("journal.jsonl")).any(|file| has_it(&file)));
    }

    /// Calls a tool as the MCP server of this start would.
    fn call(&self, start: usize, name: &str, arguments: Value) -> String {
        wait_until(|| self.0.path(format!("../plays/{start}.started")).exists());
        let config: Value = serde_json::from_str(&self.read(&format!("{start}.mcp"))).unwrap();
        let ticket = config["mcpServers"]["squads"]["args"][2].as_str().unwrap();
        let ticket: Value = serde_json::from_slice(&fs::read(ticket).unwrap()).unwrap();
        let (mut socket, mut answer) =
            (TcpStream::connect(ticket["address"].as_str().unwrap()).unwrap(), String::new());
        write!(socket, "{}", json!([ticket["token"], {"Call": {"name": name, "arguments": arguments}}])).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        answer
    }
}

fn wait_until(is_so: impl Fn() -> bool) {
    assert!((0..6000).any(|_| is_so() || {
        std::thread::sleep(Duration::from_millis(10));
        false
    }));
}

fn init(id: &str) -> Value {
    json!({"type": "system", "subtype": "init", "session_id": id})
}

fn works() -> Value {
    let usage = json!({"input_tokens": 1000});
    json!({"type": "assistant", "message": {"id": "m", "usage": usage, "content": [{"type": "tool_use", "name": "Read"}]}})
}

fn retries(status: Option<u16>, error: &str) -> Value {
    json!({"type": "system", "subtype": "api_retry", "retry_delay_ms": 0, "error_status": status, "error": error})
}

fn overloaded() -> Value {
    json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": 529, "result": "Overloaded"})
}

fn answers(text: &str, dollars: f64) -> [Value; 2] {
    let result = json!({
        "type": "result", "subtype": "success", "num_turns": 1, "result": text, "total_cost_usd": dollars,
        "usage": {"input_tokens": 1000},
    });
    [works(), result]
}

fn kind(result: &RunResult) -> Option<ErrorKind> {
    result.error.as_ref().map(|error| error.kind())
}

#[test]
fn a_retry_of_the_commands_own_is_a_notice() {
    let plays = Plays::new("claude", "").with("1.out", &[init("one"), retries(Some(529), "overloaded")]);
    let plays = plays.with("1.end", &answers("Done.", 0.01));
    let result = plays.run();
    assert_eq!((result.status, plays.starts()), (RunStatus::Done, 1));
    assert!(result.notices.contains(&"claude-cli: overloaded (HTTP 529); it tries again".into()), "{result:?}");
}

#[test]
fn a_command_that_retries_what_cannot_pass_is_ended() {
    let codex = |why: &str| json!({"type": "error", "message": format!("Reconnecting... 1/5 ({why})")}).to_string();
    let gemini = |why: &str| format!("Attempt 1 failed. Retrying with backoff... Error: {why}");
    let opencode = |why: &str| format!(r#"level=ERROR message="stream error" error.error="AI_APICallError: {why}""#);
    let cases = [
        ("claude", "1.out", retries(Some(401), "authentication_failed").to_string(), ErrorKind::Auth),
        ("claude", "1.out", retries(Some(429), "billing_error").to_string(), ErrorKind::Quota),
        ("claude", "1.out", retries(None, "unknown").to_string(), ErrorKind::Unavailable),
        ("codex", "1.out", codex("unexpected status 401 Unauthorized"), ErrorKind::Auth),
        ("codex", "1.out", codex("Connection failed: error sending request"), ErrorKind::Unavailable),
        ("gemini", "1.err", gemini("exception TypeError: fetch failed sending request"), ErrorKind::Unavailable),
        ("opencode", "1.err", opencode("You exceeded your current quota, please check your plan."), ErrorKind::Quota),
        ("opencode", "1.err", opencode("Cannot connect to API: ECONNREFUSED"), ErrorKind::Unavailable),
    ];
    for (command, stream, line, expected) in cases {
        let plays = Plays::new(command, "").with(stream, &[&line, &line]).holding(1);
        let result = plays.run();
        assert_eq!((kind(&result), plays.starts(), result.cost), (Some(expected), 1, Some(Money::ZERO)), "{line}");
    }
}

#[test]
fn one_rejection_is_let_pass_since_the_command_may_renew_its_login() {
    let rejected = retries(Some(401), "authentication_failed");
    let plays = Plays::new("claude", "").with("1.out", &[rejected.clone(), works(), rejected]);
    assert_eq!(plays.with("1.end", &answers("Done.", 0.01)).run().status, RunStatus::Done);
}

#[test]
fn the_commands_retries_and_the_steps_count_together() {
    let again = retries(Some(529), "overloaded");
    let plays = Plays::new("claude", "max_retries: 4").with("1.out", &[again.clone(), again.clone(), overloaded()]);
    let plays = plays.with("2.out", &[again.clone(), again]).holding(2);
    assert_eq!((kind(&plays.run()), plays.starts()), (Some(ErrorKind::Unavailable), 2));
}

#[test]
fn a_wait_of_an_hour_is_a_used_up_quota() {
    let mut again = retries(Some(429), "rate_limit");
    again["retry_delay_ms"] = json!(3_600_000);
    assert_eq!(kind(&Plays::new("claude", "").with("1.out", &[again]).holding(1).run()), Some(ErrorKind::Quota));
}

#[test]
fn the_time_out_ends_a_command_that_retries() {
    let plays = Plays::new("claude", "").with("1.out", &[retries(Some(529), "overloaded")]).holding(1);
    let result = plays.start(RunOptions { timeout_seconds: Some(0.5), ..RunOptions::default() }).wait().unwrap();
    assert!(result.error.unwrap().message().contains("gave no answer within"));
}

#[test]
fn a_session_hears_only_what_is_new_and_is_removed_when_its_step_ends() {
    let plays = Plays::new("claude", "check: {pattern: Sum}").with("1.out", &[init("one"), works(), overloaded()]);
    let plays = plays.with("2.out", &[init("one")]).with("2.end", &answers("Twelve.", 5.0));
    let plays = plays.with("3.out", &[init("one")]).with("3.end", &answers("Sum: 12", 9.0));
    plays.0.write("../plays/saved/projects/one.jsonl", "");
    let result = plays.run();
    assert_eq!((result.status, result.usage.total()), (RunStatus::Done, 3000));
    // The dollars that it states are those of the whole session.
    assert!(result.cost.unwrap() < Money::from_cents(5), "{result:?}");
    assert!(plays.read("1.prompt").contains("Add them up.") && !plays.read("1.args").contains("--resume"));
    assert!(plays.read("2.prompt").starts_with("You were interrupted."));
    let objection = plays.read("3.prompt");
    assert!(objection.contains("failed a check") && !objection.contains("Twelve") && !objection.contains("Add them"));
    assert!(["2.args", "3.args"].iter().all(|args| plays.read(args).contains("--resume one")));
    assert_eq!(plays.read("kept"), "one.jsonl\none.jsonl\n");
    assert_eq!(plays.0.sh("find . ../home -name one.jsonl"), "");
}

#[test]
fn a_session_in_which_the_model_never_answered_is_not_continued() {
    let plays = Plays::new("claude", "").with("1.out", &[init("one"), overloaded()]);
    let plays = plays.with("2.out", &[init("two")]).with("2.end", &answers("Done.", 0.01));
    assert_eq!(plays.run().status, RunStatus::Done);
    assert_eq!(plays.read("2.prompt"), plays.read("1.prompt"));
    assert!(!plays.read("2.args").contains("--resume"));
}

/// Cancels a run whose session is at work, and gives the run's id.
fn cancelled(plays: &Plays) -> String {
    let run = plays.start(RunOptions::default());
    plays.await_journal(r#""heard":{"#);
    run.cancel();
    run.wait().unwrap().id
}

#[test]
fn a_resumed_run_goes_on_in_its_session_unless_the_model_is_another() {
    for (model, goes_on) in [(None, true), (Some("opus".to_owned()), false)] {
        let plays = Plays::new("claude", "").with("1.out", &[init("one"), works()]).holding(1);
        let plays = plays.with("2.out", &[init("one")]).with("2.end", &answers("Done.", 0.01));
        let id = cancelled(&plays);
        // A new prompt would have this, and so would not be the one that the session has heard.
        plays.0.write(".agents/memory/team/ana/state.md", "A later note.");
        let result = plays.0.open().resume(&id, RunOptions { model, ..RunOptions::default() }).wait().unwrap();
        assert_eq!(result.status, RunStatus::Done);
        assert_eq!(plays.read("2.args").contains("--resume one"), goes_on);
        assert_eq!(plays.read("2.prompt").contains("Add them up."), !goes_on);
    }
}

#[test]
fn a_session_that_is_gone_is_started_afresh() {
    let gone = json!({"type": "result", "subtype": "error_during_execution", "errors": ["No conversation found"]});
    let plays = Plays::new("claude", "").with("1.out", &[init("one"), works(), overloaded()]).with("2.out", &[gone]);
    let plays = plays.with("3.out", &[init("two")]).with("3.end", &answers("Done.", 0.01));
    let result = plays.run();
    assert_eq!((result.status, plays.read("3.prompt")), (RunStatus::Done, plays.read("1.prompt")));
    assert!(result.notices.iter().any(|notice| notice.ends_with("so it starts a new one")), "{result:?}");
}

#[test]
fn a_command_that_opens_another_session_than_it_was_asked_to_hears_the_whole_task() {
    let plays = Plays::new("claude", "").with("1.out", &[init("one"), works(), overloaded()]).going_on_in("two");
    assert_eq!((plays.run().status, plays.read("3.prompt")), (RunStatus::Done, plays.read("1.prompt")));
}

#[test]
fn codex_is_booked_only_what_its_session_has_used_since() {
    let id = "0199a213-81c0-7800-8aa1-bbab2a035a53";
    let turn = |text: &str, tokens: u64| {
        [
            json!({"type": "thread.started", "thread_id": id}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}}),
            json!({"type": "turn.completed", "usage": {"input_tokens": tokens}}),
        ]
    };
    let plays = Plays::new("codex", "check: {pattern: Sum}").with("1.out", &turn("Twelve.", 1000));
    let plays = plays.with("2.out", &turn("Sum: 12", 2500));
    let saved = json!({"payload": {"info": {"total_token_usage": {"input_tokens": 1000}}}});
    plays.0.write(&format!("../plays/saved/sessions/2027/01/04/rollout-{id}.jsonl"), saved.to_string());
    assert_eq!(plays.run().usage.total(), 2500);
    assert!(plays.read("2.args").starts_with(&format!("exec resume {id} ")));
}

#[test]
fn a_request_that_breaks_off_is_booked_although_the_command_does_not_count_it() {
    let event = |kind: &str| json!({"type": "stream_event", "event": {"type": kind}});
    // The two requests that it counts take 1,000 tokens.
    let whole = [event("message_start"), event("message_stop")];
    for (before, tokens) in
        [(vec![], 1000), (vec![event("message_start")], 1500), (vec![event("message_start"), overloaded()], 1500)]
    {
        let plays = Plays::new("claude", "").with("1.out", &[vec![init("one")], before, whole.to_vec()].concat());
        assert_eq!(plays.with("1.end", &answers("Done.", 0.001)).run().usage.total(), tokens);
    }
}

#[test]
fn a_login_is_lent_and_a_renewed_one_reaches_the_users_own_file() {
    let renewals = ["echo '{\"new\": 1}' > $login", "echo '{\"new\": 1}' > $login.tmp; mv $login.tmp $login"];
    for renew in renewals {
        let script = format!(
            "PATH=/usr/bin:/bin; login=$CLAUDE_CONFIG_DIR/.credentials.json; cat $login ~/.claude/projects/* > seen; {renew}"
        );
        let plays = Plays(Plays::new("claude", "").0.program("claude", &script));
        plays.0.write("../home/.claude/.credentials.json", "{}");
        plays.0.write("../home/.claude/projects/mine", "My own session.");
        plays.run();
        assert_eq!([plays.0.read("seen"), plays.0.read("../home/.claude/.credentials.json")], ["{}", "{\"new\": 1}\n"]);
    }
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    item: String,
}

/// Notes each order that it places.
#[derive(Clone)]
struct Shop(Access, Arc<Mutex<Vec<String>>>);

impl Tool for Shop {
    type Args = Order;
    type Output = String;

    fn name(&self) -> &str {
        "order"
    }

    fn access(&self) -> Access {
        self.0
    }

    async fn call(&self, Order { item }: Order, _: &ToolContext) -> Result<String, ToolError> {
        let mut orders = self.1.lock().unwrap();
        orders.push(item);
        Ok(format!("Order {}", orders.len()))
    }
}

impl Shop {
    fn options(&self) -> RunOptions {
        RunOptions { tools: Tools::new().with(self.clone()), ..RunOptions::default() }
    }
}

#[test]
fn a_tool_that_writes_runs_once_when_a_session_starts_again_or_goes_on() {
    for (is_resumed, second) in [(false, "one"), (false, "two"), (true, "one"), (true, "two")] {
        let (start, session) = if second == "one" { (2, "one") } else { (3, "three") };
        let plays = Plays::new("claude", "").with("1.out", &[init("one"), works()]).with("1.end", &[overloaded()]);
        let plays = plays.going_on_in(second).holding(1).holding(start);
        let (shop, order) =
            (Shop(Access::Writes, Arc::default()), |start, item| plays.call(start, "order", json!({"item": item})));
        let mut run = plays.start(shop.options());
        assert!(order(1, "tea").contains("Order 1"));
        plays.await_journal(r#""heard":{"#);
        if is_resumed {
            run.cancel();
            run = plays.0.open().resume(&run.wait().unwrap().id, shop.options());
        } else {
            plays.release(1);
        }
        plays.await_journal(&format!(r#""id":"{session}""#));
        let repeated = order(start, "tea");
        assert!(repeated.contains("Order 1"), "{repeated}");
        assert_eq!(repeated.contains("It was not made again"), second == "one");
        assert!(order(start, "milk").contains("Order 2") && order(start, "tea").contains("Order 3"));
        plays.release(start);
        assert_eq!(run.wait().unwrap().status, RunStatus::Done);
        assert_eq!(*shop.1.lock().unwrap(), ["tea", "milk", "tea"]);
    }
}

#[test]
fn a_command_gets_the_tools_of_an_mcp_server_and_each_write_is_made_once() {
    let plays = Plays::new("claude", "mcp_servers: [shop]").with("1.out", &[init("one"), works()]);
    let plays = plays.with("1.end", &[overloaded()]).going_on_in("one").holding(1).holding(2);
    plays.0.write("server.py", include_str!("../../../../../dev/testkit/mcp_server.py"));
    plays.0.write(".mcp.json", r#"{"mcpServers": {"shop": {"command": "/usr/bin/python3", "args": ["server.py"]}}}"#);
    let (run, save) =
        (plays.start(RunOptions::default()), |start| plays.call(start, "mcp__shop__save", json!({"text": "mixed"})));
    let first = save(1);
    assert!(first.contains("Saved.") && first.contains("You cannot be shown these files"), "{first}");
    plays.await_journal(r#""heard":{"#);
    plays.release(1);
    assert!(save(2).contains("Saved."));
    plays.release(2);
    assert_eq!(run.wait().unwrap().status, RunStatus::Done);
    assert_eq!(plays.0.read("calls.log"), "save mixed\n");
}

#[test]
fn a_queued_call_lasts_as_long_as_the_session_that_queued_it() {
    for (second, waiting) in [("one", 1), ("two", 0)] {
        let plays = Plays::new("claude", "").with("1.out", &[init("one"), works()]).holding(1);
        let plays = plays.going_on_in(second);
        let shop = Shop(Access::NeedsApproval, Arc::default());
        let run = plays.start(shop.options());
        plays.await_journal(r#""heard":{"#);
        assert!(plays.call(1, "order", json!({"item": "tea"})).contains("Queued"));
        run.cancel();
        plays.0.open().resume(&run.wait().unwrap().id, shop.options()).wait().unwrap();
        assert_eq!(plays.0.open().call(Approvals::default()).unwrap().approvals.len(), waiting);
    }
}
