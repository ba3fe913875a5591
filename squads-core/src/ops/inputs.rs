//! What reaches a squad from outside, as checksums that tell when it has changed.
//!
//! Only words count, so a checkout or another line ending is no change. Neither is what an evaluation
//! writes, nor what agents do with their tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::error::Result;
use crate::model::{Agent, Goal, Role, Task, TaskStatus};
use crate::parse::own_sections;
use crate::store::{FileDeps, Saved, Store, Team, files};

/// The title of an evaluation's entries in a squad's `feedback.md`.
pub const EVALUATION: &str = "Evaluation of your latest result";
const RULES: [&str; 3] = [".agents/BUSINESS_BRIEF.md", ".agents/config/SYSTEM.md", ".agents/SYSTEM.md"];
const OF_COMPANY: [&str; 5] = ["directives.md", "strategy.md", "company.md", "feedback.md", "BUSINESS_BRIEF.md"];
const OF_SQUAD: [&str; 3] = ["priorities.md", "goals.md", "feedback.md"];

/// Checksums, by the words for a change in each. An input that is new or differs is a change; one that went is none.
pub type Inputs = BTreeMap<String, u64>;

/// What the inputs of every squad are made from, read once for them all.
pub struct Sources<'a> {
    store: &'a Store,
    own: OwnWrites,
    open_tasks: Vec<Task>,
    squad_ids: Vec<String>,
}

impl<'a> Sources<'a> {
    /// Reads them once, for all squads.
    pub fn read(store: &'a Store) -> Result<Self> {
        let deps = &mut FileDeps::default();
        let (mut open_tasks, _) = store.task_board().list_with(deps, false)?;
        open_tasks.retain(|task| task.status == TaskStatus::Open);
        Ok(Self {
            store,
            own: OwnWrites::read(store)?,
            open_tasks,
            squad_ids: store.definitions().squad_ids_with(deps)?,
        })
    }

    /// What people and other squads have put before `team`. A new source of work adds its entries here.
    pub fn inputs_of(&self, team: &Team) -> Result<Inputs> {
        let (store, squad, mut inputs) = (self.store, &team.squad, Inputs::new());
        let mut add = |path: &Path, sum| inputs.insert(format!("{} changed", store.shown(path)), sum);
        let definitions = RULES.iter().map(Path::new).chain(team.agents.iter().map(|agent| &*agent.path));
        for path in definitions.map(|path| store.root().join(path)) {
            add(&path, of_file(&path)?);
        }
        add(&squad.path, apart_from_progress(&store.root().join(&squad.path), &squad.goals)?);
        for path in in_memory(store, team) {
            add(&path, self.own.counted(&store.shown(&path), of_file(&path)?));
        }
        inputs.extend(self.post(team)?.into_iter().map(|what| (what, 0)));
        Ok(inputs)
    }

    /// The squads that `team` names in its `depends_on`.
    pub fn needed_by(&self, team: &Team) -> impl Iterator<Item = &String> {
        let names: Vec<String> = team.squad.depends_on.iter().map(|name| name.to_lowercase()).collect();
        self.squad_ids.iter().filter(move |id| !names.is_empty() && names.contains(&id.to_lowercase()))
    }

    /// The unread mail and the open tasks that others have for `team` or its agents.
    fn post(&self, team: &Team) -> Result<Vec<String>> {
        let is_outsider = |sender: &str| sender.split_once('/').is_none_or(|(squad, _)| squad != team.squad.id);
        let (store, deps, mut post) = (self.store, &mut FileDeps::default(), Vec::new());
        for address in team.agents.iter().map(|agent| agent.address()) {
            let unread = store
                .mailbox()
                .unread_with(deps, &address)?
                .into_iter()
                .filter_map(|it| store.mailbox().open(&it).ok().flatten());
            post.extend(
                unread.filter(|mail| is_outsider(&mail.from)).map(|mail| format!("{address} has mail, {}", mail.id)),
            );
        }
        for address in team.agents.iter().map(|agent| agent.address()).chain([team.squad.id.clone()]) {
            let tasks = self.open_tasks.iter().filter(|task| task.to.as_ref() == Some(&address));
            let tasks = tasks.filter(|task| task.history.first().is_none_or(|it| is_outsider(&it.by)));
            post.extend(tasks.map(|task| format!("{address} has the task {}", task.id)));
        }
        Ok(post)
    }
}

/// The inputs that agents can write to as well as people.
fn in_memory(store: &Store, team: &Team) -> Vec<PathBuf> {
    let folder = store.memory(&team.squad.id);
    let agents = team.agents.iter().map(|agent| agent.id.clone()).chain([format!("{}-lead", team.squad.id)]);
    let of_agents = agents.map(|agent| folder.join(agent).join("feedback.md"));
    let of_company = OF_COMPANY.map(|file| store.memory("company").join(file));
    OF_SQUAD.map(|file| folder.join(file)).into_iter().chain(of_agents).chain(of_company).collect()
}

fn of_file(path: &Path) -> Result<u64> {
    Ok(checksum([&*own_sections::peoples_part(&files::read_text(path)?.unwrap_or_default(), EVALUATION)]))
}

/// Agents report progress on goals and tick them off, and can change nothing else in a `SQUAD.md`.
fn apart_from_progress(path: &Path, goals: &[Goal]) -> Result<u64> {
    let text = files::read_text(path)?.unwrap_or_default();
    let goal_at = |number| goals.iter().find(|goal| goal.line == number).map(|goal| goal.text.as_str());
    Ok(checksum(text.lines().zip(1..).map(|(line, number)| goal_at(number).unwrap_or(line))))
}

/// The same for texts that differ only in their spacing.
pub fn checksum<'a>(texts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = Xxh3::new();
    for word in texts.into_iter().flat_map(str::split_whitespace) {
        hasher.update(word.as_bytes());
        hasher.update(b" ");
    }
    hasher.digest()
}

/// For each file that a tool has changed: its checksum since, and the one that people had left it with.
#[derive(Default, Serialize, Deserialize)]
struct OwnWrites(BTreeMap<String, (u64, u64)>);

impl Saved for OwnWrites {
    const FILE: &'static str = "own-writes.json";
}

impl OwnWrites {
    fn counted(&self, file: &str, sum: u64) -> u64 {
        self.0.get(file).filter(|(since, _)| *since == sum).map_or(sum, |(_, peoples)| *peoples)
    }
}

/// Held while an agent's tools run. What changes meanwhile is taken for their work, and makes no squad due.
///
/// An edit that a person makes before or after it still counts, even in the same file.
pub struct ToolsAtWork<'a> {
    store: &'a Store,
    before: BTreeMap<PathBuf, u64>,
}

impl<'a> ToolsAtWork<'a> {
    /// For one call of a tool. It is over in a moment, and reaches another squad's files only by naming that squad.
    pub fn briefly(store: &'a Store, agent: &Agent, arguments: &Value) -> Self {
        let named = arguments.to_string().to_lowercase();
        Self::on(store, |squad| squad == agent.squad || named.contains(&squad.to_lowercase()), |_| true)
    }

    /// For a vendor's session. People have minutes to edit in, so only the agent's own squad's files are taken for its work.
    pub fn in_session(store: &'a Store, agent: &Agent) -> Self {
        let (folder, judges) = (store.memory(&agent.squad), agent.role == Role::Evaluator);
        Self::on(store, |squad| judges || squad == agent.squad, |path| judges || path.starts_with(&folder))
    }

    fn on(store: &'a Store, has_squad: impl Fn(&str) -> bool, has_file: impl Fn(&Path) -> bool) -> Self {
        let (has_autopilot, deps) =
            (OwnWrites::path(store).parent().is_some_and(Path::is_dir), &mut FileDeps::default());
        let squads = has_autopilot.then(|| store.definitions().squad_ids_with(deps).ok()).flatten().unwrap_or_default();
        let teams = squads
            .iter()
            .filter(|squad| has_squad(squad))
            .filter_map(|squad| store.definitions().team_with(deps, squad).ok());
        let paths: BTreeSet<_> = teams.flat_map(|team| in_memory(store, &team)).filter(|path| has_file(path)).collect();
        Self {
            store,
            before: paths.into_iter().filter_map(|path| of_file(&path).ok().map(|sum| (path, sum))).collect(),
        }
    }
}

impl Drop for ToolsAtWork<'_> {
    fn drop(&mut self) {
        for (path, before) in &self.before {
            let Some(after) = of_file(path).ok().filter(|after| after != before) else { continue };
            let file = self.store.shown(path);
            // If this cannot be saved, the squad runs once more than it had to.
            OwnWrites::change(self.store, |own| {
                let peoples = own.counted(&file, *before);
                // A window that overlaps this one may have recorded the change already.
                if own.counted(&file, after) == after {
                    own.0.insert(file, (after, peoples));
                }
            })
            .ok();
        }
    }
}
