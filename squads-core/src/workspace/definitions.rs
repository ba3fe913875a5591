//! Starting a workspace, and reading what it defines as typed values.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Workspace;
use crate::error::{Error, Result};
use crate::model::{Agent, Settings, Skill, Squad, Vendor};
use crate::store::{Initialised, templates};

/// How to start a workspace.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InitOptions {
    /// The provider to name in a new `.squads/config.yml`.
    pub provider: Option<String>,
    /// `company` for four squads, which is the default, `engineering` for pull requests from issues, `blog` for a pipeline, or `team` for a team that talks by mail.
    pub template: Option<String>,
}

impl Workspace {
    /// Writes the files of a template into `folder`. No file is replaced.
    pub fn init(folder: impl AsRef<Path>, options: &InitOptions) -> Result<Initialised> {
        let provider = options.provider.as_deref();
        if let Some(name) = provider.filter(|name| Vendor::named(name).is_none()) {
            return Err(Error::unknown("provider", name, Vendor::ALL.iter().map(|vendor| vendor.name)));
        }
        templates::write(folder.as_ref(), options.template.as_deref(), provider)
    }

    /// The settings that the workspace was opened with.
    pub fn settings(&self) -> &Settings {
        &self.host.store.settings
    }

    /// A squad as its file defines it.
    pub fn squad(&self, id: &str) -> Result<Arc<Squad>> {
        self.host.store.definitions().squad(id)
    }

    /// The agent at `squad/agent` as its file defines it.
    pub fn agent(&self, address: &str) -> Result<Arc<Agent>> {
        Ok(self.host.store.definitions().agent(address)?.1)
    }

    /// The skills that the agent at `squad/agent` gets.
    pub fn skills(&self, address: &str) -> Result<Vec<Skill>> {
        let (squad, agent) = self.host.store.definitions().agent(address)?;
        self.host.store.definitions().skills(&squad, &agent)
    }
}
