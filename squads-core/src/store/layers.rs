//! Lines up an agent's files and the texts of this run as parts for the compiler. No file is read here.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::layer_files::Finder;
use super::source::{FileSource, Form};
use super::{FileDeps, Store, files};
use crate::context::table::{Kind, ROWS, Row};
use crate::context::{Class, Content, Layer, LayerStatus, Part, Topic};
use crate::error::Result;
use crate::model::{Agent, Squad};

/// Whose prompt it is, and what this run adds to the files.
pub struct Subject<'a> {
    pub squad: &'a Squad,
    pub agent: &'a Agent,
    pub workdir: &'a Path,
    /// What stands before the task. Nothing is recalled for it.
    pub situation: &'a str,
    pub task: &'a str,
    pub topic: Topic<'a>,
    /// One named after a row of the table joins that row. Any other ranks with `handoff`.
    pub layers: &'a [&'a Layer<'a>],
    /// Whether to keep to the rules, the agent with its skills, the project and what the run gives.
    pub thin: bool,
    pub has_no_tools: bool,
}

impl Store {
    /// The parts of a prompt, in the order they are kept.
    pub(crate) fn parts<'a>(&'a self, deps: &mut FileDeps, subject: &Subject<'a>) -> Result<Vec<Part<'a>>> {
        let Subject { squad, agent, workdir, task, layers, thin, .. } = *subject;
        let mut finder = Finder::new(self, deps, squad, agent);
        let mut parts = Vec::with_capacity(2 * ROWS.len());
        let text = |text: &'a str| Content::text(self.secrets.redact(text));
        for row in &ROWS {
            let is_spared = thin && !row.is_for_thin_prompts();
            if is_spared || !row.is_for(agent.role) {
                let reason: Cow<'_, str> = if is_spared {
                    "a thin prompt leaves it out".into()
                } else {
                    format!("a {} does not see it", agent.role).into()
                };
                let unseen = |path| row.part(path, None, Content::Absent(LayerStatus::NotForRole, reason.clone()));
                parts.extend(finder.unseen(row.kind)?.into_iter().map(unseen));
                continue;
            }
            let first = parts.len();
            let mut usual = None;
            match row.kind {
                kind if let Some(reason) = self.reason_to_withhold(kind, agent) => {
                    parts.push(row.part(None, None, Content::Absent(LayerStatus::NotForRole, reason.into())));
                }
                Kind::Agent => {
                    parts.push(row.part(Some(self.shown(&agent.path)), Some(&agent.address()), text(&agent.body)))
                }
                Kind::Task => parts.push(row.part(
                    None,
                    None,
                    Content::text(self.secrets.redact([subject.situation, task].concat())),
                )),
                Kind::Squad => {
                    parts.push(row.part(Some(self.shown(&squad.path)), Some(&squad.id), self.squad_text(squad)))
                }
                Kind::Inbox => parts.extend(self.inbox(finder.deps, row, agent)?),
                Kind::Wiki => parts.extend(self.recall(finder.deps, row, || subject.topic.text(&parts))?),
                Kind::Project => {
                    usual = Some(self.shown(&workdir.join("AGENTS.md")));
                    parts.extend(self.rule_parts(finder.deps, row, subject)?);
                }
                Kind::Skill => {
                    for skill in self.definitions().skills_with(finder.deps, squad, agent)? {
                        let found = skill.path.map(|path| self.file_part(finder.deps, row, self.root().join(path)));
                        let missing = || {
                            Content::Absent(LayerStatus::Missing, format!("no skill is named `{}`", skill.name).into())
                        };
                        parts.push(found.transpose()?.flatten().unwrap_or_else(|| row.part(None, None, missing())));
                    }
                    parts.extend(self.offer_part(finder.deps, row, subject)?);
                }
                kind => {
                    let files = finder.files(kind)?;
                    usual = files.usual;
                    let archives = if row.class == Class::Log { finder.archives(&files.found)? } else { Vec::new() };
                    for path in files.found {
                        parts.extend(self.file_part(finder.deps, row, path)?);
                    }
                    for path in archives {
                        parts.extend(
                            self.file_part(finder.deps, row, path)?.map(|it| Part { class: Class::Archive, ..it }),
                        );
                    }
                }
            }
            let given = layers.iter().filter(|layer| layer.name == row.name);
            parts.extend(given.map(|layer| row.part(layer.path.clone(), layer.path.as_deref(), text(&layer.text))));
            if parts.len() == first {
                let reason = if usual.is_some() { "there is no such file" } else { "there is none" };
                parts.push(row.part(usual, None, Content::Absent(LayerStatus::Missing, reason.into())));
            }
            if row.kind == Kind::Handoff {
                let place = parts[first].place;
                let own = layers.iter().filter(|layer| ROWS.iter().all(|row| row.name != layer.name));
                parts.extend(own.map(|layer| Part {
                    place,
                    content: Content::text(self.secrets.redact(layer.body())),
                    ..layer.part()
                }));
            }
        }
        Ok(parts)
    }

    fn reason_to_withhold(&self, kind: Kind, agent: &Agent) -> Option<&'static str> {
        match kind {
            _ if kind.is_remembered() && !agent.memory => Some("the agent has no memory"),
            Kind::Inbox if !self.shares_memory() => Some("a key's memory has no mail"),
            Kind::Project if !agent.project_rules => Some("the agent has no `project_rules`"),
            _ => None,
        }
    }

    /// The mission is in the text even where only the front matter gives it.
    fn squad_text<'a>(&self, squad: &'a Squad) -> Content<'a> {
        let text: Cow<'_, str> = match squad.mission.as_deref().filter(|mission| !squad.body.contains(mission)) {
            Some(mission) => format!("Mission: {mission}\n\n{}", squad.body).into(),
            None => squad.body.as_str().into(),
        };
        Content::text(self.secrets.redact(text))
    }

    pub(super) fn file_part(&self, deps: &mut FileDeps, row: &'static Row, path: PathBuf) -> Result<Option<Part<'_>>> {
        let Some(stamp) = deps.stat(&path)?.filter(|stamp| !stamp.is_folder) else { return Ok(None) };
        // A named pipe has no size either, and must not pass for an empty file.
        if stamp.size == 0 {
            files::open(&path)?;
        }
        let shown = self.shown(&path);
        let form = match row.class {
            _ if row.kind == Kind::Facts => Form::Facts,
            Class::Pinned | Class::Standing => Form::Plain,
            _ => Form::Memory,
        };
        let source = FileSource { path, stamp, form, store: self };
        let part = row.part(None, Some(&shown), Content::Present(Box::new(source)));
        Ok(Some(Part { path: Some(shown), ..part }))
    }
}
