//! What people and agents can do to a workspace without calling a model.
//!
//! Each operation is a type, defined once. The command, the bindings and the agents' tools all
//! reach it through its [`Entry`].

mod activity;
pub(crate) mod approval;
pub(crate) mod autopilot;
mod board;
mod budget;
mod changes;
pub(crate) mod deletion;
mod feedback;
mod goal;
mod import;
pub(crate) mod inbox;
pub mod inputs;
mod kpi;
mod list;
mod mail;
pub mod memory;
mod operation;
mod pipeline;
mod plan;
mod results;
pub(crate) mod resumable;
mod runs;
mod scope;
mod squad;
mod stats;
mod status;
mod step_show;
mod task;
mod transcript;
pub mod wiki;

pub use activity::{Activity, AgentAtWork};
pub use approval::{
    Answered, Approval, ApprovalList, ApprovalRequest, Approvals, Approve, Continuation, Decision, Deny,
};
pub use board::{Board, BoardFile, BoardRun, BoardSquad, BoardView, SquadState, WaitingOutput};
pub use budget::{Allowance, Budget, BudgetReport, Dashboard, Overview, Spending};
pub use changes::{RunChanges, RunDiff, RunUndo, UndoReport};
pub use feedback::{Feedback, FeedbackAdd, FeedbackShow, SquadFeedback};
pub use goal::{GoalComplete, GoalList, GoalProgress, GoalSet, Goals, SquadGoals};
pub use import::{Import, Imported, ImportedAgent};
pub use inbox::{
    Inbox, InboxCost, InboxDismiss, InboxItem, InboxKind, InboxLeftOut, InboxView, note_broken_routines, note_cycle_job,
};
pub(crate) use kpi::kpi_layer;
pub use kpi::{KpiHistory, KpiRecord, KpiShow, KpiStanding, KpiTrend, KpiValue, Kpis};
pub use list::{List, ListedAgent, ListedSquad, Listing};
pub use mail::{MailCheck, MailCount, MailList, MailRead, MailSend, Mailbox};
pub use operation::from_json;
pub(crate) use operation::to_json;
pub use operation::{Access, Entry, Operation, Scope};
pub(crate) use pipeline::pipeline_listing;
pub use pipeline::{ListedPipeline, PipelineList, PipelineListing};
pub use plan::squad_schedule;
pub use plan::{Phases, Plan};
pub use results::{Produced, Results, ResultsReport};
pub use resumable::{Resumability, RunResumable};
pub use runs::{RunList, RunRow, RunShow, Runs, Stop, Stopping};
pub(crate) use scope::age;
pub use squad::{PauseState, SquadAdd, SquadAdded, SquadPause, SquadUnpause};
pub(crate) use stats::count_idle_cycle;
pub use stats::{Stats, StatsReport, Tally};
pub use status::{SquadStatus, Status, StatusReport};
pub use step_show::{StepDetail, StepShow};
pub use task::{TaskAdd, TaskBlock, TaskBoard, TaskClaim, TaskDone, TaskList, TaskRelease};
pub use transcript::{RunTranscript, Transcript, TranscriptCall, TranscriptReply, TranscriptStep};

pub use crate::changes::{ChangeKind, ChangedBy, ChangedFile, UndoOutcome, UndoneFile};

/// The operations that need nothing but the files.
pub(crate) fn entries() -> Vec<Entry> {
    vec![
        Entry::of::<List>(),
        Entry::of::<Status>(),
        Entry::of::<Inbox>(),
        Entry::of::<InboxDismiss>(),
        Entry::of::<Runs>(),
        Entry::of::<RunShow>(),
        Entry::of::<RunTranscript>(),
        Entry::of::<RunDiff>(),
        Entry::of::<RunUndo>(),
        Entry::of::<RunResumable>(),
        Entry::of::<Stop>(),
        Entry::of::<Approvals>(),
        Entry::of::<Approve>(),
        Entry::of::<Deny>(),
        Entry::of::<Results>(),
        Entry::of::<Plan>(),
        Entry::of::<SquadAdd>(),
        Entry::of::<SquadPause>(),
        Entry::of::<SquadUnpause>(),
        Entry::of::<GoalSet>(),
        Entry::of::<GoalList>(),
        Entry::of::<GoalProgress>(),
        Entry::of::<GoalComplete>(),
        Entry::of::<KpiRecord>(),
        Entry::of::<KpiShow>(),
        Entry::of::<KpiTrend>(),
        Entry::of::<FeedbackAdd>(),
        Entry::of::<FeedbackShow>(),
        Entry::of::<memory::MemoryWrite>(),
        Entry::of::<memory::MemoryRead>(),
        Entry::of::<memory::MemoryQuery>(),
        Entry::of::<memory::MemoryList>(),
        Entry::of::<memory::MemorySync>(),
        Entry::of::<memory::MemoryArchive>(),
        Entry::of::<memory::MemoryErase>(),
        Entry::of::<memory::FactKeep>(),
        Entry::of::<memory::FactRetire>(),
        Entry::of::<memory::Learn>(),
        Entry::of::<memory::LearningsShow>(),
        Entry::of::<MailSend>(),
        Entry::of::<MailList>(),
        Entry::of::<MailRead>(),
        Entry::of::<MailCheck>(),
        Entry::of::<TaskAdd>(),
        Entry::of::<TaskClaim>(),
        Entry::of::<TaskBlock>(),
        Entry::of::<TaskDone>(),
        Entry::of::<TaskRelease>(),
        Entry::of::<TaskList>(),
        Entry::of::<wiki::WikiAdd>(),
        Entry::of::<wiki::WikiSearch>(),
        Entry::of::<wiki::WikiLint>(),
        Entry::of::<PipelineList>(),
        Entry::of::<Import>(),
        Entry::of::<Stats>(),
        Entry::of::<Budget>(),
        Entry::of::<Dashboard>(),
        Entry::of::<Board>(),
        Entry::of::<StepShow>(),
    ]
}
