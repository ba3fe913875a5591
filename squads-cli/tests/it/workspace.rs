//! `init`, `list` and `status`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/company");

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn init_writes_four_squads_that_list() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["init", "-y", "--quick", "--skip-infra", "-p", "gemini"]);
    let squads = &sandbox.json(&["list"])["squads"];
    assert_eq!(column(squads, "id"), json!(["company", "intelligence", "product", "research"]));
    assert_eq!(column(squads, "depends_on"), json!([["*"], [], ["intelligence", "research"], []]));
    assert_eq!(column(&squads[3]["agents"], "id"), json!(["lead", "analyst", "synthesizer"]));
    assert_eq!(column(&squads[3]["agents"], "role"), json!(["lead", "worker", "worker"]));
    assert_eq!(squads[3]["agents"][0].get("tools"), Some(&Value::Null));
    assert!(sandbox.read(".squads/config.yml").ends_with("provider: gemini\n"));
    assert!(sandbox.read(".env.example").contains("ANTHROPIC_API_KEY="));
}

#[test]
fn init_changes_nothing_that_is_there() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "target\r\n/.env");
    sandbox.write(".agents/BUSINESS_BRIEF.md", "Ours.");
    sandbox.write(".agents/SYSTEM.md", "Our rules.");
    sandbox.write(".agents/squads/research/SQUAD.md", "Our squad.");
    sandbox.ok(&["init", "--force"]);
    assert_eq!(sandbox.read(".gitignore"), "target\r\n/.env\r\n.squads/state/\r\n");
    assert_eq!(sandbox.read(".agents/BUSINESS_BRIEF.md"), "Ours.");
    for added in [".agents/config/SYSTEM.md", ".agents/squads/research/analyst.md", ".agents/memory/research"] {
        assert!(!sandbox.path(added).exists(), "{added}");
    }
    let again = sandbox.json(&["init"]);
    assert_eq!((&again["created"], &again["ignored"]), (&json!([]), &json!([])));
}

#[test]
fn list_reports_a_broken_file_and_shows_the_rest() {
    let sandbox = Sandbox::initialised();
    sandbox.write(".agents/squads/research/bad.md", "---\ntools: [Read\n---\n");
    let ran = sandbox.run(&["list"]);
    assert!(ran.stderr.contains(".agents/squads/research/bad.md:2: ") && ran.stderr.contains("hint:"), "{ran:?}");
    assert!(ran.stdout.contains("research/analyst") && !ran.stdout.contains("research/bad"), "{ran:?}");
    assert_eq!(sandbox.json(&["list"])["problems"][0]["line"], 2);
}

#[test]
fn status_answers_in_the_envelope_that_scripts_read() {
    let sandbox = Sandbox::new();
    let all = sandbox.json(&["-C", EXAMPLE, "status", "-a", "-v"]);
    assert_eq!((&all["ok"], &all["command"], &all["data"]["problems"]), (&json!(true), &json!("status"), &json!([])));
    assert_eq!(column(&all["data"]["squads"], "agentCount"), json!([2, 2, 3, 3]));
    let research = &sandbox.json(&["-C", EXAMPLE, "status", "research"])["data"]["squad"];
    assert_eq!((&research["name"], &research["memoryEntries"]), (&json!("research"), &json!(3)));
    assert!(sandbox.ok(&["-C", EXAMPLE, "status", "research"]).contains("1. [x] Find where trials stall"));

    let unknown = sandbox.run(&["-C", EXAMPLE, "status", "reserch", "--json"]);
    let envelope: Value = serde_json::from_str(&unknown.stdout).unwrap();
    assert_eq!((unknown.code, &envelope["ok"], &envelope["command"]), (2, &json!(false), &json!("status")));
    assert!(envelope["error"].as_str().unwrap().contains("did you mean `research`"));
}

#[test]
fn a_flag_of_the_other_tool_says_what_to_use_instead() {
    for (arguments, hint) in [
        (&["autopilot", "--once", "-b", "50"][..], "--daily-budget"),
        (&["run", "research", "--use-api"], "anthropic-api"),
        (&["log", "--since", "7d"], "results --days"),
        (&["kill", "--all"], "squads sessions"),
    ] {
        let ran = Sandbox::new().run(arguments);
        assert!(ran.code == 2 && ran.stderr.contains(hint), "{ran:?}");
    }
}
