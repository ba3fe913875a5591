//! The order in which a workspace's squads run.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::schedule::{Node, Schedule, Wait};
use crate::store::Store;

/// The schedule of all squads. A broken one is there with nothing to wait for, so it stops only those that need it.
pub fn squad_schedule(store: &Store) -> Result<Schedule> {
    let node = |id: String| match store.definitions().squad(&id) {
        Ok(squad) => Node::from(&*squad),
        Err(_) => Node { id, ..Node::default() },
    };
    Schedule::with_faults("squad", store.definitions().squad_ids()?.into_iter().map(node))
}

/// Works out the order in which the squads run.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {}

/// The order of the squads.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Phases {
    /// Squad ids in groups, each of which waits only for earlier groups.
    pub phases: Vec<Vec<String>>,
    /// The squads that unattended runs skip.
    pub paused: Vec<String>,
    /// The same order as a Mermaid flowchart.
    pub mermaid: String,
    /// The places where `depends_on` overruled a `phase`.
    pub conflicts: Vec<Error>,
    /// What is wrong with the squads that cannot run.
    pub problems: Vec<Error>,
}

impl Operation for Plan {
    const NAME: &'static str = "plan";
    type Output = Phases;

    fn apply(self, scope: &Scope<'_>) -> Result<Phases> {
        let schedule = squad_schedule(scope.store)?.faultless()?;
        let (paused, problems) = scope.each_squad(None, |squad| Ok(squad.paused.then(|| squad.id.clone())))?;
        Ok(Phases {
            phases: schedule.phases().iter().map(|phase| phase.iter().map(|id| (*id).to_owned()).collect()).collect(),
            paused: paused.into_iter().flatten().collect(),
            mermaid: mermaid(&schedule),
            conflicts: schedule.conflicts().to_vec(),
            problems,
        })
    }
}

/// Nodes are numbered and labels escaped, since a squad may be named `end` or hold a quote.
fn mermaid(schedule: &Schedule) -> String {
    let escape = |c: char| if c.is_alphanumeric() || c == '-' { c.to_string() } else { format!("#{};", c as u32) };
    let (mut chart, mut places) = ("flowchart LR\n".to_owned(), HashMap::new());
    for (phase, ids) in (1..).zip(schedule.phases()) {
        chart += &format!("  subgraph phase{phase} [\"Phase {phase}\"]\n");
        for id in ids {
            chart += &format!("    s{}[\"{}\"]\n", places.len(), id.chars().map(escape).collect::<String>());
            places.insert(id, places.len());
        }
        chart += "  end\n";
    }
    for (earlier, later, wait) in arrows(schedule) {
        let arrow = if wait == Wait::Needs { "-->" } else { "-.->" };
        chart += &format!("  s{} {arrow} s{}\n", places[earlier], places[later]);
    }
    chart
}

/// The waits that a picture shows: each need, and of the rest those on the phase just before.
pub(super) fn arrows(schedule: &Schedule) -> impl Iterator<Item = (&str, &str, Wait)> {
    let numbered = schedule.phases().into_iter().zip(1_usize..);
    let phase: HashMap<_, _> = numbered.flat_map(|(ids, phase)| ids.into_iter().map(move |id| (id, phase))).collect();
    schedule.waits().filter(move |(earlier, later, wait)| *wait == Wait::Needs || phase[earlier] + 1 == phase[later])
}
