//! The built-in flows. They use only what any user of the crate can, so each can be copied and changed.

mod agent;
mod brief;
mod chat;
mod cycle;
mod goal_loop;
mod intake;
mod issues;
mod mail;
mod map;
mod pipeline;
mod prototype;
mod squad;
mod target;
mod wake_up;
pub(crate) mod wiki;

pub(crate) use self::agent::solo_task;
pub(crate) use self::chat::CHAT_TASK;
pub use self::chat::Chat;
pub use self::cycle::{Cycle, CycleDetails, CycleJob, CycleScope, CycleTurn};
pub use self::goal_loop::{Attempt, Loop, LoopDetails, LoopPart, LoopProgress, Setback};
pub use self::intake::{Intake, IntakeDetails};
pub use self::issues::{IssueReport, Issues, IssuesDetails};
pub use self::mail::step_with_mail;
pub use self::map::{Map, MapDetails, Row};
pub use self::pipeline::{PipelineDetails, RunPipeline, StageReport, StageStatus};
pub use self::prototype::{Prototype, PrototypeDetails};
pub use self::squad::RunDetails;
pub use self::target::RunTarget;
pub use self::wake_up::WakeUp;
pub use self::wiki::{
    EvalCase, EvalReport, EvalTurn, ExplainDetails, UpdateDetails, WikiEval, WikiExplain, WikiUpdate,
};
pub use crate::flow::{Answer, Flow, FlowEntry, Outcome, Recall, ReplyFormat, Run, Step, Thread, ToolUse};
pub use crate::supervisors::{Autopilot, WatchDetails, WatchInboxes};
