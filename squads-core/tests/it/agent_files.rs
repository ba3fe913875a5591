//! Agent files: their keys, their roles and their tool limits.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use squads_core::model::{Agent, Money, Role};
use squads_core::{ErrorKind, Result};

use crate::support::Fixture;

fn read(file: impl AsRef<[u8]>) -> Result<Arc<Agent>> {
    Fixture::new().agent("s/a", "").file(".agents/squads/s/a.md", file).open().agent("s/a")
}

fn with_keys(keys: &str) -> Result<Arc<Agent>> {
    read(format!("---\n{keys}\n---\nBody.\n"))
}

fn tools(agent: Result<Arc<Agent>>) -> Option<String> {
    agent.unwrap().tools.as_ref().map(|tools| tools.join("|"))
}

#[test]
fn keys_are_typed_and_unknown_ones_are_kept() {
    let agent = with_keys(
        "Name: Sorter\nmodel: a | b\ncontext-from: [x, y]\nskills: one, two\ncooldown: 3 hours\ntimeout: 600\n\
         maxRetries: \"4\"\nbudget: { per_run: 0.75, daily: $7, currency: USD }\ncolor: no",
    )
    .unwrap();
    assert_eq!((&*agent.name, agent.model.as_deref(), &*agent.body), ("Sorter", Some("a"), "Body.\n"));
    assert_eq!([&agent.context_from, &agent.skills], [&["x", "y"], &["one", "two"]]);
    assert_eq!((agent.cooldown_seconds, agent.timeout_seconds, agent.max_retries), (Some(10_800), Some(600), Some(4)));
    assert_eq!([agent.budget.per_run, agent.budget.daily], [75, 700].map(|cents| Some(Money::from_cents(cents))));
    assert_eq!((&agent.extra["color"], &agent.extra["budget"]["currency"]), (&"no".into(), &"USD".into()));
    assert_eq!(with_keys("cooldown: 2d").unwrap().cooldown_seconds, Some(172_800));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "---\nrole: scanner\ntools: Read, Grep\n---\n\nWatch.\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{clean}"),
        format!("\n\n{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace("---\n", "---  \n"),
        clean.replace("role: scanner\ntools", "ROLE: Scanner\n\nTools"),
        clean.replace("role: scanner\ntools", "  role: scanner\n  tools"),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&file).unwrap(), read(clean).unwrap(), "{}", String::from_utf8_lossy(&file));
    }
    let titled = read(format!("# Agent: A\n\n{clean}")).unwrap();
    assert_eq!((titled.role, &*titled.body), (Role::Scanner, "# Agent: A\n\nWatch.\n"));
}

#[test]
fn rules_in_the_body_are_not_front_matter() {
    for text in [
        "# A\n\nText.\n\n---\nrole: lead\n---\n",
        "---\nBe brief.\n---\nAnd kind.\n",
        "# A\n\n---\n\n## Steps\n\nname: it\n\n---\n",
        "# A\n\n---\n\nNote: be brief.\n\nThen stop.\n",
    ] {
        let agent = read(text).unwrap();
        assert_eq!((agent.role, &*agent.body), (Role::Worker, text));
    }
}

#[test]
fn tool_limits_are_read_in_every_spelling() {
    for (keys, expected) in [
        ("tools: Read, Bash(git add:*, x), Grep", "Read|Bash(git add:*, x)|Grep"),
        ("tools: [Read, Bash(git add:*, x)]", "Read|Bash(git add:*, x)"),
        ("allowed-tools: Read Bash(git log:*)", "Read|Bash(git log:*)"),
        ("allowedTools:\n- Read\n- edit/editFiles", "Read|edit/editFiles"),
        ("TOOLS:\n\t- Read", "Read"),
        ("name: a\ntools:Read", "Read"),
        ("tools：Read，Grep", "Read|Grep"),
        ("tools: \"Read\", \"Grep\"", "Read|Grep"),
        ("tools: { read: true, bash: false }", "read"),
        ("tools: Read, Write\nallowed_tools: Read, Bash", "Read"),
        ("tools:\n\u{a0}\u{a0}-\u{a0}“Read”", "Read"),
        ("name: a: b\nhandoffs:\n- agent: x\n- tools: Bash\ntools: Read", "Read"),
        ("tools: *", "*"),
        ("tools: []", ""),
        ("tools:", ""),
        ("tools: \"\"", ""),
        ("tools: none", ""),
    ] {
        assert_eq!(tools(with_keys(keys)).as_deref(), Some(expected), "{keys}");
    }
    assert_eq!(tools(read("---\ntools: Read\n---\nText.\n\n---\ntools: Bash\n---\n")).unwrap(), "Read");
    assert_eq!(tools(with_keys("mcp-servers:\n  x:\n    tools: [a]")), None);
    assert_eq!(with_keys("disallowedTools: Write, Edit").unwrap().disallowed_tools, ["Write", "Edit"]);
}

#[test]
fn sections_stand_in_for_keys() {
    let text = "# A\n**Role:** critic\n## Model\nopus\n## Provider\n\n`gemini`\n## Tools\n\
                - [x] `Read` - files\n- [ ] `Bash` - programs\n  - `gh`\n- [x] Grep\n";
    let agent = read(text).unwrap();
    assert_eq!((agent.role, agent.model.as_deref()), (Role::Verifier, Some("opus")));
    assert_eq!(agent.provider.as_deref(), Some("gemini"));
    assert_eq!(tools(Ok(agent)).unwrap(), "Read|Grep");
    assert_eq!(tools(read("## Tools\n- Figma for mock-ups\n- Jira\n")), None);
    assert_eq!(tools(read("```\n## Tools\n- Bash\n```\n")), None);
    assert_eq!(tools(read("---\ntools: Read\n---\n## Tools\n- Bash\n")).unwrap(), "Read");
}

#[test]
fn loose_yaml_is_recovered_with_its_limits() {
    for description in [
        "Use when: tests fail",
        "Runs on\nover two lines",
        "\"An open quote",
        "Examples:\n\n<example>\nContext: a bug\nuser: \"Help\"\nassistant: \"Yes\"\nuser: \"Now\"\n</example>",
    ] {
        let agent = with_keys(&format!("description: {description}\ntools: Read\nname: \"x\"")).unwrap();
        assert_eq!((agent.description.as_deref(), &*agent.name), (Some(description), "x"));
        assert_eq!(tools(Ok(agent)).unwrap(), "Read");
    }
}

#[test]
fn what_could_widen_rights_is_refused_with_its_line() {
    for (file, line) in [
        ("---\nname: a\ntools: Read\n\nBody.\n", 1),
        ("# A\n\n---\ntools: Read\nBody.\n", 3),
        ("---\ntools: Read\ndescription: a: b\n\nBody.\n\n---\nMore.\n", 5),
        ("name: a\ntools: Read\n---\nBody.\n", 2),
        ("## A\n\n---\nTools: Read\n---\n", 4),
        ("---\nrole: [lead\n---\n", 2),
        ("--\ntools: Read\n--\nBody.\n", 2),
        ("A note.\n\n---\nTools: Read\n---\n", 4),
        ("---\nname: a\n---\n---\ntools: Read\n---\n", 5),
        ("---\ntools: Read\ntools: Bash\n---\n", 3),
        ("---\ntools: Read\nTools: Bash\n---\n", 3),
        ("---\ndescription: a\n  tools: Read\n---\n", 3),
        ("---\ndescription: a\ntools = Read\n---\n", 3),
        ("---\ntools: [Read, Grep\n---\n", 2),
        ("---\ntools: Bash(git add, Read\n---\n", 2),
        ("---\nname: a\ntool: Read\n---\n", 3),
        ("---\ndisallowedTools: *gone\n---\n", 2),
        ("---\nname: a\nbudget: { dayly: 1 }\n---\n", 3),
        ("---\nname: a\nbudget:\n  daily: lots\n---\n", 3),
    ] {
        let error = read(file).expect_err(file);
        assert_eq!((error.kind(), error.line()), (ErrorKind::File, Some(line)), "{file}\n{error}");
        assert!(error.path().unwrap().ends_with("s/a.md") && error.hint().is_some(), "{error}");
    }
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let levels = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let bomb = format!("name: x\na0: &a0 [x]\n{}", levels.collect::<String>());
    for keys in [bomb, format!("name: {}{}", "[".repeat(100), "]".repeat(100))] {
        assert!(with_keys(&keys).unwrap_err().message().contains("too large or too deeply nested"));
    }
    assert!(with_keys(&format!("name: {}", "[".repeat(20_000))).is_err());
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_damage_around_a_limit_lifts_it(
        edits in prop::collection::vec((0..5_usize, 0..9_usize, "(---|[-:\"'\\[\\]{}#*&|> \t\n中]){0,3}"), 1..4),
    ) {
        let mut lines = ["---", "name: a", "description: Sorts mail", "model: haiku", "---"].map(String::from);
        for (line, at, junk) in edits {
            let at = lines[line].floor_char_boundary(at);
            let end = lines[line].ceil_char_boundary(at + 1);
            lines[line].replace_range(at..end, &junk);
        }
        let file = format!("{}\ntools: Read\n{}\nBody.\n", lines[..3].join("\n"), lines[3..].join("\n"));
        if let Ok(agent) = read(&file) {
            prop_assert!(agent.tools.as_ref().is_some_and(|tools| tools.iter().all(|tool| tool != "*")), "{file}");
        }
    }
}

#[test]
fn a_stated_role_beats_a_guess_and_guesses_go_by_whole_words() {
    use Role::{Evaluator, Lead, Scanner, Verifier, Worker};
    let roster = "## Agents\n| Agent | Role |\n|-|-|\n| judge | critic |\n| boss | Orchestrate the work |\n";
    for (stem, keys, squad, role) in [
        ("a", "role: Critic", "", Verifier),
        ("a", "role: coo", "", Evaluator),
        ("a", "role: lead (strategy)", "", Lead),
        ("market-scanner", "role: wizard", "", Worker),
        ("lead", "role: doer", "", Worker),
        ("lead", "role: Keeps things moving", "", Lead),
        ("research-lead", "", "", Lead),
        ("company-lead", "", "", Evaluator),
        ("lead-generation-writer", "role: Lead generation copy", "", Worker),
        ("thought-leader", "", "", Worker),
        ("market-scanner", "", "", Scanner),
        ("a", "role: Monitor the news daily", "", Scanner),
        ("code-reviewer", "", "", Verifier),
        ("code-reviewer", "tools: Read, Grep", "", Verifier),
        ("code-reviewer", "tools: Read, Write", "", Worker),
        ("a", "role: verifier\ntools: Write", "", Verifier),
        ("judge", "", roster, Verifier),
        ("judge", "role: evaluator", roster, Evaluator),
        ("boss", "", roster, Lead),
        ("boss", "", &format!("{roster}| lead | |\n"), Worker),
        ("a", "", "---\nlead: a\n---\n", Lead),
        ("tech-lead", "", "---\nlead: a\n---\n", Worker),
    ] {
        let address = format!("s/{stem}");
        let fixture = Fixture::new().file(".agents/squads/s/SQUAD.md", squad);
        let agent = fixture.agent(&address, &format!("---\nname: x\n{keys}\n---\n"));
        assert_eq!(agent.open().agent(&address).unwrap().role, role, "{stem} with `{keys}`");
    }
}
