//! What the runs of one process share: connections, open files and their threads' time.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use squads_core::flow::{Flow, Outcome, Run, Step};
use squads_core::flows::RunTarget;
use squads_core::ops::memory::Learn;
use squads_core::providers::Scripted;
use squads_core::{Result, RunOptions, RunStatus};
use squads_testkit::{Answer, ModelServer};

use crate::support::Fixture;

const AGENT: &str = "team/worker";

fn team() -> Fixture {
    Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\ntools: []\n---\nYou work.")
}

fn served_by(server: &ModelServer) -> Fixture {
    team().var("OPENAI_BASE_URL", &server.url()).var("OPENAI_API_KEY", "sk-planted-key")
}

#[test]
fn runs_share_their_connections() {
    let server = ModelServer::start([Answer::text("Fine.")]);
    let fixture = served_by(&server);
    for _ in 0..20 {
        assert_eq!(
            fixture.open().start(RunTarget::new(AGENT, None), RunOptions::default()).wait().unwrap().status,
            RunStatus::Done
        );
    }
    // One that stands idle for a few seconds is closed, as can happen on a busy machine.
    assert!(server.connections() <= 5, "{}", server.connections());
}

#[test]
fn a_wait_for_a_lock_holds_up_no_other_step() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Both;

    impl Flow for Both {
        const NAME: &'static str = "both";
        type Output = ();

        async fn play(&self, run: &Run) -> Result<Outcome> {
            let lock = run.store().lock_edits()?;
            let learn =
                run.call("learn", Learn { text: "Locks wait.".into(), squad: Some("team".into()), ..Learn::default() });
            let step = async { run.step(Step::new("turn", AGENT, "Talk.")).await.map(|_| drop(lock)) };
            futures::future::try_join(learn, step).await.map(|_| Outcome::default())
        }
    }
    let options = RunOptions::with_provider(Arc::new(Scripted::always("Fine.")));
    assert_eq!(team().open().start(Both, options).wait().unwrap().status, RunStatus::Done);
}
