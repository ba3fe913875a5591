//! The models that squads can call, and the choice among them.
//!
//! Keys, addresses and `PATH` come from the workspace's variables, never from the process's own.

mod access;
pub mod catalog;
mod names;
mod route;

pub use route::{Route, Wanted, model_for, route};
