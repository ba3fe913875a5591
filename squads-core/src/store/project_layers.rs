//! A project's rules and skills as parts of a prompt: whole, or as a line in the list of what can be read on demand.

use std::path::Path;

use super::project::{Guide, Reach};
use super::{FileDeps, Store, Subject, paths};
use crate::context::conversation::fair_cap;
use crate::context::table::Row;
use crate::context::{Content, LayerStatus, Part};
use crate::error::Result;
use crate::model::{Agent, Squad};
use crate::policy::{Capability, Policy};

/// In bytes, as the format of skills has it in characters.
const LONGEST_DESCRIPTION: usize = 1_024;
/// In bytes. Of very many skills, the long descriptions are cut further.
const ALL_DESCRIPTIONS: usize = 16_000;
const INVITATION: &str =
    "Before you do work that one of these fits, read it with `read_skill`, or else at its path.\n\n";

impl Store {
    pub(super) fn rule_parts(
        &self,
        deps: &mut FileDeps,
        row: &'static Row,
        subject: &Subject<'_>,
    ) -> Result<Vec<Part<'_>>> {
        let Subject { squad, agent, workdir, .. } = *subject;
        let (project, mut parts) = (self.project(deps, squad, agent, workdir)?, Vec::new());
        for rule in &project.rules {
            let shown = self.shown(rule.path.strip_prefix(self.origin()).unwrap_or(&rule.path));
            let (status, reason) = match rule.reach {
                Reach::Always => {
                    // A worktree's own path would differ from run to run, and spoil a provider's cache.
                    let heading =
                        format!("{} ({})", row.title, paths::from(self.real_workdir(workdir), &rule.path)).into();
                    let part = self.file_part(deps, row, rule.path.clone())?;
                    parts.extend(part.map(|part| Part { heading, path: Some(shown), ..part }));
                    continue;
                }
                Reach::OnDemand(_) => {
                    (LayerStatus::NotForRole, "it is for some files only, so it is offered to an agent that may read")
                }
                Reach::Never(reason) => (LayerStatus::Missing, reason),
                Reach::NoPath => continue,
            };
            parts.push(row.part(Some(shown), None, Content::Absent(status, reason.into())));
        }
        Ok(parts)
    }

    /// The list of what the agent can read on demand, if there is anything.
    pub(super) fn offer_part(
        &self,
        deps: &mut FileDeps,
        row: &'static Row,
        subject: &Subject<'_>,
    ) -> Result<Option<Part<'_>>> {
        let Subject { squad, agent, workdir, has_no_tools, .. } = *subject;
        let offered = if has_no_tools { Vec::new() } else { self.offered(deps, squad, agent, workdir)? };
        if offered.is_empty() || !Policy::of(&self.settings, squad, agent).allows(Capability::Read) {
            return Ok(None);
        }
        let cap = fair_cap(offered.iter().map(|it| it.description.len()), ALL_DESCRIPTIONS).min(LONGEST_DESCRIPTION);
        let mut text = INVITATION.to_owned();
        for Guide { name, description, path } in &offered {
            let start = &description[..description.floor_char_boundary(cap)];
            let rest = if start.len() < description.len() { "…" } else { "" };
            let place = Some(paths::from(self.real_workdir(workdir), path)).filter(|place| place != name);
            let line = format!("- {name}{}: {start}{rest}", place.map(|it| format!(" ({it})")).unwrap_or_default());
            text.extend([&line.replace(char::is_control, " "), "\n"]);
        }
        Ok(Some(row.part(None, Some("on demand"), Content::text(self.secrets.redact(text)))))
    }

    /// What `read_skill` shows: all that is offered, and the agent's own skills that have a folder of files.
    pub(crate) fn guides(&self, squad: &Squad, agent: &Agent, workdir: &Path) -> Result<Vec<Guide>> {
        let own = self.definitions().skills(squad, agent)?.into_iter().filter_map(|skill| {
            let guide = Guide { name: skill.name, description: String::new(), path: self.root().join(skill.path?) };
            guide.folder()?.read_dir().ok()?.nth(1).map(|_| guide)
        });
        Ok(own.chain(self.offered(&mut FileDeps::default(), squad, agent, workdir)?).collect())
    }

    /// The skills that the agent does not have whole, and the rules for some files only.
    fn offered(&self, deps: &mut FileDeps, squad: &Squad, agent: &Agent, workdir: &Path) -> Result<Vec<Guide>> {
        if !agent.project_rules {
            return Ok(Vec::new());
        }
        let project = self.project(deps, squad, agent, workdir)?;
        let own =
            if project.skills.is_empty() { Vec::new() } else { self.definitions().skills_with(deps, squad, agent)? };
        let is_own = |guide: &Guide| own.iter().any(|skill| skill.name == guide.name && skill.path.is_some());
        let rules = project
            .rules
            .iter()
            .filter_map(|it| if let Reach::OnDemand(guide) = &it.reach { Some(guide) } else { None });
        Ok(project.skills.iter().filter(|guide| !is_own(guide)).chain(rules).cloned().collect())
    }
}

impl Guide {
    /// The folder of its files, unless it is a single file.
    pub fn folder(&self) -> Option<&Path> {
        self.path.parent().filter(|_| self.path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md")))
    }
}
