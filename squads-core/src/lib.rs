//! Runs teams of AI agents from a folder of Markdown files.
//!
//! Start from a [`Workspace`]: it compiles an agent's prompt, starts one of the [`flows`] and does any of the [`ops`].
//! [`fit`] puts layers of your own into a token limit, and [`fit_messages`] a conversation.
//! [`provider::Provider`], [`tool::Tool`] and [`flow::Flow`] bring
//! a model, a tool and a flow of your own.

mod changes;
mod context;
mod error;
pub mod flow;
pub mod flows;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
pub mod github;
mod journal;
mod ledger;
mod messages;
pub mod model;
pub mod ops;
pub mod parse;
pub mod policy;
pub mod process;
pub mod provider;
pub mod providers;
mod rank;
mod runtime;
pub mod sandbox;
pub mod schedule;
pub mod seal;
pub mod spans;
mod step;
pub mod store;
pub mod supervisors;
mod threads;
mod tokens;
pub mod tool;
mod tools;
mod workspace;
pub mod worktree;

/// For implementing [`provider::Provider`].
pub use async_trait::async_trait;
pub use context::{
    BlockReason, Context, ContextDiff, Keep, Layer, LayerChange, LayerReceipt, LayerStatus, TakenBlock, fit, fit_for,
};
pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use journal::{RunResult, RunStatus, StepSummary};
pub use messages::{FittedMessages, MessageFormat, MessageOptions, MessageReceipt, fit_messages};
pub use providers::remote::WorkerOptions;
pub use step::{Event, RunOptions, ValueCheck};
pub use store::Initialised;
pub use tokens::{Tokenizer, count_tokens};
pub use tools::ToolOutput;
pub use workspace::{
    CompileOptions, Driver, InitOptions, KeptBecause, KeptRun, OpenOptions, Prune, Pruned, RunHandle, SinceLastRun,
    TextPlace, ToolServer, Why, Workspace, doctor, flow_entries, operations,
};

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
