//! Bombs, and files that are too large or too deep, are refused by name within a cap on memory and processor time.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::support::Sandbox;

/// In kilobytes of address space, and seconds.
const CAPS: &str = "ulimit -v 1000000 && ulimit -t 20";
const CONTEXT: &[&str] = &["context", "mail/sorter"];
const LOGS: [(&str, &[&str]); 2] =
    [(".squads/state/runs/1/journal.jsonl", &["runs"]), (".squads/state/ledger/2027-01-02.jsonl", &["stats"])];

/// Each file that holds YAML, what stands around the YAML, and a command that reads it.
const YAML: [(&str, &str, &[&str]); 8] = [
    (".agents/squads/mail/sorter.md", "---\nrole: worker\n@---\n", CONTEXT),
    (".agents/squads/mail/SQUAD.md", "---\nlead: sorter\n@---\n", CONTEXT),
    (".agents/squads/mail/SQUAD.md", "## Routines\n```yaml\n@```\n", CONTEXT),
    (".agents/squads/mail/agency.md", "hooks:\n  @", &["pipeline", "list"]),
    (".agents/config/provider.yaml", "@", CONTEXT),
    (".agents/governance/cases.yml", "@", &["wiki", "eval", "--rehearse"]),
    (".squads/config.yml", "@", CONTEXT),
    ("config.yaml", "@", CONTEXT),
];

/// Each file that holds JSON, and a command that reads it.
const JSON: [(&str, &[&str]); 9] = [
    (".agents/mail/mail/sorter/read/1.json", &["mail", "list"]),
    (".agents/memory/mail/kpis.json", &["kpi", "show"]),
    (".agents/raw/record.json", &["wiki", "lint"]),
    (".agents/squads/mail/answer.json", CONTEXT),
    (".agents/tasks/open/1.json", &["task", "list"]),
    (".squads/state/approvals/0123456789.json", &["approvals"]),
    (".squads/state/autopilot/cycles.json", &["autopilot", "--once"]),
    ("shared/notifications.json", &["doctor"]),
    ("shared/status.json", &["doctor"]),
];

fn workspace(path: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/squads/mail/SQUAD.md", "# Mail\n");
    sandbox.write(".agents/squads/mail/sorter.md", "Sort.\n");
    match path.rsplit('/').next().unwrap() {
        "config.yaml" => sandbox.write("agency.md", "Write.\n"),
        "answer.json" => sandbox.write(".agents/squads/mail/sorter.md", "---\ncheck: { schema: answer.json }\n---\n"),
        "notifications.json" | "status.json" => sandbox.write("manager/CLAUDE.md", "Manage.\n"),
        _ => {}
    }
    sandbox
}

/// All that a command prints, if it neither crashes nor meets a cap.
fn capped(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let mut shell = sandbox.program("sh");
    shell.args(["-c", &format!("{CAPS} && exec \"$@\""), "sh", env!("CARGO_BIN_EXE_squads")]).args(arguments);
    let output = shell.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(matches!(output.status.code(), Some(0..=2)), "{arguments:?}: {}: {said:.500}", output.status);
    said
}

/// The file is named from the workspace's root, with one of the `reasons`.
fn assert_refused(sandbox: &Sandbox, path: &str, arguments: &[&str], reasons: &[&str]) {
    let said = capped(sandbox, arguments);
    assert!(said.contains(path) && reasons.iter().any(|reason| said.contains(reason)), "{path}: {said:.500}");
    assert!(!said.contains(&format!("/{path}")), "{said:.500}");
}

/// Each level holds the one below it ten times.
fn laughs(name: &str, levels: usize, leaf: &str) -> String {
    let level = |n: usize| format!("&{name}_{n} [{}]", vec![format!("*{name}_{}", n - 1); 10].join(", "));
    format!("{name}: [&{name}_0 {leaf}, {}]\n", (1..=levels).map(level).collect::<Vec<_>>().join(", "))
}

#[test]
fn yaml_that_would_swell_or_nest_without_end_is_refused() {
    let merges: String =
        (1..40).map(|n| format!("m{n}: &m{n} {{ a: {{ <<: *m{0} }}, b: {{ <<: *m{0} }} }}\n", n - 1)).collect();
    let bombs = [
        laughs("a", 12, "lol"),
        laughs("a", 4, &"x".repeat(100_000)),
        format!("m0: &m0 {{ a: 1 }}\n{merges}"),
        format!("a: {}\n", "[".repeat(100_000)),
        format!("a:\n{}x\n", "- ".repeat(50_000)),
        format!("a: [{}]\n", "0,".repeat(50_000)),
        format!("a: b\n{}c: d\n", "\n".repeat(1_500_000)),
        // The broken line has it read key by key, and each key alone is within the limits.
        format!(
            "description: a: b\n{}",
            (0..400).map(|n| laughs(&format!("k{n}"), 3, "{ a: [b] }")).collect::<String>()
        ),
    ];
    for (path, frame, arguments) in YAML {
        for bomb in &bombs {
            let sandbox = workspace(path);
            let indent = if frame.ends_with("  @") { "\n  " } else { "\n" };
            sandbox.write(path, frame.replace('@', &bomb.replace('\n', indent)));
            assert_refused(
                &sandbox,
                path,
                arguments,
                &["too large or too deeply nested", "not valid YAML", "128 KB", "4 MB"],
            );
        }
    }
}

#[test]
fn json_that_is_too_deep_or_too_crowded_is_refused() {
    let (deep, crowded) = ("[".repeat(900_000), format!("[{}0]", r#"{"":{"":[0]}},"#.repeat(300_000)));
    for (path, arguments) in JSON {
        for (text, reasons) in
            [(&deep, &["recursion limit", "expected"][..]), (&crowded, &["more than 1000000 values"])]
        {
            let sandbox = workspace(path);
            sandbox.write(path, text);
            assert_refused(&sandbox, path, arguments, reasons);
        }
    }
}

#[test]
fn a_log_with_a_line_that_is_too_deep_or_too_crowded_is_refused() {
    for (path, arguments) in LOGS {
        for line in ["[".repeat(900_000), format!("[{}0]", "0,".repeat(1_100_000))] {
            let sandbox = workspace(path);
            sandbox.write(path, line + "\n");
            assert_refused(&sandbox, path, arguments, &["is damaged"]);
        }
    }
}

#[test]
fn a_file_of_gigabytes_is_refused_unread() {
    let others: [(&str, &[&str]); 6] = [
        (".env", CONTEXT),
        (".agents/memory/mail/goals.md", &["goal", "list"]),
        (".agents/memory/mail/notes.md", &["memory", "query", "x"]),
        (".agents/observability/executions.jsonl", &["stats"]),
        (".agents/wiki/page.md", &["wiki", "search", "x"]),
        ("task.md", &["loop", "mail/sorter", "--context", "task.md", "--rehearse"]),
    ];
    // A rehearsal would first copy the file.
    let yaml =
        YAML.iter().filter(|(path, ..)| !path.ends_with("cases.yml")).map(|(path, _, arguments)| (*path, *arguments));
    for (path, arguments) in yaml.chain(JSON).chain(LOGS).chain(others) {
        let sandbox = workspace(path);
        sandbox.write(path, "text");
        File::options().write(true).open(sandbox.path(path)).unwrap().set_len(3 << 30).unwrap();
        assert_refused(&sandbox, path, arguments, &["is larger than", "ledger is damaged"]);
    }
}

#[test]
fn markdown_of_endless_lines_is_refused_and_deep_markdown_is_read() {
    let path = ".agents/memory/mail/notes.md";
    let sandbox = workspace(path);
    sandbox.write(path, "\n".repeat(5_000_000));
    assert_refused(&sandbox, path, &["memory", "query", "x"], &["more than 4000000 lines"]);
    for path in [path, ".agents/squads/mail/sorter.md", ".agents/wiki/page.md"] {
        sandbox.write(path, ["> ", "- ", "[", "*a "].map(|mark| mark.repeat(20_000) + "x\n\n").concat());
    }
    assert!(capped(&sandbox, &["list"]).contains("sorter"));
    assert!(capped(&sandbox, &["memory", "query", "x"]).contains("notes.md"));
    assert!(capped(&sandbox, &["wiki", "lint"]).contains("page.md"));
}

#[test]
fn folders_that_nest_or_link_without_end_stop_no_command_for_long() {
    let rehearse = ["run", "mail/sorter", "--rehearse"];
    let sandbox = workspace("");
    for name in ["a", "b", "c", "d"] {
        symlink("..", sandbox.path(".agents/squads").join(name)).unwrap();
    }
    assert!(capped(&sandbox, &rehearse).contains("would answer"));

    for level in 0..10 {
        fs::create_dir(sandbox.path(format!(".agents/{level}"))).unwrap();
        (0..10)
            .for_each(|n| symlink(format!("../{}", level + 1), sandbox.path(format!(".agents/{level}/{n}"))).unwrap());
    }
    assert_refused(&sandbox, ".agents/", &rehearse, &["more than 1000 links"]);

    let sandbox = workspace("");
    for folder in ["wiki", "memory"] {
        sandbox.write(&format!(".agents/{folder}/{}page.md", "a/".repeat(500)), "Deep.");
    }
    assert_refused(&sandbox, ".agents/wiki/a", &["wiki", "lint"], &["nest more than"]);
    assert_refused(&sandbox, ".agents/memory/a", &rehearse, &["nest more than"]);
}
