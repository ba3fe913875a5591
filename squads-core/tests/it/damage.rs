//! Files that are not what they should be are refused by name. None lifts a limit or hangs.

use squads_core::ops::memory::MemoryArchive;
use squads_core::{CompileOptions, Error};

use crate::support::Fixture;

const CONFIG: &str = ".squads/config.yml";
const SQUAD: &str = ".agents/squads/mail/SQUAD.md";
const AGENT: &str = ".agents/squads/mail/sorter.md";
const STATE: &str = ".agents/memory/mail/sorter/state.md";

fn mail() -> Fixture {
    Fixture::new().agent("mail/sorter", "Sort.")
}

fn refusal(fixture: &Fixture) -> Option<Error> {
    fixture.try_open().and_then(|workspace| workspace.compile("mail/sorter", CompileOptions::default())).err()
}

#[test]
fn a_cap_or_a_pause_that_would_not_hold_is_refused_with_its_line() {
    for (path, text, line) in [
        (CONFIG, "daily_budget: 1", 1),
        (CONFIG, "model: x\nbudget:\n  daily: 1", 2),
        (CONFIG, "budget: 50c", 1),
        (CONFIG, "weekly_budget_usd: 10", 1),
        (AGENT, "---\nbudget:\nper_run: 0.10\n---\nSort.", 3),
        (AGENT, "---\nbudget:\n  per_day: 1\n---\nSort.", 2),
        (AGENT, "---\nrole: worker\nmaxBudgetUsd: 1\n---\nSort.", 3),
        (SQUAD, "---\ncontext:\n  budget: { month: $20 }\n---\n", 2),
        (SQUAD, "A note.\n\n---\nbudget: { daily: 1 }\n---\n", 4),
        (SQUAD, "A note.\n\n---\nstatus: paused\n---\n", 4),
    ] {
        let error = refusal(&mail().file(path, text)).expect(text);
        assert_eq!((error.path(), error.line()), (Some(path.as_ref()), Some(line)), "{error}");
        assert!(error.message().contains("would not hold"), "{error}");
    }
}

#[test]
fn keys_and_prose_that_only_resemble_a_cap_pass() {
    for (path, text) in [
        (CONFIG, "token_budget: 50000"),
        (AGENT, "---\nrole: worker\ndaily: stand-up\nweek: 12\nlimit: 3\n---\nSort."),
        (AGENT, "---\nbudget: { daily: 1, alert_at: 0.8, daily_tokens: 9000 }\n---\nSort."),
        (SQUAD, "# Mail\n\nbudget: ask the owner\n"),
        (AGENT, "Resolve these:\n\n```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n```\n"),
    ] {
        assert!(refusal(&mail().file(path, text)).is_none(), "{text}");
    }
}

#[test]
fn settings_under_another_name_are_not_passed_over() {
    for name in [".squads/config.yaml", ".squads/config.yml.txt"] {
        let error = refusal(&mail().file(name, "daily_budget_usd: 1")).unwrap();
        assert!(error.path() == Some(name.as_ref()) && error.hint().unwrap().contains(CONFIG), "{error}");
    }
    assert_eq!(mail().file(".squads/Config.YML", "max_turns: 3").open().settings().max_turns, Some(3));
}

#[test]
fn a_definition_with_a_merge_conflict_is_refused() {
    let text = "<<<<<<< HEAD\n---\nphase: 1\n---\n=======\n---\nphase: 2\n---\n>>>>>>> main\n";
    let error = refusal(&mail().file(SQUAD, text)).unwrap();
    assert_eq!((error.message(), error.line()), ("a merge conflict starts here", Some(1)));
}

#[test]
fn archiving_leaves_a_log_with_a_merge_conflict_whole() {
    let log = "<<<<<<< HEAD\n## 2020-01-01: a\n=======\n## 2020-01-02: b\n>>>>>>> main\n## 2020-01-03: c\n";
    let fixture = mail().file(STATE, log);
    let archived = fixture.open().call(MemoryArchive { keep: Some(1), ..MemoryArchive::default() }).unwrap();
    assert_eq!((archived.problems.len(), &*fixture.read(STATE)), (1, log));
}

#[test]
fn utf_16_with_no_mark_never_reaches_a_prompt() {
    for times in [1, 100_000] {
        let bytes: Vec<u8> = "A note.\n".repeat(times).encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(refusal(&mail().file(STATE, bytes)).unwrap().hint().unwrap().contains("UTF-8"));
    }
}

#[cfg(unix)]
#[test]
fn a_config_file_that_links_to_nothing_is_not_taken_for_the_defaults() {
    let fixture = mail().file(".squads/other", "");
    std::os::unix::fs::symlink("gone.yml", fixture.path(CONFIG)).unwrap();
    assert_eq!(refusal(&fixture).unwrap().path(), Some(CONFIG.as_ref()));
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_never_waited_on_nor_taken_for_an_empty_file() {
    use squads_core::ops::Runs;

    let with_pipe = |path: &str| {
        let fixture = mail().file(path, "");
        std::fs::remove_file(fixture.path(path)).unwrap();
        assert!(std::process::Command::new("/usr/bin/mkfifo").arg(fixture.path(path)).status().unwrap().success());
        fixture
    };
    assert_eq!(refusal(&with_pipe(STATE)).unwrap().message(), "this is not a regular file");
    assert!(refusal(&with_pipe(".squads/state/cache/sizes")).is_none());
    let fixture = with_pipe(".squads/state/runs/1/lock").file(".squads/state/runs/1/journal.jsonl", "junk\n");
    assert_eq!(fixture.open().call(Runs::default()).unwrap().problems.len(), 1);
}
