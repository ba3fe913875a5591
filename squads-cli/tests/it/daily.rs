//! The daily commands, called as existing hooks and agent files call them.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn existing_calls_keep_their_flags() {
    let sandbox = Sandbox::initialised();
    let calls = [
        ("add Care -d Helps -g Answer -m haiku -y", "care/SQUAD.md"),
        ("goal set care Faster -m minutes", "2. [ ] Faster (metrics: minutes)"),
        ("goal progress care 1 half", "(half)"),
        ("goal complete care 1", "[x] Answer"),
        ("goal list care -a", "[x] Answer"),
        ("kpi record care delta -2 -n dip", "-2"),
        ("kpi trend care delta", "dip"),
        ("kpi list", "delta"),
        ("feedback add care 4 Kind -l Smile", "care/feedback.md"),
        ("feedback show care -n 1", "Kind"),
        ("feedback stats", "4.0"),
        ("memory update care Queue -a night -t state", "care/night/state.md"),
        ("memory show care", "Queue"),
        ("memory search queue -s care -a night", "state.md:1"),
        ("memory list", "night/state.md"),
        ("memory sync --no-push", "not in a git repository"),
        ("sync -p --no-pull -v", "not in a git repository"),
        ("learn Listen -s care -c tip -t calls,tone --context Monday", "shared/learnings.md"),
        ("learnings show care", "Smile"),
        ("learnings search tone", "Listen"),
        ("pause care -r holiday -j", "\"command\": \"pause\""),
        ("plan", "care (paused)"),
        ("resume care -j", "\"command\": \"resume\""),
        ("pause care", "Paused"),
        ("cost", "$0.00 of $25.00"),
        ("budget care --json", "\"left\": 25"),
        ("usage", "No calls"),
        ("dash --json", "Faster"),
        ("completions bash", "learnings"),
    ];
    for (call, expected) in calls {
        let output = sandbox.ok(&call.split(' ').collect::<Vec<_>>());
        assert!(output.contains(expected), "{call}: {output}");
    }
    assert_eq!(sandbox.run(&["pause", "care"]).code, 1);
}

#[test]
fn a_command_that_is_not_here_says_what_to_use() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&["exec", "list"]);
    assert!(ran.code == 2 && ran.stderr.contains("`squads runs`"), "{ran:?}");
    assert!(sandbox.run(&["goal", "update"]).stderr.contains("squads goal"));
}

#[test]
fn adding_a_squad_overwrites_nothing() {
    let sandbox = Sandbox::initialised();
    let before = sandbox.read(".agents/squads/research/SQUAD.md");
    for name in ["Research", "../up", "_template"] {
        assert_eq!(sandbox.run(&["add", name]).code, 2, "{name}");
    }
    sandbox.ok(&["add", "research", "--force", "-d", "Ask: \"why\" # always"]);
    assert_eq!(sandbox.read(".agents/squads/research/SQUAD.md.1.bak"), before);
    assert_eq!(sandbox.json(&["status", "research"])["data"]["squad"]["mission"], "Ask: \"why\" # always");
}

#[test]
fn the_plan_has_phases_and_a_chart_and_names_the_file_of_a_cycle() {
    let sandbox = Sandbox::new();
    let squad =
        |id, needs| sandbox.write(&format!(".agents/squads/{id}/SQUAD.md"), format!("---\ndepends_on: {needs}\n---\n"));
    squad("all", "['*']");
    squad("end", "[]");
    squad("q&a", "[end]");
    assert_eq!(sandbox.json(&["plan"])["phases"], json!([["end"], ["q&a"], ["all"]]));
    let chart = sandbox.ok(&["plan", "--mermaid"]);
    assert!(chart.contains("s1[\"q#38;a\"]") && chart.ends_with("  s0 --> s1\n  s1 -.-> s2\n"), "{chart}");
    squad("end", "[q&a]");
    let ran = sandbox.run(&["plan"]);
    assert!(ran.code == 2 && ran.stderr.contains("end/SQUAD.md") && ran.stderr.contains("end → q&a → end"), "{ran:?}");
}

#[test]
fn stats_add_existing_executions_to_the_ledger() {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/squads/mail/SQUAD.md", "---\nname: Mail Room\n---\n");
    let row = |id, cost: f64| {
        let at = "2020-01-01T23:00:00-02:00";
        json!({ "id": id, "ts": at, "squad": "Mail Room", "agent": "a", "model": id, "input_tokens": 10, "cost_usd": cost })
    };
    let rows = format!("{}\n{}\n{{\"id\": \"torn\n{}\n", row("x", 9.0), row("x", 0.25), row("y", 0.0));
    sandbox.write(".agents/observability/executions.jsonl", rows);
    let call = json!({ "run": "r", "step": "s", "squad": "mail", "agent": "a", "provider": "p", "model": "m", "tier": "strong" });
    let reserved =
        json!({ "reserved": { "slot": 0, "at": "2020-01-03T00:00:00Z", "worst": { "priced": 0.75 }, "call": call } });
    sandbox.write(".squads/state/ledger/2020-01-03.jsonl", format!("{{\"version\":1}}\n{reserved}\n"));
    let stats = sandbox.json(&["stats", "mail"]);
    let expected = [
        ("/total/cost", json!(1.0)),
        ("/total/runs", json!(3)),
        ("/total/unpriced_calls", json!(1)),
        ("/total/unsettled_calls", json!(1)),
        ("/tiers/0/cost_share", json!(0.75)),
        ("/days/0/name", json!("2020-01-02")),
        ("/skipped_lines", json!(1)),
    ];
    for (pointer, value) in expected {
        assert_eq!(stats.pointer(pointer), Some(&value), "{pointer}");
    }
    assert!(sandbox.ok(&["stats"]).contains("$1.00 + unknown"));
    assert_eq!(sandbox.json(&["stats", "--days", "7"])["total"]["calls"], 0);
    assert_eq!(sandbox.run(&["stats", "mial"]).code, 2);
}
