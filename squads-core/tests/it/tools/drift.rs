//! An approval is for the branch and the content that the person was shown.

use std::sync::Arc;

use squads_core::flows::RunPipeline;
use squads_core::ops::{self, Approval};
use squads_core::providers::Scripted;
use squads_core::{RunOptions, RunStatus};

use super::{KEY, commit_all, making, run, shell, with_agent};
use crate::support::Fixture;

struct Asked {
    fixture: Fixture,
    model: Arc<Scripted>,
    run: String,
}

impl Asked {
    /// A repository with a remote, on a branch `fix` with one commit, in which `setup` has run and `command` waits.
    fn to(command: &str, setup: &str) -> Self {
        let fixture =
            with_agent("programs: [sh]").file(".gitignore", ".agents\n.env\n").file("a", "one\n").file("b", "one\n");
        // Only with no sandbox can another program commit.
        let fixture = fixture.var("SQUADS_SANDBOX", if command.starts_with("git") { "on" } else { "off" });
        commit_all(&fixture);
        fixture.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main
            git switch -qc fix; echo fixed > a; git commit -qam Fix");
        fixture.sh(setup);
        let (before, model) = (state(&fixture), making(&[shell(command)]));
        let waiting = run(&fixture, &model);
        assert_eq!((waiting.status, state(&fixture)), (RunStatus::Waiting, before), "{command}: {waiting:?}");
        Self { fixture, model, run: waiting.id }
    }

    fn request(&self) -> Approval {
        let [request] = self.fixture.open().call(ops::Approvals {}).unwrap().approvals.try_into().unwrap();
        request
    }

    /// Approves, has a person run `meanwhile`, and resumes.
    fn approve(&self, meanwhile: &str) -> RunStatus {
        self.fixture.open().call(ops::Approve { id: self.request().id, seen: None }).unwrap();
        self.fixture.sh(meanwhile);
        let before = state(&self.fixture);
        let status =
            self.fixture.open().resume(&self.run, RunOptions::with_provider(self.model.clone())).wait().unwrap().status;
        assert_eq!(state(&self.fixture) == before, status == RunStatus::Waiting, "{meanwhile}");
        status
    }
}

fn state(fixture: &Fixture) -> String {
    fixture.sh("git for-each-ref; git ls-files -s; git count-objects; git -C ../remote for-each-ref")
}

#[test]
fn a_request_shows_the_branch_and_the_content_and_then_does_just_that() {
    for (command, setup, shown, not_shown) in [
        ("git push origin HEAD", "", "+fixed", "+one"),
        ("git commit -m Two", "echo staged > a; git add a; echo loose > b", "+staged", "loose"),
        ("git commit -qam Two --short --no-short", "echo loose > b", "+loose", "fixed"),
        ("git commit -m Two -- b", "echo staged > a; git add a; echo loose > b", "+loose", "staged"),
        ("git commit -aF message", "echo loose > b; echo Words > message", "Words", "fixed"),
        (
            "git push",
            "git remote add prod ../remote/.; git config branch.fix.remote prod; git config push.default current",
            "To ../remote/..",
            "none known",
        ),
        ("git add new .gitattributes", "echo fresh > new; echo 'new -diff' > .gitattributes", "+fresh", "Binary"),
        ("git add new", "echo fresh > new; echo staged > a; git add a", "+fresh", "staged"),
        ("git commit -m Two", "git add -f .env", ".env\n(This file may hold keys", "OTHER_API_KEY"),
        ("git add b", &format!("echo {KEY} > b"), "+[redacted]", KEY),
        ("sh -c 'git commit -am Two'", "echo loose > b", "+loose", "+one"),
    ] {
        let asked = Asked::to(command, setup);
        let Approval { branch, diff, .. } = asked.request();
        let diff = diff.unwrap();
        assert!(
            branch.as_deref() == Some("fix") && diff.contains(shown) && !diff.contains(not_shown),
            "{command}: {diff}"
        );
        // What another program will make git do is not known, so there every file counts.
        let unrelated = if command.starts_with("git") { "echo other > untracked" } else { "touch b" };
        assert_eq!(asked.approve(unrelated), RunStatus::Done, "{command}");
    }
}

#[test]
fn anything_else_asks_again_under_a_new_name() {
    let staged = "echo two > a; git add a";
    for (command, setup, meanwhile, shown) in [
        ("git push origin HEAD", "", "git switch -q main; echo mine > b; git commit -qam Mine", "+mine"),
        ("git push origin fix", "", "echo more > b; git commit -qam More", "+more"),
        ("git push --all origin", "", "git branch private", "Fix"),
        ("git push origin HEAD", "", "git init -q --bare ../other; git remote set-url origin ../other", "../other"),
        ("git commit -am Two", staged, "echo later > b", "+later"),
        ("git commit -m Two", staged, "echo denied > b; git add b", "+denied"),
        ("git commit -m Two", staged, "git switch -qc other", "+two"),
        ("git commit -m Two", "printf '\\0a' > a; git add a", "printf '\\0b' > a; git add a", "Binary"),
        ("git commit --amend -m Two", "", "git commit -q --amend -m Mine", "+fixed"),
        ("git add .", "echo one > new", "echo two > new", "+two"),
        ("sh -c 'git commit -am Two'", staged, "echo later > b", "+later"),
    ] {
        let asked = Asked::to(command, setup);
        let first = asked.request().id;
        assert_eq!(asked.approve(meanwhile), RunStatus::Waiting, "{command}, {meanwhile}");
        let again = asked.request();
        assert!(again.id != first && again.diff.as_ref().unwrap().contains(shown), "{command}: {again:?}");
        assert!(asked.fixture.open().call(ops::Approve { id: first, seen: None }).is_err());
        assert_eq!(asked.model.requests().len(), 1);
    }
}

#[test]
fn a_push_shows_what_is_new_to_the_branch_that_it_moves() {
    let Approval { branch, diff, .. } = Asked::to("git push origin HEAD:main", "git push -q origin fix").request();
    assert!(branch.as_deref() == Some("fix to main") && diff.unwrap().contains("+fixed"));
}

#[test]
fn a_push_of_a_named_branch_holds_wherever_the_person_has_gone_since() {
    let asked = Asked::to("git push origin fix", "");
    assert_eq!(asked.approve("git switch -q main; echo mine > b; git commit -qam Mine"), RunStatus::Done);
    assert_eq!(asked.fixture.sh("git -C ../remote log --all --format=%s"), "Fix\nStart\n");
}

#[test]
fn a_stages_outputs_are_passed_on_as_they_were_when_they_were_approved() {
    let fixture =
        Fixture::bare().file("agency.md", "agents: [{role: a, approval: true}]").file("agents/a.md", "Write.");
    let options = || RunOptions::with_provider(Arc::new(Scripted::always("Draft.")));
    let play = || fixture.open().start(RunPipeline::default(), options()).wait().unwrap().status;
    let approve = || {
        let id = fixture.open().call(ops::Approvals {}).unwrap().approvals.remove(0).id;
        fixture.open().call(ops::Approve { id, seen: None }).unwrap();
    };
    assert_eq!(play(), RunStatus::Waiting);
    approve();
    fixture.write("workspace/a.md", "Changed since.");
    assert_eq!(play(), RunStatus::Waiting);
    fixture.write("workspace/a.md", "Edited first.");
    approve();
    assert_eq!(play(), RunStatus::Done);
}
