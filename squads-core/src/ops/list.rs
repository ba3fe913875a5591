//! Who is in the workspace. A broken file is reported, and hides nothing but itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::model::{Agent, Role};
use crate::store::Team;

/// Lists the squads and their agents.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

/// The squads and their agents.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Listing {
    /// By id.
    pub squads: Vec<ListedSquad>,
    /// The files that could not be read, and so are not listed.
    pub problems: Vec<Error>,
}

/// One squad.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedSquad {
    /// The folder's name.
    pub id: String,
    /// A label for people.
    pub name: String,
    /// What it is for.
    pub mission: Option<String>,
    /// The id of the agent that leads it.
    pub lead: Option<String>,
    /// The squads it waits for.
    pub depends_on: Vec<String>,
    /// Whether unattended runs skip it.
    pub paused: bool,
    /// In the order of its roster.
    pub agents: Vec<ListedAgent>,
}

/// One agent.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedAgent {
    /// The file's stem.
    pub id: String,
    /// Decides what it sees.
    pub role: Role,
    /// The model or tier that its file names.
    pub model: Option<String>,
    /// The only tools it may use. Absent if it declares none.
    pub tools: Option<Vec<String>>,
    /// Tools it may never use.
    pub disallowed_tools: Vec<String>,
    /// What it is for.
    pub description: Option<String>,
}

impl Operation for List {
    const NAME: &'static str = "list";
    type Output = Listing;

    fn apply(self, scope: &Scope<'_>) -> Result<Listing> {
        let (teams, problems) = scope.store.definitions().teams()?;
        Ok(Listing { squads: teams.iter().map(ListedSquad::of).collect(), problems })
    }
}

impl ListedSquad {
    pub(super) fn of(team: &Team) -> Self {
        Self {
            id: team.squad.id.clone(),
            name: team.squad.name.clone(),
            mission: team.squad.mission.clone(),
            lead: team.lead().map(|lead| lead.id.clone()),
            depends_on: team.squad.depends_on.clone(),
            paused: team.squad.paused,
            agents: team.agents.iter().map(|agent| ListedAgent::of(agent)).collect(),
        }
    }
}

impl ListedAgent {
    fn of(agent: &Agent) -> Self {
        Self {
            id: agent.id.clone(),
            role: agent.role,
            model: agent.model.clone(),
            tools: agent.tools.clone(),
            disallowed_tools: agent.disallowed_tools.clone(),
            description: agent.description.clone(),
        }
    }
}
