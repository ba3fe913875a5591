//! Runs teams of AI agents from a folder of Markdown files.

mod error;
mod ledger;
pub mod model;
mod parse;
pub mod policy;
pub mod process;
pub mod provider;
pub mod providers;
mod store;

pub use error::{Error, ErrorKind, Result};
