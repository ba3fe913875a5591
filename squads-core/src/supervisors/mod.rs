//! What goes on until it is cancelled, and starts and resumes runs as it goes.
//!
//! A supervisor is no run and has no journal. One that is started again finds its unfinished runs and resumes them.

mod answers;
mod autopilot;
mod watch;

use futures::FutureExt;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;

pub use self::autopilot::Autopilot;
pub use self::watch::{WatchDetails, WatchInboxes};
use crate::error::{Error, Result};
use crate::flow::{FlowEntry, Player};
use crate::journal::RunResult;
use crate::ops::from_json;

pub(crate) trait Supervisor: DeserializeOwned + JsonSchema + 'static {
    const NAME: &'static str;
    type Details: JsonSchema;

    /// Its result sums up those of its runs.
    async fn supervise(self, player: &Player) -> Result<RunResult>;
}

pub(crate) fn entry<S: Supervisor>() -> FlowEntry {
    FlowEntry {
        name: S::NAME,
        parameters: S::json_schema,
        details: SchemaGenerator::subschema_for::<Option<S::Details>>,
        start: |player, given| start::<S>(player, given).boxed_local(),
        replay: None,
    }
}

async fn start<S: Supervisor>(player: &Player, given: serde_json::Value) -> Result<RunResult> {
    if !player.host.store.shares_memory() {
        return Err(
            Error::usage(format!("`{}` finds its work in the team's memory", S::NAME)).with_hint("leave `memory` out")
        );
    }
    if player.options.id.is_some() {
        return Err(
            Error::usage(format!("`{}` starts many runs, and takes no `id`", S::NAME)).with_hint("leave it out")
        );
    }
    from_json::<S>(S::NAME, given)?.supervise(player).await
}
