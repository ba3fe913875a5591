//! Compiles the built-in flows as a user's crate would, so that they cannot lean on anything private.

pub use squads_core::*;

#[path = "../src/flows/mod.rs"]
#[allow(dead_code, unused_imports, hidden_glob_reexports, reason = "the rest of the core is what uses them")]
mod flows;
