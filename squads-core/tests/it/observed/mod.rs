//! What can be seen of runs: their metadata and their spans, and what is left after pruning.

mod metadata;

use std::sync::Arc;

use squads_core::flows::RunTarget;
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunResult};

use crate::support::Fixture;

const HELPER: &str = "shop/helper";
const KEY: &str = "sk-proj-0123456789abcdefghijklmnop";

fn shop() -> Fixture {
    Fixture::new().agent(HELPER, "---\nmodel: gpt-4o\n---\nYou help shoppers.").var("OPENAI_API_KEY", KEY)
}

fn with(model: Scripted) -> RunOptions {
    RunOptions::with_provider(Arc::new(model.priced()))
}

fn answering() -> RunOptions {
    with(Scripted::always("Here."))
}

fn out_of_quota() -> RunOptions {
    with(Scripted::new().then_fail(HELPER, Error::new(ErrorKind::Quota, "no more")))
}

fn run(fixture: &Fixture, task: &str, options: RunOptions) -> RunResult {
    fixture.open().start(RunTarget::new(HELPER, Some(task)), options).untyped().wait().unwrap()
}
