//! A commit waits for a person.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use squads_core::flows::{Flow, Outcome, Run, Step};
use squads_core::provider::{Failure, Progress, Provider, Reply, Request};
use squads_core::providers::Scripted;
use squads_core::{Event, Result, RunOptions, RunStatus, ops};

use super::{AGENT, making, run, told, with_agent};
use crate::support::Fixture;

/// With a git that only notes how it was called.
fn committer() -> (Fixture, Arc<Scripted>) {
    let fixture = with_agent("").agent("team/bo", "You help.").program("git", "echo \"$*\" >> git.log");
    (fixture, making(&[("shell", json!({ "command": "git commit -am 'Fix it'" }))]))
}

fn commits(fixture: &Fixture) -> usize {
    std::fs::read_to_string(fixture.path("git.log")).unwrap_or_default().matches("commit -am Fix it").count()
}

#[test]
fn an_unattended_run_waits_and_then_does_as_the_person_said() {
    for is_approved in [true, false] {
        let (fixture, model) = committer();
        let (workspace, waiting) = (fixture.open(), run(&fixture, &model));
        let resume = || workspace.resume(&waiting.id, RunOptions::with_provider(model.clone())).wait().unwrap().status;
        assert_eq!((waiting.status, resume(), commits(&fixture)), (RunStatus::Waiting, RunStatus::Waiting, 0));
        let [asked] = &workspace.call(ops::Approvals {}).unwrap().approvals[..] else { panic!("one should wait") };
        assert_eq!((asked.command.as_deref().unwrap(), &asked.run), ("git commit -am 'Fix it'", &waiting.id));

        let approve = || workspace.call(ops::Approve { id: asked.id.clone(), seen: None });
        let deny = || workspace.call(ops::Deny { id: asked.id.clone(), reason: Some("add a test".into()) });
        let (first, second) = if is_approved { (approve(), deny()) } else { (deny(), approve()) };
        assert!(first.is_ok() && second.is_err());
        assert_eq!((resume(), commits(&fixture), model.requests().len()), (RunStatus::Done, is_approved.into(), 2));
        assert_eq!(told(&model)[0].ends_with("a person said no: add a test"), !is_approved);
        assert!(workspace.call(ops::Approvals {}).unwrap().approvals.is_empty());
    }
}

#[test]
fn an_interactive_run_asks_and_only_a_yes_counts() {
    for (answer, expected) in [("Y", 1), ("", 0), ("yesterday", 0)] {
        let (fixture, model) = committer();
        let options = RunOptions { interactive: true, ..RunOptions::with_provider(model) };
        let handle = fixture.open().start_json("run", json!({ "target": AGENT }), options);
        while let Poll::Ready(Some(event)) = handle.poll_event(Duration::from_secs(60)) {
            if let Event::Question { key, text, .. } = event {
                assert!(text.contains("git commit -am 'Fix it'"));
                handle.reply(&key, Some(answer.into())).unwrap();
            }
        }
        assert_eq!((handle.wait().unwrap().status, commits(&fixture)), (RunStatus::Done, expected));
    }
}

/// Two agents at once, which gives up as soon as either fails.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Pair;

impl Flow for Pair {
    const NAME: &'static str = "pair";
    type Output = ();

    fn target(&self) -> String {
        "team".into()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let step = |agent| run.step(Step::new(agent, agent, "Do it."));
        futures::try_join!(step(AGENT), step("team/bo")).map(|_| Outcome::default())
    }
}

/// Answers all but the committer late.
struct Slow(Arc<Scripted>);

#[async_trait]
impl Provider for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        tokio::time::sleep(Duration::from_millis(if request.agent == AGENT { 0 } else { 600 })).await;
        self.0.complete(request, progress).await
    }
}

#[test]
fn other_work_goes_on_while_a_commit_waits() {
    let (fixture, model) = committer();
    let result = fixture.open().start(Pair, RunOptions::with_provider(Arc::new(Slow(model)))).wait().unwrap();
    assert_eq!(result.status, RunStatus::Waiting);
    assert!(result.steps.iter().map(|step| &step.agent).eq(["team/bo"]));
}
