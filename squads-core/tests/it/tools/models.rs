//! Tiers, the fallback provider, and servers that take no tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use squads_core::flows::{Flow, Outcome, Run, Step};
use squads_core::{Result, RunOptions, RunStatus};
use squads_testkit::{Answer, ModelServer, Refusal};

use super::{AGENT, making, run, run_with, with_agent};
use crate::support::Fixture;

const TIERS: &str = "providers: { openai: { cheap: gpt-4o-mini, default: gpt-4o, strong: gpt-5 } }";

fn squad(fixture: Fixture, front_matter: &str) -> Fixture {
    fixture
        .file(".squads/config.yml", TIERS)
        .file(".agents/squads/team/SQUAD.md", format!("---\n{front_matter}\n---\n"))
}

/// One step at the tier that a lead picked.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Pick(String);

impl Flow for Pick {
    const NAME: &'static str = "pick";
    type Output = ();

    fn target(&self) -> String {
        AGENT.into()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let step = Step { model: Some(self.0.clone()), ..Step::new("one", AGENT, "Do it.") };
        Ok(Outcome::done(run.step(step).await?.summary.model))
    }
}

#[test]
fn a_picked_tier_keeps_the_vendor_and_stays_under_the_ceiling() {
    let fixture = squad(with_agent(""), "max_tier: default");
    for (pick, model) in [("cheap", "gpt-4o-mini"), ("strong", "gpt-4o"), ("gpt-6.1-sol", "gpt-4o")] {
        let result = fixture.open().start(Pick(pick.into()), RunOptions::with_provider(making(&[]))).wait().unwrap();
        assert_eq!(result.output, model);
        assert_eq!(result.notices.iter().any(|notice| notice.contains("max_tier")), pick != "cheap");
    }
}

#[test]
fn a_failed_check_escalates_as_far_as_the_ceiling() {
    for (ceiling, last) in [("strong", "gpt-5"), ("default", "gpt-4o")] {
        let agent = "---\nmodel: gpt-4o-mini\ncheck: { pattern: never, escalate: true }\n---\nWork.";
        let (fixture, model) =
            (squad(Fixture::new().agent(AGENT, agent), &format!("max_tier: {ceiling}")), making(&[]));
        run(&fixture, &model);
        assert!(model.requests().iter().map(|request| &request.model).eq(["gpt-4o-mini", "gpt-4o", last]));
    }
}

#[test]
fn the_fallback_takes_over_in_an_outage_but_not_for_a_wrong_key() {
    let cases = [
        (Refusal::Overloaded, RunStatus::Done),
        (Refusal::Quota, RunStatus::Done),
        (Refusal::Auth, RunStatus::Stopped),
    ];
    for (refusal, status) in cases {
        let first = ModelServer::start([Answer::call("file_list", json!({})), refusal.into()]);
        let second = ModelServer::start([Answer::text("Done.")]);
        let fixture = with_agent("max_retries: 0\nfallback: anthropic-api");
        let fixture = fixture.var("OPENAI_BASE_URL", &first.url()).var("ANTHROPIC_BASE_URL", &second.url());
        let result = run_with(&fixture, RunOptions { provider: Some("openai-api".into()), ..RunOptions::default() });
        assert_eq!(result.unwrap().status, status);
        let goes_on = |request: &squads_testkit::Received| request.mentions("claude-") && request.mentions("SQUAD.md");
        assert_eq!(second.requests().iter().filter(|it| goes_on(it)).count(), usize::from(status == RunStatus::Done));
    }
}

#[test]
fn a_server_that_rejects_tools_is_asked_again_without_unless_the_agent_lists_some() {
    let refusals = [(400, "smollm2 does not support tools"), (500, "tools param requires --jinja flag")];
    for (status, message) in refusals {
        let server = ModelServer::answering(move |request| match request.body.get("tools") {
            Some(_) => Answer::raw(status, &[], json!({ "error": { "message": message } })),
            None => Answer::text("Done."),
        });
        let play = |front_matter| {
            let options = RunOptions { provider: Some("openai-api".into()), ..RunOptions::default() };
            run_with(&with_agent(front_matter).var("OPENAI_BASE_URL", &server.url()), options).unwrap()
        };
        let result = play("");
        assert!(result.output == "Done." && result.notices.iter().any(|it| it.contains("without tools")), "{result:?}");
        assert_eq!((play("tools: [Read]").status, server.requests().len()), (RunStatus::Failed, 3));
    }
}
