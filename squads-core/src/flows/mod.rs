//! The things that can be run. Each is a plain async function that takes steps on a [`Run`].
//!
//! No flow calls a provider or the ledger, and none has recovery code: resuming a run is playing
//! its flow again.

mod agent;
mod announce;
mod autopilot;
mod brief;
mod chat;
mod cycle;
mod flow;
mod goal_loop;
mod intake;
mod pipeline;
mod play;
mod prototype;
mod remember;
pub(crate) mod seal;
mod squad;
mod target;
mod watch;
pub(crate) mod wiki;
mod worktree;

pub(crate) use agent::solo_task;
pub use autopilot::Autopilot;
pub(crate) use chat::CHAT_TASK;
pub use chat::Chat;
pub use cycle::{Cycle, CycleScope};
pub use flow::{Flow, FlowEntry, Outcome};
pub use goal_loop::Loop;
pub use intake::Intake;
pub use pipeline::RunPipeline;
pub(crate) use play::{play, resume};
pub use prototype::Prototype;
pub use target::RunTarget;
pub use watch::WatchInboxes;
pub use wiki::{EvalCase, EvalReport, EvalTurn, WikiEval, WikiExplain, WikiUpdate};

pub use crate::policy::ToolUse;
pub use crate::step::{Answer, Run, Step};
pub use crate::store::wiki::Recall;

/// Every flow that can be started and resumed by name.
pub(crate) fn entries() -> Vec<FlowEntry> {
    vec![
        FlowEntry::of::<RunTarget>(),
        FlowEntry::of::<Cycle>(),
        Autopilot::entry(),
        FlowEntry::of::<WikiUpdate>(),
        FlowEntry::of::<WikiExplain>(),
        FlowEntry::of::<WikiEval>(),
        FlowEntry::of::<Loop>(),
        FlowEntry::of::<Intake>(),
        FlowEntry::of::<Prototype>(),
        FlowEntry::of::<RunPipeline>(),
        WatchInboxes::entry(),
        FlowEntry::of::<Chat>(),
    ]
}
