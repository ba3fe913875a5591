//! How much a model may write, and what that does to a budget.

use std::sync::{Arc, Barrier};

use squads_core::flows::RunTarget;
use squads_core::model::Money;
use squads_core::provider::{Failure, Progress, Provider, Reply, Request};
use squads_core::{RunOptions, RunStatus};
use squads_testkit::{Answer, ModelServer};

use super::services::{AGENT, CLAUDE, DEEPSEEK, GEMINI, GPT, OLLAMA, Service, run, shop};

/// How a run ends whose model thinks for `tokens`, and the output limit of each call.
fn limits(service: Service, tokens: usize, settings: &str) -> (RunStatus, Vec<u64>) {
    let server = ModelServer::start([Answer::Thinks { tokens, then: Box::new(Answer::text("Served.")) }]);
    let ended = run(&shop(service, &server, "").file(".squads/config.yml", settings), RunOptions::default());
    (ended.status, server.requests().iter().filter_map(|request| request.output_limit()).collect())
}

#[test]
fn a_model_has_room_to_think_and_gets_more_once() {
    for service in [CLAUDE, GPT, GEMINI, DEEPSEEK] {
        assert_eq!(limits(service, 25_000, ""), (RunStatus::Done, vec![32_000]), "{service:?}");
        assert_eq!(limits(service, 40_000, ""), (RunStatus::Done, vec![32_000, 64_000]), "{service:?}");
        assert_eq!(limits(service, 90_000, ""), (RunStatus::Failed, vec![32_000, 64_000]), "{service:?}");
    }
    assert_eq!(limits(("openai", "", "gpt-4o", ""), 20_000, ""), (RunStatus::Failed, vec![16_384]));
    assert_eq!(limits(("openai", "", "gpt-4o", ""), 0, "max_output_tokens: 50"), (RunStatus::Failed, vec![50]));
    assert_eq!(limits(CLAUDE, 9_000, "max_output_tokens: 8000"), (RunStatus::Failed, vec![8_000]));
}

#[test]
fn a_small_budget_starts_with_less_and_is_never_passed() {
    let (status, asked) = limits(CLAUDE, 500, "cost_ceiling: 0.03");
    assert!(status == RunStatus::Done && asked[0] < 3_000, "{asked:?}");
    // A quarter of the cap stays free, so that the run can go on if this call is killed.
    let (status, asked) = limits(CLAUDE, 25_000, "cost_ceiling: 0.40");
    assert!(status == RunStatus::Done && matches!(asked[..], [25_000..30_000]), "{asked:?}");
    let (status, asked) = limits(CLAUDE, 25_000, "cost_ceiling: 0.20");
    assert!(status == RunStatus::Stopped && asked.iter().sum::<u64>() < 20_000, "{asked:?}");
}

#[test]
fn room_to_think_makes_no_run_wait_for_money() {
    /// Answers only once all the runs are calling.
    struct Crowd(Barrier);
    #[squads_core::async_trait]
    impl Provider for Crowd {
        fn name(&self) -> &str {
            "crowd"
        }

        async fn complete(&self, _: &Request, _: &Progress<'_>) -> Result<Reply, Failure> {
            self.0.wait();
            Ok("Served.".into())
        }
    }
    // At 8,192 tokens each, $2 has room for 22 calls, and at 32,000 for six.
    let (fixture, crowd) = (shop(CLAUDE, &ModelServer::start([]), ""), Arc::new(Crowd(Barrier::new(22))));
    let options = RunOptions { daily_budget: Some(Money::from_cents(200)), ..RunOptions::with_provider(crowd) };
    let workspace = fixture.open();
    let runs = Vec::from_iter((0..22).map(|_| workspace.start(RunTarget::new(AGENT, None), options.clone())));
    assert!(runs.iter().all(|run| run.wait().unwrap().status == RunStatus::Done));
}

#[test]
fn a_money_cap_holds_for_a_model_that_is_newer_than_the_data() {
    let server = ModelServer::start([]);
    let options = RunOptions { budget: Some(Money::from_cents(1)), ..RunOptions::default() };
    let stopped = run(&shop(("anthropic", "", "claude-opus-9", ""), &server, ""), options);
    assert_eq!((stopped.status, server.requests().len()), (RunStatus::Stopped, 0));
    assert!(stopped.notices.iter().any(|notice| notice.contains("no price for claude-opus-9")), "{stopped:?}");
}

#[test]
fn ollama_is_asked_for_the_window_that_the_prompt_is_fitted_to() {
    for (settings, window) in [("", 32_768), ("models: {qwen3: {window: 9000}}", 9_000)] {
        let server = ModelServer::start([Answer::text("Served.")]);
        run(&shop(OLLAMA, &server, "").file(".squads/config.yml", settings), RunOptions::default());
        let options = server.requests().remove(0).body["options"].take();
        assert_eq!((&options["num_ctx"], &options["num_predict"]), (&window.into(), &(window / 4).into()));
    }
}
