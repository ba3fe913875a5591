//! The types that a workspace is read into. Nothing here knows which format was on disk.

mod agent;
mod attachment;
mod checks;
mod env;
mod mail;
mod mcp;
mod memory;
mod metadata;
mod money;
pub(crate) mod number;
mod role;
mod sandbox;
mod secret_values;
mod secrets;
mod settings;
pub mod spelled;
mod squad;
mod task;
mod tier;
mod usage;
mod vendor;

pub use agent::is_name_of;
pub use agent::{Agent, Skill};
pub use attachment::Attachment;
pub use checks::AnswerChecks;
pub use env::Env;
pub use mail::{HUMAN, Mail, MailPriority};
pub use mcp::McpServerConfig;
pub use memory::Memory;
pub use metadata::Metadata;
pub(crate) use metadata::check_metadata;
pub use money::{Caps, Money};
pub use role::Role;
pub use sandbox::{SandboxOff, SandboxOpenings, SandboxSettings};
pub use secrets::Secrets;
pub(crate) use secrets::{REDACTED, value_of};
pub use settings::{ModelSettings, Settings, WebhookFormat};
pub use squad::{Goal, Kpi, Member, Routine, Squad, SquadModels, Trigger};
pub use task::{Task, TaskChange, TaskHolder, TaskStatus};
pub use tier::Tier;
pub use usage::Usage;
pub use vendor::{ApiKey, OpenAiApi, Payer, ProviderSettings};
pub(crate) use vendor::{Transport, Vendor};

/// Front matter keys that squads has no field for, kept as they were written.
pub type Extra = serde_json::Map<String, serde_json::Value>;
