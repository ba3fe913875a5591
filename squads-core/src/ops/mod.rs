//! What people and agents can do to a workspace without calling a model.
//!
//! Each operation is a type, defined once. The command, the bindings and the agents' tools all
//! reach it through its [`Entry`].

mod list;
pub mod memory;
mod operation;
mod status;

pub use list::{List, ListedAgent, ListedSquad, Listing};
pub use operation::{Access, Entry, Operation, Scope};
pub use status::{SquadStatus, Status, StatusReport};

/// The operations that need nothing but the files.
pub(crate) fn entries() -> Vec<Entry> {
    vec![Entry::of::<List>(), Entry::of::<Status>()]
}
