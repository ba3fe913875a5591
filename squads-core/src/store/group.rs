//! An agentGroup folder, read as a squad with its mail and tasks.
//!
//! Its notifications and tasks have no ids, so each is named by a hash of what it says. A mark or a
//! change is saved under that name in our own folders, and theirs stay as they are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::guest::Guest;
use super::roster::is_plain_name;
use super::{Definitions, FileDeps, Store, records};
use crate::error::{Error, Result};
use crate::model::{Agent, HUMAN, Mail, MailPriority, Squad, Task, TaskStatus, is_name_of};
use crate::parse::entries::one_line;
use crate::parse::{front_matter, reply_actions};

const RULES: &str = "CLAUDE.md";
const PERSONA: &str = "PERSONA.md";
const STATUS: &str = "shared/status.json";
const NOTIFICATIONS: &str = "shared/notifications.json";

/// A `shared/` beside a `CLAUDE.md` is common in any large repository, so it takes one more sign.
pub(super) fn is_at(folder: &Path) -> bool {
    let members =
        if folder.join("shared").is_dir() { members(&mut FileDeps::default(), folder) } else { Ok(Vec::new()) };
    let has_state = || [STATUS, NOTIFICATIONS].iter().any(|name| folder.join(name).is_file());
    members.unwrap_or_default().iter().any(|(_, rules)| has_state() || rules.with_file_name(PERSONA).is_file())
}

pub(super) fn members(deps: &mut FileDeps, root: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut members = Vec::new();
    for name in deps.list(root)?.into_iter().filter(|name| is_plain_name(name) && name != "shared") {
        let rules = root.join(&name).join(RULES);
        if matches!(deps.stat(&rules), Ok(Some(_))) {
            members.push((name, rules));
        }
    }
    Ok(members)
}

pub(super) fn files(root: &Path, members: &[(String, PathBuf)]) -> Vec<PathBuf> {
    let own = members.iter().flat_map(|(_, rules)| [PERSONA, "skills"].map(|name| rules.with_file_name(name)));
    own.chain([STATUS, NOTIFICATIONS].map(|name| root.join(name))).collect()
}

pub(super) fn describe(squad: &mut Squad, members: &[(String, PathBuf)]) {
    let ids: Vec<&str> = members.iter().map(|(id, _)| id.as_str()).collect();
    squad.lead = squad.lead.take().or(ids.iter().find(|id| is_name_of(id, "manager")).map(|id| (*id).to_owned()));
    squad.body = format!(
        "The members are {}. Shared documents are in `shared/`. Your inbox already holds what the JSON files \
         there say, so do not edit them. {}\n\n{}",
        ids.join(", "),
        reply_actions::FORMAT,
        squad.body
    );
}

impl Definitions<'_> {
    pub(super) fn with_persona(&self, deps: &mut FileDeps, mut agent: Agent) -> Result<Agent> {
        let folder = self.store.root().join(&agent.id);
        if let Some(persona) = self.definition_text(deps, &folder.join(PERSONA))? {
            agent.body = format!("{}\n\n{}", front_matter::body(&persona).trim(), agent.body);
        }
        Ok(agent)
    }
}

impl Store {
    /// The notifications for `to` that their own tool has not marked as read, each with its file.
    pub(super) fn group_mail(&self, deps: &mut FileDeps, to: &str) -> Result<Vec<(Mail, PathBuf)>> {
        let Some(group @ Guest::Group) = self.guest else { return Ok(Vec::new()) };
        let members = members(deps, self.root())?;
        let address = |name: &str| {
            members.iter().find(|(id, _)| is_name_of(id, name)).map(|(id, _)| format!("{}/{id}", group.id()))
        };
        let (mut mail, mut seen) = (Vec::new(), HashMap::new());
        for file in [NOTIFICATIONS, STATUS] {
            let shared = self.shared_file(deps, file).unwrap_or_default();
            for entry in list(&shared["notifications"]).iter().filter(|entry| entry["read"] != true) {
                let from = one_line(&words(&entry["from"]));
                let from = address(&from).unwrap_or(if from.is_empty() { file.to_owned() } else { from });
                let is_meant = |name: &Value| match name.as_str().filter(|name| !name.eq_ignore_ascii_case("all")) {
                    Some(name) => address(name).as_deref().unwrap_or(HUMAN) == to,
                    None => to != from && to.split('/').next() == Some(group.id()),
                };
                if entry["to"].as_array().map_or(is_meant(&entry["to"]), |names| names.iter().any(is_meant)) {
                    let mut letter = Mail { from, to: to.to_owned(), ..letter(entry) };
                    let said = json!([letter.from, to, letter.subject, letter.text, letter.sent]).to_string();
                    let repeats: &mut usize = seen.entry((file, said.clone())).or_default();
                    *repeats += 1;
                    letter.id = format!("0-{:016x}", xxh3_64(format!("{file}{said}{repeats}").as_bytes()));
                    mail.push((letter, self.root().join(file)));
                }
            }
        }
        Ok(mail)
    }

    pub(super) fn group_tasks(&self, deps: &mut FileDeps) -> Vec<Task> {
        let Some(group @ Guest::Group) = self.guest else { return Vec::new() };
        let shared = self.shared_file(deps, STATUS).unwrap_or_default();
        let done = list(&shared["completed_tasks"]).iter().map(|task| (task, TaskStatus::Done));
        let task = |(task, status): (&Value, TaskStatus)| {
            let title = Some(one_line(&words(task))).filter(|title| !title.is_empty())?;
            let id = format!("s{:010x}", xxh3_64(title.as_bytes()) >> 24);
            Some(Task { id, title, status, to: Some(group.id().to_owned()), ..Task::default() })
        };
        done.chain([(&shared["current_task"], TaskStatus::Open)]).filter_map(task).collect()
    }

    /// What is wrong with the files that mail and tasks are missing from.
    pub(crate) fn group_problems(&self, deps: &mut FileDeps) -> Vec<Error> {
        let files = [NOTIFICATIONS, STATUS].into_iter().filter(|_| self.guest == Some(Guest::Group));
        files.filter_map(|file| self.shared_file(deps, file).err()).map(|problem| self.located(problem)).collect()
    }

    fn shared_file(&self, deps: &mut FileDeps, file: &str) -> Result<Value> {
        let path = self.root().join(file);
        deps.stat(&path)?;
        let shared = match records::read_json(&path)? {
            Some(Value::Array(entries)) if file == NOTIFICATIONS => json!({ "notifications": entries }),
            shared => shared.unwrap_or_else(|| json!({})),
        };
        let is_list = |key: &&str| shared[key].is_null() || shared[key].is_array();
        if !shared.is_object() || !["notifications", "completed_tasks"].iter().all(is_list) {
            return Err(records::damaged(&path, "it is not an object with a list of notifications or tasks"));
        }
        self.secrets.redact_json(&shared)
    }
}

fn letter(entry: &Value) -> Mail {
    let subject = [&entry["subject"], &entry["message"]].into_iter().find(|it| !it.is_null()).unwrap_or(entry);
    let action = |action: &Value| {
        action.as_object().cloned().unwrap_or_else(|| [("type".into(), action.clone())].into_iter().collect())
    };
    Mail {
        subject: one_line(&words(subject)),
        text: words(&entry["content"]),
        priority: entry["priority"].as_str().and_then(MailPriority::named).unwrap_or_default(),
        actions: list(&entry["actions"]).iter().map(action).collect(),
        sent: entry["timestamp"].as_str().and_then(|at| at.parse().ok()),
        ..Mail::default()
    }
}

fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// Any value as text, with a line for each key of an object.
fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key}: {}", words(value))).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}
