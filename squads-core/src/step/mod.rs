//! One agent turn: compile, reserve money, call the provider, retry, journal, settle.
//!
//! Budgets, retries, redaction and crash recovery are written here once. A flow sees only a
//! [`Run`], on which it takes steps and has effects.

mod call;
mod charge;
mod event;
mod host;
mod options;
mod post;
mod prompt;
mod run;
mod turn;

pub use event::Event;
pub(crate) use host::{Host, Link};
pub use options::RunOptions;
pub(crate) use prompt::PromptSpec;
pub use run::Run;
pub use turn::{Answer, Step};
