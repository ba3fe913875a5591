//! What steps did to files: recording it, showing it and taking it back.
//!
//! A file tool names its paths, which are copied before it writes. A program names none, so a *snapshot* of its
//! working folder is kept, and compared by `stat` when a *window* opens and closes. Either way the versions go into the
//! run's own folder. A step that writes nothing and runs no program never comes here.

mod actor;
mod ignores;
mod index;
mod leaks;
mod log;
mod name;
mod pack;
mod patch;
mod record;
mod recorder;
mod reflog;
mod restore;
mod revert;
mod scan;
mod snapshot;
pub mod tree;
mod undo;
mod unified;
mod version;
mod window;

pub use actor::Actor;
pub use ignores::{RuleReader, Rules as IgnoreRules, is_built, is_filled_by_tools};
pub use log::ChangedBy;
pub use name::{in_checkout, in_worktree};
pub use patch::{ChangeKind, ChangedFile};
pub use record::ChangeRecord;
pub use recorder::Recorder;
pub use scan::is_our_own;
pub use undo::{UndoOutcome, UndoPlan, UndoneFile};
pub use window::Window;
