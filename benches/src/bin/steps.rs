//! Times a chain of journaled, budgeted steps with an instant provider, beside LangGraph: `steps PYTHON`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use squads_benches::job;
use squads_benches::timing::{Samples, verdict};
use squads_core::flows::{Flow, Outcome, Run, Step};
use squads_core::provider::{Failure, Progress, Provider, Reply, Request};
use squads_core::{Layer, Result, RunOptions, RunStatus};
use tempfile::TempDir;

const STEPS: usize = 1_000;
const ROUNDS: usize = 5;

/// Each step is handed the answer of the one before.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Chain;

impl Flow for Chain {
    const NAME: &'static str = "chain";
    type Output = ();

    fn target(&self) -> String {
        job::AGENT.to_owned()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let mut last = String::from("Start.");
        for number in 0..STEPS {
            let step = Step::new(format!("link-{number}"), job::AGENT, "Pass it on.");
            last =
                run.step(Step { layers: vec![Layer::new("handoff", format!("{last} {number}"))], ..step }).await?.text;
        }
        Ok(Outcome::done(last))
    }
}

struct Instant;

#[async_trait::async_trait]
impl Provider for Instant {
    fn name(&self) -> &str {
        "instant"
    }

    async fn complete(&self, _: &Request, _: &Progress<'_>) -> Result<Reply, Failure> {
        Ok("Passed on.".into())
    }
}

fn main() {
    let python = std::env::args().nth(1).expect("usage: steps PYTHON, where PYTHON has LangGraph installed");
    let (mut ours, mut theirs) = (Samples::default(), [("chain", Samples::default()), ("loop", Samples::default())]);
    // Kept to the end, so that deleting one round's files does not slow down the next.
    let folders: Vec<TempDir> = (0..ROUNDS).map(|_| TempDir::new().expect("there is a temporary folder")).collect();
    for folder in &folders {
        for layer in 0..3 {
            job::write(folder.path(), layer, "Be brief.\n");
        }
        let options = RunOptions { model: Some("gpt-4o-mini".into()), ..RunOptions::with_provider(Arc::new(Instant)) };
        let workspace = job::open(folder.path());
        let result = ours.time(|| workspace.start(Chain, options).wait()).expect("it starts");
        assert_eq!((result.status, result.steps.len()), (RunStatus::Done, STEPS), "{:?}", result.error);
        for (shape, samples) in &mut theirs {
            samples.add(langgraph(&python, shape, folder.path()));
        }
    }
    println!("| LangGraph as a | squads | LangGraph | Ratio | Target |\n|---|--:|--:|--:|---|");
    for (shape, theirs) in theirs {
        let [ours, theirs] = [&ours, &theirs].map(|samples| samples.median() / STEPS as f64);
        println!(
            "| {shape} | {ours:.2} ms | {theirs:.2} ms | {:.1}x | 2x: {} |",
            theirs / ours,
            verdict(theirs / ours >= 2.0)
        );
    }
}

fn langgraph(python: &str, shape: &str, folder: &Path) -> Duration {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/langgraph_chain.py");
    let output =
        Command::new(python).args([script, shape, &STEPS.to_string()]).arg(folder).output().expect("Python runs");
    let seconds = String::from_utf8_lossy(&output.stdout).trim().parse();
    Duration::from_secs_f64(seconds.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))))
}
