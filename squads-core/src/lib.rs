//! Runs teams of AI agents from a folder of Markdown files.

mod error;
mod ledger;
pub mod model;
pub mod ops;
mod parse;
pub mod policy;
pub mod process;
pub mod provider;
pub mod providers;
mod schedule;
mod store;
mod workspace;

pub use error::{Error, ErrorKind, Result};
pub use store::Initialised;
pub use workspace::{InitOptions, OpenOptions, Workspace, doctor, operations};
