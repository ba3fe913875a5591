//! The models that squads can call, and the choice among them.
//!
//! Keys, addresses and `PATH` come from the workspace's variables, never from the process's own.

mod access;
pub(crate) mod catalog;
pub(crate) mod commands;
mod connect;
#[cfg(feature = "http")]
mod http;
mod names;
mod reach;
mod refusal;
pub(crate) mod remote;
mod route;
mod scripted;
pub(crate) mod webhook;

pub use catalog::Price;
pub(crate) use connect::{billing, connect, connect_for, vendor_command};
#[cfg(feature = "http")]
pub(crate) use http::client::{Setup as WebSetup, root_cause, shared as web_client};
pub(crate) use names::{Name, Tier};
pub(crate) use reach::{Reach, reach};
pub(crate) use refusal::Refusal;
pub(crate) use route::is_vendor_command;
pub use route::{Route, Wanted};
pub(crate) use route::{model_for, route, route_elsewhere, serves};
pub use scripted::Scripted;
