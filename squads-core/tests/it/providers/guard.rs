//! Protected files that change while a program runs with no sandbox fail its step, and both versions are kept.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use squads_core::flows::RunTarget;
use squads_core::ops::{SquadAdd, SquadPause};
use squads_core::provider::{Remedy, Spent};
use squads_core::{RunHandle, RunOptions, RunStatus};

use super::ONE_REQUEST;
use super::commands::run;
use crate::support::Fixture;

const AGENT_FILE: &str = ".agents/squads/team/ana.md";

fn replaying(command: &str, case: &str, first: &str, exit_code: u64) -> Fixture {
    super::commands::replaying(command, case, first, exit_code).var("SQUADS_SANDBOX", "off")
}

/// The text of each file that was saved under this name.
fn kept(fixture: &Fixture, name: &str) -> Vec<String> {
    let folders = fs::read_dir(fixture.path(".squads/state/changed")).into_iter().flatten();
    folders.filter_map(|folder| fs::read_to_string(folder.unwrap().path().join(name)).ok()).collect()
}

/// A workspace whose provider runs the task's own script, says so, and waits to be let go.
fn waiting(scripts: &[(&str, &str)]) -> Fixture {
    let line = "a=${SQUADS_AGENT#*/}; . ./$a.sh; echo > $a.began; until [ -e $a.go ]; do sleep 0.02; done; echo Done.";
    let settings = format!("provider: own\nproviders:\n  own:\n    command: '{line}'\n");
    let fixture = Fixture::new().var("PATH", "/usr/bin:/bin").file(".squads/config.yml", settings);
    scripts.iter().fold(fixture, |fixture, (agent, script)| {
        fixture.agent(&format!("team/{agent}"), "Work.").file(&format!("{agent}.sh"), script)
    })
}

fn begun(fixture: &Fixture, agent: &str, options: RunOptions) -> RunHandle {
    let handle = fixture.open().start(RunTarget::new(&format!("team/{agent}"), Some("Work.")), options).untyped();
    while !fixture.path(format!("{agent}.began")).exists() {
        assert!(handle.poll_event(Duration::ZERO).map(|event| event.is_some()) != false.into(), "{:?}", handle.wait());
        sleep(Duration::from_millis(5));
    }
    handle
}

#[tokio::test]
async fn each_kind_of_change_fails_the_call_and_the_earlier_version_is_kept() {
    let changes =
        "PATH=/usr/bin:/bin; echo more >> .agents/squads/team/ana.md; rm .env; echo hook > .git/hooks/pre-commit
        echo more >> personas/bo.md; ln -sf ../elsewhere CLAUDE.md; rm -r .claude; ln -s ../outside .claude";
    let before = [
        (".env", "A=1"),
        (".claude/settings.json", "{}"),
        (".git/hooks/other", "x"),
        ("AGENTS.md", "Rules."),
        ("personas/bo.md", "Help."),
        ("../elsewhere", "Not ours."),
        ("../outside/settings.json", "Not ours."),
    ];
    let fixture = replaying("claude", "success", changes, 0).agent("team/ana", "Work.");
    before.iter().for_each(|(path, text)| fixture.write(path, text));
    symlink("../../../personas/bo.md", fixture.path(".agents/squads/team/bo.md")).unwrap();
    symlink("AGENTS.md", fixture.path("CLAUDE.md")).unwrap();

    let failure = run(&fixture, "claude").await.unwrap_err();
    let named =
        format!("{AGENT_FILE}, .claude, .claude/settings.json, .env, .git/hooks/pre-commit, CLAUDE.md, personas/bo.md");
    let said = format!("claude-cli ran: {named}; earlier versions are in .squads/state/changed/");
    assert!(failure.error.message().contains(&said), "{failure:?}");
    assert!(matches!((failure.remedy, failure.spent), (Remedy::None, Spent::Known { usage: ONE_REQUEST, .. })));
    assert_eq!([AGENT_FILE, ".git/hooks/pre-commit"].map(|name| fixture.read(name)), ["Work.more\n", "hook\n"]);
    let copies = [AGENT_FILE, ".claude/settings.json", "personas/bo.md"].map(|name| kept(&fixture, name).concat());
    assert_eq!(copies, ["Work.", "{}", "Help."]);
    assert!(kept(&fixture, ".env").is_empty());
}

#[tokio::test]
async fn a_large_file_a_wiki_page_and_keys_behind_a_link_are_named_and_not_copied() {
    let changes = "for file in AGENTS.md .agents/wiki/a.md keys.txt; do echo more >> $file; done";
    let fixture = replaying("claude", "success", changes, 0).file("AGENTS.md", "x".repeat(2 << 20));
    let fixture = fixture.file(".agents/wiki/a.md", "A page.").file("keys.txt", "A=1\n");
    symlink("keys.txt", fixture.path(".env")).unwrap();
    let error = run(&fixture, "claude").await.unwrap_err().error;
    assert!(error.message().ends_with("ran: .agents/wiki/a.md, AGENTS.md, keys.txt"), "{error}");
}

#[tokio::test]
async fn memory_and_our_own_state_may_change() {
    let changes = "for file in .agents/memory/note.md .squads/state/log .git/index; do echo more >> $file; done
        echo half > .agents/squads/team/.SQUAD.md.a1b2c3";
    let fixture = replaying("claude", "success", changes, 0).agent("team/ana", "Work.");
    [".agents/memory/note.md", ".squads/state/log", ".git/index"].iter().for_each(|file| fixture.write(file, "x"));
    run(&fixture, "claude").await.unwrap();
    assert_eq!(fixture.read(".agents/memory/note.md"), "xmore\n");
}

#[tokio::test]
async fn no_heading_or_comment_about_goals_hides_a_change_to_a_squad() {
    const FILE: &str = ".agents/squads/team/SQUAD.md";
    let cases = [("---\n# goals\n", "programs: [sh]\n---"), ("## Goals\n- [ ] Ship\n", "### Routines")];
    for (before, added) in cases {
        let fixture = replaying("claude", "success", &format!("echo '{added}' >> {FILE}"), 0).file(FILE, before);
        assert!(run(&fixture, "claude").await.unwrap_err().error.message().contains(FILE), "{added}");
    }
}

#[test]
fn a_change_is_named_after_a_time_out_or_a_cancel_too() {
    for (timeout_seconds, status) in [(Some(2.0), RunStatus::Failed), (None, RunStatus::Cancelled)] {
        let fixture = waiting(&[("ana", &format!("echo more >> {AGENT_FILE}"))]);
        let handle = begun(&fixture, "ana", RunOptions { timeout_seconds, ..RunOptions::default() });
        if timeout_seconds.is_none() {
            handle.cancel();
        }
        let result = handle.wait().unwrap();
        assert_eq!((result.status, fixture.read(AGENT_FILE)), (status, "Work.more\n".into()));
        assert_eq!(kept(&fixture, AGENT_FILE), ["Work."]);
        assert!(result.notices.iter().any(|notice| notice.contains("ana.md; earlier versions")), "{result:?}");
    }
}

#[test]
fn what_squads_itself_changes_meanwhile_stands() {
    let fixture = waiting(&[("ana", "")]);
    let handle = begun(&fixture, "ana", RunOptions::default());
    fixture.open().call(SquadPause { squad: "team".into(), reason: None }).unwrap();
    fixture.open().call(SquadAdd { name: "sales".into(), ..SquadAdd::default() }).unwrap();
    fixture.write("ana.go", "");
    assert_eq!(handle.wait().unwrap().status, RunStatus::Done);
    assert!(fixture.read(".agents/squads/team/SQUAD.md").contains("paused") && fixture.open().squad("sales").is_ok());
}

#[test]
fn where_a_granted_program_could_have_made_the_change_the_run_waits_for_a_person() {
    let fixture = waiting(&[("ana", &format!("[ -e ana.began ] || echo more >> {AGENT_FILE}")), ("bo", "")]);
    let fixture = fixture.var("SQUADS_PROGRAMS", "[make]").file("ana.go", "").file("bo.go", "");
    let waits =
        fixture.open().start(RunTarget::new("team", Some("Work.")), RunOptions::default()).untyped().wait().unwrap();
    assert_eq!((waits.status, fixture.path("bo.began").exists()), (RunStatus::Waiting, false));
    assert_eq!(fixture.open().resume(&waits.id, RunOptions::default()).wait().unwrap().status, RunStatus::Done);
}

#[tokio::test]
async fn a_folder_that_becomes_a_python_environment_has_lost_no_file() {
    let fixture = replaying("claude", "success", "echo > backend/pyvenv.cfg", 0).file("backend/.env", "A=1");
    run(&fixture, "claude").await.unwrap();
}

#[test]
fn what_a_person_edits_meanwhile_is_never_undone() {
    let fixture = waiting(&[("ana", "")]);
    let handle = begun(&fixture, "ana", RunOptions::default());
    fixture.write(AGENT_FILE, "Work harder.");
    fixture.write("ana.go", "");
    assert!(handle.wait().unwrap().error.unwrap().message().contains(AGENT_FILE));
    assert_eq!(fixture.read(AGENT_FILE), "Work harder.");
}
