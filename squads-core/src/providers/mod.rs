//! The models that squads can call, and the choice among them.
//!
//! Keys, addresses and `PATH` come from the workspace's variables, never from the process's own.

mod access;
pub mod catalog;
mod commands;
mod connect;
#[cfg(feature = "http")]
mod http;
mod names;
mod refusal;
pub(crate) mod remote;
mod route;
mod scripted;
pub(crate) mod webhook;

pub use connect::connect;
pub(crate) use connect::vendor_command;
#[cfg(feature = "http")]
pub(crate) use http::client::{root_cause, shared as web_client};
pub(crate) use names::{Name, Tier};
pub(crate) use route::route_elsewhere;
pub(crate) use route::serves;
pub use route::{Route, Wanted, model_for, route};
pub use scripted::Scripted;
