//! `memory sync` between two clones of one repository.

use crate::support::Sandbox;

const LOG: &str = ".agents/memory/mail/mail-lead/learnings.md";

fn git(sandbox: &Sandbox, call: &str) -> String {
    let output = sandbox.program("git").args(call.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {call}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The clones `a` and `b`, each with a workspace in `team`.
fn clones() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
    sandbox.write("a/team/.agents/squads/mail/SQUAD.md", "# Mail\n");
    sandbox.write(&format!("a/team/{LOG}"), "# Learnings\n");
    sandbox.write("a/code", "first\n");
    let setup =
        ["init --bare origin", "init a", "-C a add .", "-C a commit -m start", "-C a remote add origin ../origin"];
    for call in setup.into_iter().chain(["-C a push -u origin main", "clone origin b"]) {
        git(&sandbox, call);
    }
    sandbox
}

#[test]
fn two_clones_keep_both_entries_and_their_other_work() {
    let sandbox = clones();
    sandbox.write("b/staged", "new\n");
    git(&sandbox, "-C b add staged");
    sandbox.write("b/code", "unstaged\n");
    sandbox.write("a/team/.agents/memory/mail/.state.md.Ab3xYz", "What a kill left of a write");
    let status = git(&sandbox, "-C b status --porcelain");
    for clone in ["a/team", "b/team"] {
        sandbox.ok(&["-C", clone, "memory", "write", "mail", &format!("from {clone}")]);
        assert_eq!(sandbox.json(&["-C", clone, "memory", "sync", "--push"])["committed"], 1);
    }
    sandbox.ok(&["-C", "a/team", "memory", "sync"]);
    let log = sandbox.read(&format!("a/team/{LOG}"));
    assert!(log.contains("from a") && log.contains("from b") && !log.contains("<<<"), "{log}");
    assert_eq!(git(&sandbox, "-C b status --porcelain"), status);
    assert!(!sandbox.path("a/staged").exists() && sandbox.read("a/code") == "first\n");
}

#[test]
fn a_fact_that_one_clone_corrects_stays_gone_when_the_other_adds_one_beside_it() {
    for [first, second] in [["a/team", "b/team"], ["b/team", "a/team"]] {
        let sandbox = clones();
        let memory = |clone: &str, words: &[&str]| drop(sandbox.ok(&[&["-C", clone, "memory"], words].concat()));
        let sync = |clone| memory(clone, &["sync", "--push"]);
        memory("a/team", &["fact", "mail/clerk", "Acme gets 40% off."]);
        ["a/team", "b/team"].into_iter().for_each(sync);
        memory("a/team", &["fact", "mail/clerk", "Acme gets 30% off.", "--replaces", "Acme"]);
        memory("b/team", &["fact", "mail/clerk", "Pears come from Lindau."]);
        [first, second, first].into_iter().for_each(sync);
        let file = sandbox.read(&format!("{first}/.agents/memory/mail/clerk/facts.md"));
        let mut facts = Vec::from_iter(file.lines());
        facts.sort_unstable();
        assert_eq!(facts, ["- Acme gets 30% off.", "- Pears come from Lindau."]);
    }
}

#[test]
fn a_push_publishes_no_other_commit() {
    let sandbox = clones();
    sandbox.write("a/code", "not ready\n");
    git(&sandbox, "-C a commit -am draft");
    git(&sandbox, "-C a revert --no-edit HEAD");
    sandbox.ok(&["-C", "a/team", "memory", "write", "mail", "note"]);
    let ran = sandbox.run(&["-C", "a/team", "memory", "sync", "--push"]);
    assert!(ran.code == 1 && ran.stderr.contains("other commits"), "{ran:?}");
    assert_eq!(git(&sandbox, "-C origin log --format=%s"), "start\n");
}

#[test]
fn a_conflict_leaves_the_working_tree_as_it_was() {
    let sandbox = clones();
    let sync = |clone: &str| {
        sandbox.write(&format!("{clone}/.agents/memory/mail/priorities.md"), clone);
        sandbox.run(&["-C", clone, "memory", "sync", "--push"])
    };
    assert_eq!(sync("a/team").code, 0);
    let ran = sync("b/team");
    assert!(ran.code == 1 && ran.stderr.contains("priorities.md"), "{ran:?}");
    assert_eq!(git(&sandbox, "-C b status --porcelain"), "");
    assert_eq!(sandbox.read("b/team/.agents/memory/mail/priorities.md"), "b/team");
}
