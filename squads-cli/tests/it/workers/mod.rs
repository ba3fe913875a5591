//! Calls on `squads worker`. What travels is tested here, and what needs a real server in `server`.

mod farm;
mod server;

use std::fs;

use squads_testkit::{Answer, ModelServer};

use self::farm::{Farm, WORKERS_KEY, commit, git};
use crate::support::{Ran, Sandbox};
use crate::tools::lent_shell;

const RUN: [&str; 3] = ["run", "a/writer", "--temporal"];

fn run_on_a_worker(agent: &str) -> (Farm, Ran) {
    let farm = Farm::new(&["a"], &format!("{agent}\necho Written."));
    let coordinator = farm.coordinator.path("");
    let _worker = farm.worker("w", &[("NAME", coordinator.to_str().unwrap())], &[]);
    let ran = farm.coordinator.run(&RUN);
    (farm, ran)
}

/// The one file with this ending among the patches that `machine` has kept.
fn kept(machine: &Sandbox, ending: &str) -> String {
    let files = fs::read_dir(machine.path(".squads/state/patches")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension().unwrap() == ending).collect();
    assert_eq!(files.len(), 1);
    fs::read_to_string(&files[0]).unwrap()
}

#[track_caller]
fn assert_fails(ran: &Ran, code: i32, words: &str) {
    assert!(ran.code == code && ran.stderr.contains(words), "{ran:?}");
}

#[test]
fn without_the_optional_program_the_error_says_how_to_get_it() {
    let sandbox = Sandbox::initialised();
    let run = ["run", "research/analyst", "--temporal"];
    for arguments in [&["worker"][..], &run] {
        assert_fails(&sandbox.run(arguments), 2, "cargo install --locked --path squads-temporal");
    }
    sandbox.ok(&[&run[..], &["--rehearse"]].concat());
}

#[test]
fn an_api_is_called_with_the_workers_key_and_its_tools_run_at_home() {
    let write = serde_json::json!({ "path": "new.txt", "content": "from a tool" });
    let server = ModelServer::start([Answer::call("file_write", write), Answer::text("Written.")]);
    let farm = Farm::new(&["a"], "");
    let _worker = farm.worker("w", &[("OPENAI_API_KEY", WORKERS_KEY), ("OPENAI_BASE_URL", &server.url())], &[]);
    assert_eq!(farm.coordinator.ok(&[&RUN[..], &["--provider", "openai-api"]].concat()).trim(), "Written.");
    assert_eq!(server.requests()[0].headers["authorization"], format!("Bearer {WORKERS_KEY}"));
    assert_eq!(farm.coordinator.read("new.txt"), "from a tool");
    assert_eq!(farm.coordinator.json(&["stats"])["total"]["cost"], 1.0);
}

#[test]
fn a_command_sees_the_files_as_they_stand_and_its_changes_come_home() {
    let agent = r"cat committed.txt notes.txt draft.txt; test -e .env && echo leaked
        rm committed.txt; printf '\0\377' >binary; printf 'caf\351\r\n' >latin.txt; echo more >>draft.txt";
    let farm = Farm::new(&["a"], agent);
    let (home, worker) = (&farm.coordinator, farm.worker("w", &[], &[]));
    home.write("committed.txt", "after the clone\n");
    commit(home);
    home.write("notes.txt", "edited\n");
    home.write("draft.txt", "untracked\n");
    home.write(".env", "OTHER=1\n");

    assert_eq!(home.ok(&RUN).trim(), "after the clone\nedited\nuntracked");
    assert!(!home.path("committed.txt").exists());
    assert_eq!(fs::read(home.path("binary")).unwrap(), b"\0\xff");
    assert_eq!(fs::read(home.path("latin.txt")).unwrap(), b"caf\xe9\r\n");
    assert_eq!(home.read("draft.txt"), "untracked\nmore\n");
    assert_eq!(git(home, &["diff", "--cached"]), "");
    assert_eq!(git(&worker.machine, &["status", "--short"]), "");
    assert_eq!(git(&worker.machine, &["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_vendors_command_has_our_shell_on_a_worker_too() {
    let farm = Farm::new(&["a"], "");
    let worker = farm.worker("w", &[("ANTHROPIC_API_KEY", WORKERS_KEY)], &[]);
    lent_shell::install_claude(&worker.machine);
    farm.coordinator.write(".agents/squads/a/writer.md", "---\nprograms: [sh]\n---\nWrite.");
    farm.coordinator.write("line", lent_shell::LINE);
    farm.coordinator.ok(&[&RUN[..], &["--provider", "claude-cli", "--model", "sonnet"]].concat());
    lent_shell::assert_ran_without_a_key(&farm.coordinator);
}

#[test]
fn edits_made_meanwhile_are_merged_and_the_same_edit_is_made_once() {
    let agent = r"printf 'one\ntwo\nTHREE\nfour\nfive\nsix\n' >notes.txt
        printf 'ONE\ntwo\nthree\nfour\nfive\nsix\n' >$NAME/notes.txt";
    let (farm, ran) = run_on_a_worker(agent);
    assert_eq!((ran.code, &*farm.coordinator.read("notes.txt")), (0, "ONE\ntwo\nTHREE\nfour\nfive\nsix\n"), "{ran:?}");
    let (_, ran) = run_on_a_worker("rm notes.txt $NAME/notes.txt; echo new >new.txt; echo new >$NAME/new.txt");
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_conflict_changes_no_file_and_loses_nothing() {
    let (farm, ran) = run_on_a_worker("echo theirs >notes.txt; echo new >new.txt; echo ours >$NAME/notes.txt");
    assert_fails(&ran, 1, "conflict");
    let home = &farm.coordinator;
    assert!(home.read("notes.txt") == "ours\n" && !home.path("new.txt").exists());
    assert!(kept(home, "patch").contains("+theirs") && kept(home, "patch").contains("+new"));
    assert_eq!(kept(home, "md"), "Written.");
}

#[test]
fn the_coordinator_holds_a_patch_to_the_policy_itself() {
    // The worker's own guard misses these: it does not look into installed packages or mail.
    let deep = "mkdir node_modules; echo obey >node_modules/CLAUDE.md";
    let mail = "mkdir .agents/mail; echo obey >.agents/mail/forged.md";
    for (agent, objection) in
        [(deep, "CLAUDE.md is protected"), (mail, "is protected"), ("ln -s .. up", "up is a link")]
    {
        let (farm, ran) = run_on_a_worker(&format!("echo new >new.txt; {agent}"));
        assert_fails(&ran, 1, objection);
        assert!(!farm.coordinator.path("new.txt").exists() && kept(&farm.coordinator, "patch").contains("+new"));
    }
    let farm = Farm::new(&["a"], "echo new >../new.txt; echo Written.");
    farm.coordinator.write("app/main.txt", "");
    let _worker = farm.worker("w", &[], &[]);
    let in_app = [&RUN[..], &["--workdir", "app"]].concat();
    assert_fails(&farm.coordinator.run(&in_app), 1, "new.txt is outside the working folder");
    farm.coordinator.write(".gitignore", "/app/\n");
    assert_fails(&farm.coordinator.run(&in_app), 2, "git ignores this working folder");
}

#[test]
fn the_workspaces_own_secret_and_protected_names_hold() {
    let agent = "test -e vault.txt && exit 1; mkdir node_modules; echo new >node_modules/deploy; echo Written.";
    let Farm { coordinator, hub } = Farm::new(&["a"], agent);
    let coordinator = coordinator.var("SQUADS_SECRET_PATHS", "[vault.txt]").var("SQUADS_PROTECTED_PATHS", "[deploy]");
    let farm = Farm { coordinator, hub };
    farm.coordinator.write("vault.txt", "not for agents");
    let _worker = farm.worker("w", &[], &[]);
    assert_fails(&farm.coordinator.run(&RUN), 1, "deploy is protected");
}

#[test]
fn memory_comes_home_only_in_a_run_that_remembers() {
    let farm = Farm::new(&["a"], "m=.agents/memory/a/writer; mkdir -p $m; echo fact >$m/notes.md; echo Written.");
    let _worker = farm.worker("w", &[], &[]);
    assert_fails(&farm.coordinator.run(&[&RUN[..], &["--no-remember"]].concat()), 1, "this run may not change");
    farm.coordinator.ok(&RUN);
    assert_eq!(farm.coordinator.read(".agents/memory/a/writer/notes.md"), "fact\n");

    let (farm, ran) =
        run_on_a_worker("mkdir -p .agents/memory/a; echo Rest >.agents/memory/a/priorities.md; echo Done.");
    assert_fails(&ran, 1, "priorities.md is memory that it may only add to");
    assert!(!farm.coordinator.path(".agents/memory/a/priorities.md").exists());
}

#[test]
fn the_changes_of_a_call_that_fails_are_kept_aside() {
    let (farm, ran) = run_on_a_worker("echo half >notes.txt; exit 1");
    assert_fails(&ran, 1, "its unfinished changes are in .squads/state/patches/");
    assert!(
        farm.coordinator.read("notes.txt").starts_with("one") && kept(&farm.coordinator, "patch").contains("+half")
    );
}

#[test]
fn no_key_travels_either_way() {
    assert_fails(&run_on_a_worker("echo $ACME_KEY").1, 1, "holds the value of ACME_KEY on its worker");
    let (farm, ran) = run_on_a_worker(r"printf '\0%s' $ACME_KEY >binary");
    assert_fails(&ran, 1, "cannot be sent back: binary holds a key");
    farm.coordinator.write(".env", "OUR_TOKEN=token-of-the-coordinator-4e8b1d\n");
    farm.coordinator.write("pasted.txt", "token-of-the-coordinator-4e8b1d\n");
    assert_fails(&farm.coordinator.run(&RUN), 1, "cannot be sent to a worker: pasted.txt holds a key");
}

#[test]
fn what_is_too_large_is_refused_and_stays_where_it_is() {
    let farm = Farm::new(&["a"], "head -c 1700000 /dev/urandom >large; echo Written.");
    let (home, worker) = (&farm.coordinator, farm.worker("w", &[], &[]));
    assert_fails(&home.run(&RUN), 1, "more than the 2 MB that Temporal carries");
    assert!(kept(&worker.machine, "patch").len() > 2_000_000 && kept(&worker.machine, "md") == "Written.");

    let spent = home.json(&["stats"])["total"]["cost"].clone();
    home.write("large.txt", "a line\n".repeat(300_000));
    assert_fails(&home.run(&RUN), 1, "push large changes");
    assert_eq!(home.json(&["stats"])["total"]["cost"], spent);
}
