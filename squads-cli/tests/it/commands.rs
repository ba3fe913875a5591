//! What holds for every command: `-C`, `--json`, exit codes, help, the reference page, and a terminal left alone.

use serde_json::{Value, json};
use squads_testkit::{Answer, ModelServer};

use crate::support::Sandbox;

/// An escape sequence, its one-character form, a bell and a turn of direction.
const STEERING: &str = "tea\u{1b}[2J\u{9b}2J\u{7}\u{202e}time";

/// An exit code and a command, in an order in which they work. `TEXT` is [`STEERING`], and `RUN` and `MAIL` are the newest.
const CALLS: &str = "0 init
    0 init --template blog
    0 add sales --mission TEXT --goal TEXT
    0 import persona.md --into sales
    0 pause sales --reason TEXT
    0 list
    0 status sales
    0 resume sales
    0 plan
    0 doctor
    0 goal set research TEXT
    0 goal progress research 1 TEXT
    0 goal list
    0 goal complete research 1
    0 kpi record research TEXT 3 --note TEXT
    0 kpi show
    0 kpi trend research TEXT
    0 feedback add research 4 TEXT
    0 feedback show research
    0 feedback stats
    0 learn TEXT --squad research
    0 learnings show research
    0 learnings search tea
    0 memory write research TEXT
    0 memory fact research TEXT
    0 context research/lead --why tea
    0 memory retire research tea
    0 memory read research
    0 memory query tea
    0 memory list
    0 memory archive
    0 memory erase customer-42
    0 memory sync
    0 mail send --to research --subject TEXT TEXT
    0 mail check
    0 mail list
    0 mail read MAIL
    0 task add TEXT
    0 task claim 1
    0 task block 1 TEXT
    0 task list
    0 task release 1
    0 task done 1 TEXT
    0 wiki add persona.md
    0 wiki search tea
    0 wiki lint
    0 wiki update --rehearse
    2 wiki explain TEXT
    2 wiki eval
    0 run research/analyst --task TEXT
    0 context research/analyst --diff
    0 runs
    0 runs RUN
    0 runs RUN --transcript
    0 diff RUN
    0 undo RUN
    2 undo RUN TEXT
    0 results
    0 stop RUN
    0 sessions
    3 run research/analyst --budget 0
    4 run product/planner
    0 inbox
    2 inbox dismiss TEXT
    0 approvals
    2 approve TEXT
    2 deny TEXT
    0 autopilot --once --rehearse
    0 watch --once --rehearse
    0 pipeline list
    0 pipeline run blog_production --rehearse
    0 intake TEXT --rehearse
    0 prototype TEXT --rehearse
    1 loop research/analyst --goal TEXT --verify false --attempts 1
    0 issues research --label TEXT --verify TEXT --rehearse
    0 chat research/analyst
    0 map research/analyst persona.md --rehearse
    0 prune --older-than 30d
    0 stats
    0 budget
    0 dash
    0 board --export board.html
    0 completions bash
    1 mcp
    2 worker
    2 TEXT
    2 goal
    2 context --diff
    2 run --no-such-flag
    2 run --max-turns TEXT research
    2 login";

/// Each command that `--help` lists, with its own help. A group stands for its members.
fn commands(sandbox: &Sandbox, group: &[&str]) -> Vec<(String, String)> {
    let help = sandbox.ok(&[group, &["-h"]].concat());
    let Some((_, list)) = help.split_once("\nCommands:\n") else { return vec![(group.join(" "), help)] };
    let names = list.lines().map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.flat_map(|name| commands(sandbox, &[group, &[name]].concat())).collect()
}

/// Makes each call from another folder, and gives `check` its line, its exit code and what it printed.
fn play(flags: &[&str], check: impl Fn(&str, i32, &str)) {
    let server = ModelServer::answering(|request| match request.mentions("PUSH-IT") {
        true => Answer::call("shell", json!({ "command": ["git", "push", STEERING] })),
        false => Answer::text(STEERING),
    });
    let sandbox = Sandbox::new().var("ANTHROPIC_BASE_URL", &server.url()).var("ANTHROPIC_API_KEY", "dummy");
    sandbox.write("team/persona.md", format!("---\nname: helper\n---\n{STEERING}"));
    let newest = |list: &[&str], key: &str| {
        sandbox.json(&[&["-C", "team"], list].concat())[key][0]["id"].as_str().unwrap().to_owned()
    };
    let mut wrong = Vec::new();
    for (code, line) in CALLS.lines().filter_map(|line| line.trim().split_once(' ')) {
        if code == "4" {
            sandbox.write("team/.agents/squads/product/planner.md", "PUSH-IT");
        }
        let words = line.split(' ').map(|word| match word {
            "TEXT" => STEERING.to_owned(),
            "RUN" => newest(&["runs"], "runs"),
            "MAIL" => newest(&["mail", "list"], "messages"),
            word => word.to_owned(),
        });
        let words: Vec<String> = words.collect();
        let ran = sandbox.run(&[&Vec::from_iter(words.iter().map(String::as_str)), flags, &["-C", "team"]].concat());
        let steers = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        if ran.code.to_string() != code || ran.stdout.contains(steers) || ran.stderr.contains(steers) {
            wrong.push(format!("{line}: {ran:?}"));
        }
        check(line, ran.code, &ran.stdout);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1, "something was written outside -C");
}

#[test]
fn every_command_works_from_elsewhere_with_its_exit_code_and_no_control_character() {
    play(&[], |line, code, output| assert!(code != 2 || output.is_empty(), "{line}: {output}"));
}

#[test]
fn with_json_every_command_prints_one_object_and_a_mistake_has_a_hint() {
    play(&["--json"], |line, code, output| {
        let result: Value = serde_json::from_str(output).unwrap_or_else(|_| panic!("{line}: {output}"));
        assert!(result.is_object() && (code == 0) == result["error"].is_null(), "{line}: {output}");
        assert!(code != 2 || result["error"]["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{line}: {output}");
        assert!(line != "task add TEXT" || result["title"].as_str().unwrap().contains("\u{9b}2J"), "{output}");
    });
}

#[test]
fn every_command_is_tried_here_is_on_the_reference_page_and_explains_its_arguments() {
    let (page, commands) = (include_str!("../../../docs/commands.md"), commands(&Sandbox::new(), &[]));
    assert!(commands.len() > 60);
    for (command, help) in commands {
        let is_called = |line: &str| format!("{} ", &line.trim()[2..]).starts_with(&format!("{command} "));
        assert!(CALLS.lines().any(is_called), "`{command}` is not among the calls");
        let is_listed = ['`', ' '].iter().any(|end| page.contains(&format!("`{command}{end}")));
        assert!(is_listed, "docs/commands.md lacks `{command}`");
        for argument in help.lines().map(str::trim).filter(|line| line.starts_with(['<', '['])) {
            assert!(
                argument.split_once("  ").is_some_and(|(_, text)| !text.trim().starts_with('[')),
                "{command}: {argument}"
            );
        }
    }
}
