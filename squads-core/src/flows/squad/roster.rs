//! Who takes part in a job, and what other squads hand them. It is journaled, so a resumed run has the same.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::job::SquadJob;
use super::results::{Handoff, handoff, latest_result};
use crate::model::{Agent, Role, is_name_of};
use crate::ops::squad_schedule;
use crate::store::{Store, Team};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Roster {
    /// Absent if there is none, or nobody to lead.
    pub lead: Option<String>,
    pub members: Vec<Colleague>,
    /// The results of the squads that it waits for.
    upstream: Vec<(String, String)>,
    pub problems: Vec<String>,
    /// Whether a person has set `max_tier`. If not, a lead cannot pick the strong tier.
    pub has_ceiling: bool,
    /// Whether none of its agents has memory, so that the squad keeps none either.
    #[serde(default)]
    pub lacks_memory: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Colleague {
    pub id: String,
    pub role: Role,
    pub purpose: Option<String>,
    pub has_mail: bool,
}

impl Roster {
    pub fn read(store: &Store, job: &SquadJob) -> Result<Self> {
        let team = store.definitions().team(&job.squad)?;
        let (lead, members) = taking_part(store, &team, job)?;
        if members.is_empty() {
            return Err(team.problems.first().cloned().unwrap_or_else(|| {
                let hint = format!(
                    "add one as a Markdown file in {}",
                    store.shown(&store.definitions().squad_folder(&job.squad))
                );
                Error::usage(format!("the squad {} has no agents to run", job.squad)).with_hint(hint)
            }));
        }
        let colleague = |agent: Arc<Agent>| {
            let listed = team.squad.member(&agent.id).and_then(|member| member.purpose.clone());
            let has_mail = store.mailbox().unread(&agent.address()).is_ok_and(|mail| !mail.is_empty());
            Colleague {
                has_mail,
                id: agent.id.clone(),
                role: agent.role,
                purpose: listed.or(agent.description.clone()),
            }
        };
        let left_out = |problem| format!("an agent of {} is left out: {problem}", job.squad);
        Ok(Self {
            lead,
            members: members.into_iter().map(colleague).collect(),
            has_ceiling: team.squad.max_tier.or(store.settings().max_tier).is_some(),
            lacks_memory: team.agents.iter().all(|agent| !agent.memory),
            upstream: upstream(store, job)?,
            problems: team.problems.iter().map(left_out).collect(),
        })
    }

    /// The member that a lead means by `name`, which may start with the squad's.
    pub fn member(&self, name: &str) -> Option<&Colleague> {
        let name = name.rsplit('/').next()?.trim_start_matches('@');
        self.members.iter().find(|member| is_name_of(&member.id, name))
    }

    pub fn upstream(&self) -> Handoff {
        self.upstream.iter().map(|(squad, result)| handoff(&format!("The squad {squad}"), result)).collect()
    }
}

fn taking_part(store: &Store, team: &Team, job: &SquadJob) -> Result<(Option<String>, Vec<Arc<Agent>>)> {
    let (squad, lead) = (&team.squad, team.lead());
    let named = |name: &String| match team.agents.iter().find(|agent| agent.answers_to(name)) {
        Some(agent) => Ok(Arc::clone(agent)),
        None => store.definitions().agent(&format!("{}/{name}", squad.id)).map(|(_, agent)| agent),
    };
    if !job.agents.is_empty() {
        return Ok((None, job.agents.iter().map(named).collect::<Result<_>>()?));
    }
    if job.lead_only && lead.is_none() {
        return Err(Error::usage(format!("the squad {} has no lead", squad.id))
            .with_hint("name one with `lead:` in its SQUAD.md"));
    }
    let is_invited = |agent: &Agent| {
        squad.conversation_agents.as_ref().is_none_or(|names| names.iter().any(|name| agent.answers_to(name)))
    };
    let is_member = |agent: &&Arc<Agent>| {
        let is_skipped = job.lead_only || job.skips_verifiers && agent.role == Role::Verifier;
        lead != Some(agent) && is_invited(agent) && !is_skipped
    };
    let mut members: Vec<_> = team.agents.iter().filter(is_member).cloned().collect();
    let place = |agent: &Agent| squad.pipeline.iter().position(|name| agent.answers_to(name)).unwrap_or(usize::MAX);
    members.sort_by_key(|agent| (agent.role == Role::Verifier, place(agent)));
    Ok(match lead {
        Some(lead) if members.is_empty() => (None, vec![Arc::clone(lead)]),
        lead => (lead.map(|lead| lead.id.clone()), members),
    })
}

fn upstream(store: &Store, job: &SquadJob) -> Result<Vec<(String, String)>> {
    let (schedule, mut results) = (squad_schedule(store)?, Vec::new());
    for (earlier, _, _) in schedule.waits().filter(|(_, later, _)| *later == job.squad) {
        let unsaved = job.unsaved_results.iter().rfind(|(squad, _)| squad == earlier);
        let saved = || Ok(latest_result(store, earlier)?.map(|result| (earlier.to_owned(), result)));
        results.extend(unsaved.map_or_else(saved, |result| Ok::<_, Error>(Some(result.clone())))?);
    }
    Ok(results)
}
