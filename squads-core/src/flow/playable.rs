//! A flow that is played from the JSON of its parameters, as its journal has them.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{Flow, Outcome, Run};
use crate::error::Result;
use crate::ops::{from_json, to_json};

type Play<'a> = dyn Fn(&Run, Value) -> LocalBoxFuture<'_, Result<Outcome<Value>>> + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Playable<'a> {
    pub name: &'static str,
    pub is_announced: bool,
    pub pacing: &'static [&'static str],
    pub play: &'a Play<'a>,
    /// What it would run with these parameters.
    pub target: fn(&Value) -> Result<String>,
}

impl Playable<'static> {
    pub fn of<F: Flow>() -> Self {
        async fn play<F: Flow>(run: &Run, parameters: Value) -> Result<Outcome<Value>> {
            let outcome = from_json::<F>(F::NAME, parameters)?.play(run).await?;
            let details = to_json(&outcome.details)?;
            Ok(outcome.map(|_| Value::Null).with(details))
        }
        Self {
            name: F::NAME,
            is_announced: F::IS_ANNOUNCED,
            pacing: F::PACING,
            play: &|run, parameters| play::<F>(run, parameters).boxed_local(),
            target: |parameters| Ok(from_json::<F>(F::NAME, parameters.clone())?.target()),
        }
    }
}
