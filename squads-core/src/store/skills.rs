//! Finds the skills that an agent draws on.

use std::path::{Path, PathBuf};

use super::guest::Guest;
use super::roster::{file_in_any_case, is_plain_name, markdown_stem};
use super::{Definitions, FileDeps};
use crate::error::Result;
use crate::model::{Agent, Skill, Squad};

impl Definitions<'_> {
    /// The skills that `agent` gets.
    pub(crate) fn skills(&self, squad: &Squad, agent: &Agent) -> Result<Vec<Skill>> {
        self.skills_with(&mut FileDeps::default(), squad, agent)
    }

    /// The skills that the agent lists, those that its squad lists, and those in the squad's own folder.
    ///
    /// A name that matches no file, or would lead out of the skill folders, has no path.
    pub fn skills_with(&self, deps: &mut FileDeps, squad: &Squad, agent: &Agent) -> Result<Vec<Skill>> {
        let own = match self.guest_named(&squad.id) {
            Some(Guest::Group) => self.store.root().join(&agent.path).with_file_name("skills"),
            _ => self.squad_folder(&squad.id).join("skills"),
        };
        let entries = deps.list(&own)?;
        let listed = agent.skills.iter().chain(&squad.skills).map(|name| (name, true));
        let mut seen = foldhash::HashSet::default();
        let mut skills = Vec::new();
        for (name, is_listed) in listed.chain(entries.iter().map(|name| (name, false))) {
            let name = markdown_stem(name).unwrap_or(name);
            if !seen.insert(name) {
                continue;
            }
            let path = if is_listed { self.find_skill(deps, &own, name)? } else { skill_in(deps, &own, name)? };
            if is_listed || path.is_some() {
                skills.push(Skill { name: name.to_owned(), path: path.map(|path| self.store.shown(&path).into()) });
            }
        }
        Ok(skills)
    }

    fn find_skill(&self, deps: &mut FileDeps, own: &Path, name: &str) -> Result<Option<PathBuf>> {
        let shared =
            [own.to_owned(), self.store.root().join(".agents/skills"), self.store.root().join(".claude/skills")];
        for folder in shared.into_iter().chain(self.store.env.home().map(|home| home.join(".claude/skills"))) {
            if deps.stat(&folder)?.is_some()
                && let Some(path) = skill_in(deps, &folder, name)?
            {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}

/// `<name>/SKILL.md`, else `<name>.md`.
fn skill_in(deps: &mut FileDeps, folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    if !name.split('/').all(is_plain_name) {
        return Ok(None);
    }
    if let Some(path) = file_in_any_case(deps, &folder.join(name), "SKILL.md")? {
        return Ok(Some(path));
    }
    let single = folder.join(format!("{name}.md"));
    Ok(deps.stat(&single)?.map(|_| single))
}
