//! What agents and people remember: Markdown logs under `.agents/memory`.

mod log;

pub(crate) use log::append_entry;
