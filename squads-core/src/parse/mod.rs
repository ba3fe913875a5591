//! Text to types. Nothing here touches the disk.

pub mod agency;
mod agent;
pub mod checks;
mod config;
mod conflict;
pub mod dates;
mod document;
mod dotenv;
pub mod entries;
pub mod fences;
pub mod fields;
pub mod front_matter;
mod goals;
mod keys;
pub mod markdown;
pub mod markers;
pub mod own_sections;
pub mod post;
pub mod rewrite;
mod roles;
pub mod rust_tests;
mod squad;
mod stray;
pub mod task_context;
mod tool_limits;
mod typography;
pub mod variables;
pub mod wiki;
pub mod yaml;

pub use agent::agent;
pub use config::{provider, settings};
pub use conflict::{conflict_in_words, refuse_conflict};
pub use document::Document;
pub use dotenv::dotenv;
pub use goals::goals;
pub use squad::squad;
