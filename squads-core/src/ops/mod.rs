//! What people and agents can do to a workspace without calling a model.
//!
//! Each operation is a type, defined once. The command, the bindings and the agents' tools all
//! reach it through its [`Entry`].

pub mod memory;
mod operation;

pub use operation::{Access, Entry, Operation, Scope};

/// The operations that need nothing but the files.
pub(crate) fn entries() -> Vec<Entry> {
    vec![]
}
