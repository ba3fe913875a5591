//! Adding, pausing and unpausing a squad.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::model::Squad;
use crate::parse;
use crate::parse::entries::one_line;
use crate::parse::rewrite::{quoted, with_key};
use crate::store::files;

const LONGEST_ID: usize = 64;
/// Keeps the status that a pause replaced, so that unpausing can put it back.
const WAS: &str = " # was: ";

/// Adds a squad with a lead agent.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SquadAdd {
    /// Its name. In lower case, with `-` for spaces, this is also its id.
    pub name: String,
    /// What it is for.
    pub mission: Option<String>,
    /// Its first goal.
    pub goal: Option<String>,
    /// The model or tier for its agents.
    pub model: Option<String>,
    /// Replace a squad of this name, keeping a copy of each file that changes.
    #[serde(default)]
    pub force: bool,
}

/// A new squad.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SquadAdded {
    /// Its id.
    pub squad: String,
    /// The files that were written, from the workspace's root.
    pub files: Vec<String>,
    /// The copies of the files that they replaced.
    pub backups: Vec<String>,
}

impl Operation for SquadAdd {
    const NAME: &'static str = "squad_add";
    type Output = SquadAdded;

    fn apply(self, scope: &Scope<'_>) -> Result<SquadAdded> {
        let store = scope.store;
        let name = scope.one_line("a squad's name", &self.name)?;
        let id = name.to_lowercase().replace(' ', "-");
        let is_plain = id.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
        if !is_plain || !id.starts_with(char::is_alphanumeric) || id.chars().count() > LONGEST_ID {
            return Err(Error::usage(format!("`{name}` cannot be a squad's name"))
                .with_hint(format!("use up to {LONGEST_ID} letters, digits and dashes, as in `customer-care`")));
        }
        let definition = self.definition(scope, &name)?;
        let _lock = store.lock_edits()?;
        let existing = store.definitions().squad_ids()?.into_iter().find(|other| other.to_lowercase() == id);
        let folder = store.definitions().squad_folder(existing.as_deref().unwrap_or(&id));
        let (lead, lead_file) = (lead(&name), folder.join("lead.md"));
        let lead_differs = files::read(&lead_file)?.is_some_and(|old| old != lead.as_bytes());
        if !self.force && (existing.is_some() || lead_differs) {
            return Err(Error::usage(format!("{} is there already", store.shown(&folder)))
                .with_hint("choose another name, or give --force to replace it and keep a copy"));
        }
        let mut added = SquadAdded { squad: existing.unwrap_or(id), files: Vec::new(), backups: Vec::new() };
        // The folder becomes a squad with the last write, so a crash leaves no squad without agents.
        for (path, text) in [(lead_file, lead), (folder.join("SQUAD.md"), definition)] {
            if let Some(old) = files::read(&path)?.filter(|old| old != text.as_bytes()) {
                let backup = free_backup_path(&path);
                files::write(&backup, old)?;
                added.backups.push(store.shown(&backup));
            }
            files::write(&path, text)?;
            added.files.push(store.shown(&path));
        }
        Ok(added)
    }
}

impl SquadAdd {
    fn definition(&self, scope: &Scope<'_>, name: &str) -> Result<String> {
        let line = |what, text: &Option<String>| text.as_ref().map(|text| scope.one_line(what, text)).transpose();
        let mut text = format!("---\nname: {}\nlead: lead\n", quoted(name));
        let mission = line("a mission", &self.mission)?;
        text.extend(mission.iter().map(|mission| format!("mission: {}\n", quoted(mission))));
        text.extend(line("a model", &self.model)?.map(|model| format!("model: {}\n", quoted(&model))));
        text += &format!("---\n\n# Squad: {name}\n\n");
        // Agents read the body, not the front matter.
        text.extend(mission.map(|mission| format!("Mission: {mission}\n\n")));
        text += "## Goals\n";
        text.extend(line("a goal", &self.goal)?.map(|goal| format!("\n- [ ] {goal}\n")));
        Ok(text)
    }
}

fn lead(squad: &str) -> String {
    format!(
        "---\nrole: lead\n---\n\n# Lead of {squad}\n\n\
         You lead this squad. Pick the open goal that matters most, and take the next step towards it.\n\
         Give work to the squad's other agents if it has any, and otherwise do it yourself.\n\n\
         Report what was done, what you found, and what should happen next.\n"
    )
}

fn free_backup_path(path: &Path) -> PathBuf {
    let mut numbered = (1..u32::MAX).map(|number| path.with_added_extension(format!("{number}.bak")));
    numbered.find(|backup| !backup.exists()).unwrap_or_default()
}

/// Whether a squad is paused.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PauseState {
    /// The squad's id.
    pub squad: String,
    /// Whether it is paused now.
    pub paused: bool,
    /// Why.
    pub reason: Option<String>,
    /// Whether this call changed anything.
    pub changed: bool,
}

/// Keeps a squad out of unattended runs.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SquadPause {
    /// The squad's id.
    pub squad: String,
    /// Why, for whoever wonders later.
    pub reason: Option<String>,
}

impl Operation for SquadPause {
    const NAME: &'static str = "squad_pause";
    type Output = PauseState;

    fn apply(self, scope: &Scope<'_>) -> Result<PauseState> {
        let reason = self.reason.map(|reason| scope.one_line("a reason", &reason)).transpose()?;
        let state = set_paused(scope, &self.squad, true, |text| {
            let status = |old: Option<&str>| Some(old.map_or("paused".into(), |old| format!("paused{WAS}{old}")));
            let text = with_key(text, "status", status)?;
            let text = with_key(&text, "paused_since", |_| Some(format!("\"{:.0}\"", Timestamp::now())))?;
            with_key(&text, "paused_reason", |_| reason.as_deref().map(quoted))
        })?;
        match state.changed {
            true => Ok(state),
            false => Err(Error::failed(format!("{} is paused already", state.squad))
                .with_hint(format!("`squads resume {}` ends the pause", state.squad))),
        }
    }
}

/// Lets a paused squad run again. A squad that is not paused stays as it is.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SquadUnpause {
    /// The squad's id.
    pub squad: String,
}

impl Operation for SquadUnpause {
    const NAME: &'static str = "squad_unpause";
    type Output = PauseState;

    fn apply(self, scope: &Scope<'_>) -> Result<PauseState> {
        set_paused(scope, &self.squad, false, |text| {
            let text = ["paused_reason", "paused_since", "paused"]
                .into_iter()
                .try_fold(text.to_owned(), |text, key| with_key(&text, key, |_| None))?;
            with_key(&text, "status", |status| match status?.split_once(WAS) {
                Some((_, was)) => Some(was.to_owned()),
                None => status.filter(|status| !status.to_lowercase().contains("paused")).map(str::to_owned),
            })
        })
    }
}

/// Taking out a key can turn what is left of the front matter into prose, and that must not pass.
fn but_for_pause(squad: &Squad) -> Squad {
    let mut squad = Squad { paused: false, paused_reason: None, body: one_line(&squad.body), ..squad.clone() };
    squad.extra.retain(|key, _| !key.to_lowercase().starts_with("paused"));
    squad.goals.iter_mut().for_each(|goal| goal.line = 0);
    squad.roster.iter_mut().for_each(|member| member.line = 0);
    squad
}

fn set_paused(
    scope: &Scope<'_>,
    id: &str,
    paused: bool,
    propose: impl FnOnce(&str) -> Result<String>,
) -> Result<PauseState> {
    let path = scope.store.definitions().squad(id)?.path.clone();
    let read = |text: &str| parse::squad(text, id, path.clone());
    let state = |squad: Squad, changed| PauseState { squad: squad.id, paused, reason: squad.paused_reason, changed };
    scope.store.edit(&scope.store.root().join(&path), |text| {
        let before = read(text)?;
        if before.paused == paused {
            return Ok(state(before, false));
        }
        let changed = propose(text)?;
        let after = read(&changed)
            .ok()
            .filter(|after| after.paused == paused && but_for_pause(after) == but_for_pause(&before));
        let after = after.ok_or_else(|| {
            Error::file("this front matter cannot be changed line by line").with_hint("change its `status` by hand")
        })?;
        *text = changed;
        Ok(state(after, true))
    })
}
