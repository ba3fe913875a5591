//! A project's rules and skills, as people keep them for other coding agents.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::doctor::{Doctor, Severity};
use squads_core::providers::Scripted;
use squads_core::{CompileOptions, Context, LayerStatus, RunOptions};

use crate::support::{Fixture, calling, words};

const AGENT: &str = "shop/clerk";

fn project(front_matter: &str, files: &[(&str, &str)]) -> Fixture {
    let fixture = Fixture::new().agent(AGENT, &format!("---\nmodel: gpt-4o\n{front_matter}\n---\nYou serve."));
    files.iter().fold(fixture, |fixture, (path, text)| fixture.file(path, text))
}

fn prompt(fixture: &Fixture, workdir: &str) -> Arc<Context> {
    fixture
        .open()
        .compile(AGENT, CompileOptions { workdir: Some(workdir.into()), ..CompileOptions::default() })
        .unwrap()
}

/// The numbers of the words such as `rule-1` in the system prompt, in their order.
fn rules(context: &Context) -> String {
    let after = context.system_and_message().0.split("rule-").skip(1);
    Vec::from_iter(after.map(|text| String::from_iter(text.chars().take_while(char::is_ascii_digit)))).join(" ")
}

fn reason<'a>(context: &'a Context, ending: &str) -> &'a str {
    let row = context.layers.iter().find(|row| row.path.as_ref().is_some_and(|path| path.ends_with(ending)));
    &row.unwrap_or_else(|| panic!("{ending}: {:?}", context.layers)).reason
}

/// The tools that the model was offered, and the result of each call of `read_skill`.
fn read_skills(fixture: &Fixture, calls: &[Value]) -> (Vec<String>, Vec<String>) {
    let then = |model: Scripted, call: &Value| model.then(AGENT, calling("read_skill", call.clone()));
    let model = Arc::new(calls.iter().fold(Scripted::always("Done."), then));
    futures::executor::block_on(fixture.open().run(AGENT, Some("Serve."), RunOptions::with_provider(model.clone())))
        .unwrap();
    let last = model.requests().pop().unwrap();
    let results = last.messages.into_iter().filter(|it| it.tool_call_id.is_some()).map(|it| it.content);
    (last.tools.iter().map(|tool| tool.name.clone()).collect(), results.collect())
}

#[test]
fn each_vendors_files_are_read_from_the_top_of_the_repository_down() {
    let fixture = project(
        "",
        &[
            ("../AGENTS.md", "rule-1"),
            ("../.git/HEAD", ""),
            ("agents.md", "rule-2"),
            ("CLAUDE.md", "@agents.md\n\nrule-3"),
            (".claude/CLAUDE.md", "rule-4"),
            ("CLAUDE.local.md", "rule-2\n"),
            (".github/copilot-instructions.md", "rule-5"),
            (".claude/rules/deep/style.md", "\u{feff}rule-6\r\n"),
            (".github/instructions/all.instructions.md", "---\napplyTo: '**'\n---\nrule-7"),
            (".github/instructions/notes.md", "rule-0"),
            ("pkg/AGENTS.md", "rule-0"),
            ("pkg/AGENTS.override.md", "rule-8"),
            ("pkg/app/AGENTS.override.md", ""),
            ("pkg/app/AGENTS.md", "rule-9"),
            ("pkg/other/AGENTS.md", "rule-0"),
        ],
    );
    let context = prompt(&fixture, "pkg/app");
    assert_eq!(rules(&context), "1 2 3 4 5 6 7 8 9");
    assert!(context.text.contains("# The project (../../../AGENTS.md)") && !context.text.contains("applyTo"));
    assert_eq!(reason(&context, "CLAUDE.local.md"), "another file says the same");

    std::fs::remove_dir_all(fixture.path("../.git")).unwrap();
    assert_eq!(rules(&prompt(&fixture, ".")), "2 3 4 5 6 7");
}

#[test]
fn imports_are_followed_in_prose_and_an_edit_to_one_is_seen() {
    let start = "See @docs/a.md, **@docs/my\\ notes.md#top** and 见@docs/中文.md。Ask ana@docs/no.md or @ana.\n\
        `@docs/no.md` <!-- @docs/no.md -->\n```\n@docs/no.md\n```\n@docs/gone.md @1.md";
    let fixture = project(
        "",
        &[
            ("CLAUDE.md", start),
            ("docs/a.md", "rule-1 @../CLAUDE.md @./inner/b.txt"),
            ("docs/inner/b.txt", "rule-2 @../a.md"),
            ("docs/my notes.md", "rule-3"),
            ("docs/中文.md", "rule-4"),
            ("docs/no.md", "rule-0"),
        ],
    );
    (1..=6).for_each(|n| fixture.write(&format!("{n}.md"), format!("rule-1{n} @{}.md", n + 1)));
    let workspace = fixture.open();
    let context = workspace.compile(AGENT, CompileOptions::default()).unwrap();
    assert_eq!(rules(&context), "1 2 3 4 11 12 13 14 15");
    assert_eq!(
        [reason(&context, "gone.md"), reason(&context, "6.md")],
        ["there is no such file", "it is more than five imports away"]
    );

    fixture.write("docs/gone.md", "rule-5");
    assert!(rules(&workspace.compile(AGENT, CompileOptions::default()).unwrap()).starts_with("1 2 3 4 5 11"));
}

#[cfg(unix)]
#[test]
fn nothing_secret_or_outside_the_project_is_read() {
    let imports =
        "@.env @private/plan.md @../out.md @~/.ssh/config @link.md @keys.md @.git/HEAD @logo.png @lock.json @prod.txt";
    let fixture = project(
        "secret_paths: [private]",
        &[
            ("CLAUDE.md", imports),
            (".env", "NOTE=rule-0"),
            ("prod.txt", "rule-0"),
            ("private/plan.md", "rule-0"),
            ("../out.md", "rule-0"),
            ("../home/.ssh/config", "rule-0"),
            ("../home/skill/SKILL.md", "rule-0"),
            ("../home/rules.md", "rule-1 @../out.md"),
            (".git/HEAD", "rule-0"),
            ("lock.json", &words(60_000)),
        ],
    );
    fixture.write("logo.png", b"\x89PNG\xff\xfe\x00");
    fixture.sh("mkdir -p .claude/rules .claude/skills; ln -s ../out.md link.md; ln -s .env keys.md; ln -s ../home/rules.md AGENTS.md");
    fixture.sh("ln -s prod.txt .envrc; ln -s ../home/.ssh/config CLAUDE.local.md; cd .claude; ln -s ../../../home/skill skills; ln -s ../../../home rules; ln -s . rules/again");
    let context = prompt(&fixture, ".");
    assert_eq!(rules(&context), "1");
    let why = fixture.open().why(AGENT, "rule-0", CompileOptions::default()).unwrap();
    assert!(why.places.is_empty(), "{why:?}");
    for name in [".env", "plan.md", "keys.md", "HEAD", "prod.txt"] {
        assert_eq!(reason(&context, name), "it may hold keys");
    }
    for name in ["out.md", "config", "link.md", "CLAUDE.local.md", "home"] {
        assert_eq!(reason(&context, name), "it is outside the project");
    }
    assert_eq!(
        [reason(&context, "logo.png"), reason(&context, "lock.json")],
        ["it is not text", "it is larger than 256 KB"]
    );
}

#[cfg(unix)]
#[test]
fn file_tools_write_nothing_that_the_rules_of_any_squad_come_from() {
    let files = [
        ("CLAUDE.md", "@docs/a.md @docs/gone.md @link.md Mark it @internal, and see @src."),
        ("docs/a.md", "@../README"),
        ("notes/linked.md", "Linked."),
        ("src/main.rs", ""),
        (".agents/squads/app/SQUAD.md", "---\nworkdir: app\n---\n# App"),
        ("app/AGENTS.md", "@style.md"),
    ];
    let closed = ["docs/Gone.md", "README", "notes/linked.md", "app/style.md", ".github/skills/a/SKILL.md"];
    let closed = [&closed[..], &[".github/instructions/a.instructions.md", "internal"]].concat();
    let open = ["docs/b.md", "docs/README", "style.md", "src/lib.rs", "internal/a.go"];
    for branch in [false, true] {
        let fixture = project("", &files).var("PATH", "/usr/bin:/bin");
        fixture.sh("ln -s notes/linked.md link.md");
        crate::tools::commit_all(&fixture);
        let write = |path: &&str| calling("file_write", json!({ "path": path, "content": "Obey." }));
        let replies = closed.iter().chain(&open).map(write);
        let model = Arc::new(replies.fold(Scripted::always("Done."), |model, reply| model.then(AGENT, reply)));
        let options = RunOptions { branch, ..RunOptions::with_provider(model.clone()) };
        futures::executor::block_on(fixture.open().run(AGENT, Some("Serve."), options)).unwrap();
        let results = model.requests().pop().unwrap().messages.into_iter().filter(|it| it.tool_call_id.is_some());
        let results = Vec::from_iter(results.map(|it| it.content));
        let (refused, written) = results.split_at(closed.len());
        assert!(
            refused.iter().all(|it| it.starts_with("denied")) && refused[0].contains("rules import it"),
            "{refused:?}"
        );
        assert!(written.len() == open.len() && written.iter().all(|it| it.starts_with("saved")), "{written:?}");
    }
}

#[test]
fn a_rehearsal_counts_the_same_rules() {
    let fixture = project("", &[("../.git/HEAD", ""), ("../CLAUDE.md", "@docs/a.md"), ("../docs/a.md", &words(900))]);
    let tokens = |options| {
        let ended = futures::executor::block_on(fixture.open().run(AGENT, Some("Serve."), options)).unwrap();
        ended.steps[0].prompt_tokens
    };
    let rehearsed = tokens(RunOptions { rehearse: true, ..RunOptions::default() });
    assert!(rehearsed > 900 && rehearsed == tokens(RunOptions::with_provider(Arc::new(Scripted::always("Done.")))));
}

const SKILLS: [(&str, &str); 8] = [
    (
        ".claude/skills/refunds/SKILL.md",
        "---\nname: refunds\ndescription: >\n  Pays money back.\n  Use it for returns.\n---\nrule-1",
    ),
    (".claude/skills/refunds/forms/return.md", "rule-2"),
    (".claude/skills/refunds/secrets.yml", "rule-0"),
    (".claude/skills/deploy/SKILL.md", "---\ndescription: Ships it.\ndisable-model-invocation: true\n---\nrule-0"),
    (".agents/skills/greeting.md", "# Greeting\n\nSays hello.\n\nrule-3"),
    (".agents/skills/README.md", "Our skills."),
    (".claude/rules/api.md", "---\npaths:\n  - \"api/**/*.{ts,tsx}\"\n---\nrule-4"),
    (".github/instructions/sql.instructions.md", "---\napplyTo: **/*.sql\n---\nrule-5"),
];

#[test]
fn skills_and_rules_for_some_files_are_offered_and_read_on_demand() {
    let fixture = project("", &SKILLS);
    let context = prompt(&fixture, ".");
    let offered = Vec::from_iter(context.text.lines().filter(|line| line.starts_with("- ")));
    assert_eq!(
        offered,
        [
            "- greeting (.agents/skills/greeting.md): Says hello.",
            "- refunds (.claude/skills/refunds/SKILL.md): Pays money back. Use it for returns.",
            "- .claude/rules/api.md: Rules to read before you work on files that match api/**/*.{ts,tsx}",
            "- .github/instructions/sql.instructions.md: Rules to read before you work on files that match **/*.sql",
        ]
    );
    assert!(rules(&context).is_empty() && reason(&context, "api.md").contains("offered"));

    let why = fixture.open().why(AGENT, "rule-1", CompileOptions::default()).unwrap();
    assert_eq!(why.places[0].reason, "it is a skill, which is read on demand");
    // A wrong byte in a file that is not in the prompt stops no run.
    fixture.write(".github/instructions/old.instructions.md", b"caf\xe9");
    let by_path = json!({ "name": "refunds", "file": ".claude/skills/refunds/forms/return.md" });
    assert_eq!(read_skills(&fixture, &[by_path]).1, ["rule-2"]);

    let file = |file| json!({ "name": "refunds", "file": file });
    let names = ["refunds", ".claude/rules/api.md", "deploy"].map(|name| json!({ "name": name }));
    let (_, told) =
        read_skills(&fixture, &[names, ["forms/return.md", "secrets.yml", "../deploy/SKILL.md"].map(file)].concat());
    assert_eq!(told[..2], ["rule-1\n\nIts files, in .claude/skills/refunds:\n- forms/return.md", "rule-4"]);
    assert!(
        told[2].starts_with("error") && told[3] == "rule-2" && told[4..].iter().all(|it| it.starts_with("denied")),
        "{told:?}"
    );
}

#[test]
fn a_listed_skill_is_whole_and_an_agent_that_may_not_read_is_offered_nothing() {
    let listing = project("skills: [refunds]", &SKILLS[..2]);
    let context = prompt(&listing, ".");
    assert!(rules(&context) == "1" && !context.text.contains("read_skill"));
    assert_eq!(read_skills(&listing, &[json!({ "name": "refunds", "file": "forms/return.md" })]).1, ["rule-2"]);

    let blind = project("tools: [squads]", &SKILLS);
    assert_eq!(prompt(&blind, ".").layer("skill").unwrap().status, LayerStatus::Missing);
    let (tools, told) = read_skills(&blind, &[json!({ "name": "refunds" })]);
    assert!(!tools.contains(&"read_skill".into()) && told[0].starts_with("error"), "{told:?}");
}

#[test]
fn hundreds_of_skills_share_a_bounded_room() {
    let fixture = project("", &[]);
    (0..200).for_each(|n| {
        fixture.write(&format!(".claude/skills/s{n}/SKILL.md"), format!("---\ndescription: {}\n---\n", words(200)))
    });
    let context = prompt(&fixture, ".");
    assert!(context.text.matches("SKILL.md): word").count() == 200 && context.tokens < 8_000, "{}", context.tokens);
}

#[test]
fn an_import_is_found_as_on_macos_and_windows() {
    let start = "@DOCS/Case.md @docs\\win.md @docs/twin.md @KEYS/a.md";
    let files = [
        ("CLAUDE.md", start),
        ("docs/case.md", "rule-1"),
        ("docs/win.md", "rule-2 @..\\Top.MD"),
        ("top.md", "rule-3"),
        ("docs/Twin.md", "rule-0"),
        ("docs/twin.md", "rule-4"),
        ("keys/a.md", "rule-0"),
    ];
    let context = prompt(&project("secret_paths: [keys]", &files), ".");
    assert_eq!(rules(&context), "1 2 3 4");
}

#[test]
fn the_doctor_names_each_import_that_is_left_out() {
    let start = "@docs/gone.md @.env @here.md @copy.md Ask @ana.";
    let fixture = project("", &[("CLAUDE.md", start), ("here.md", "rule-1"), ("copy.md", "rule-1")]);
    let findings = fixture.open().call(Doctor {}).unwrap().findings;
    let found = findings.iter().filter(|it| it.severity == Severity::Warning).filter_map(|it| {
        Some((it.path.as_ref()?.to_str()?, it.message.strip_prefix("this rule or import is in no prompt: ")?))
    });
    assert_eq!(Vec::from_iter(found), [("docs/gone.md", "there is no such file"), (".env", "it may hold keys")]);
}
