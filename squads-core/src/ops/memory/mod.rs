//! What agents and people remember: Markdown logs under `.agents/memory`.
//!
//! No name leads out of that folder, and for an agent no link does either.

mod archive;
mod erase;
mod facts;
mod folder;
mod log;
mod query;
mod read;
mod sync;
mod write;

pub use archive::{Archived, ArchivedLog, MemoryArchive};
pub use erase::{Erased, MemoryErase};
pub(crate) use facts::names_no_fact;
pub use facts::{FactKeep, FactRetire};
pub use folder::MemoryFile;
pub(super) use folder::path;
pub use log::append_entry;
pub use query::MemoryQuery;
pub(super) use read::newest_passages;
pub use read::{LearningsShow, MemoryFiles, MemoryList, MemoryRead, MemoryText, MemoryTexts, Passage, Passages};
pub use sync::{MemorySync, Synced};
pub(super) use write::write;
pub use write::{Learn, MemoryKind, MemoryWrite, Written};
