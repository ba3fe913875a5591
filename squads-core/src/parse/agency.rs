//! An `agency.md` and the `config.yaml` beside it.
//!
//! The YAML of an `agency.md` may be front matter, fenced or bare. So it is found by its keys,
//! wherever they stand, and all other lines are the pipeline's goal.

use serde_json::Value;

use super::fields::{self, Field, Fields};
use super::front_matter::is_rule;
use super::keys::{self, Key};
use super::typography::plain_indent;
use super::yaml;
use crate::error::{Error, Result};
use crate::model::Extra;

const KEYS: [&str; 6] = ["agents", "tasks", "parallel", "strict_mode", "hooks", "workspace_dir"];
const MOST_AGENTS: usize = 500;
const ENTRY: &str = "{role: writer, file: agents/writer.md}";

/// What an `agency.md` says.
#[derive(Debug, Clone, Default)]
pub struct Agency {
    pub goal: String,
    pub agents: Vec<Listed>,
    /// Each pipeline's name, with the roles in it.
    pub tasks: Vec<(String, Vec<String>)>,
    pub hooks: Vec<(String, Wiring)>,
    pub parallel: bool,
    pub strict: bool,
    pub workspace_dir: Option<String>,
}

/// An entry under `agents`.
#[derive(Debug, Clone, Default)]
pub struct Listed {
    pub role: String,
    pub file: Option<String>,
    pub wiring: Wiring,
}

/// What makes an agent a stage. It may be given in the agent's file, in its entry or under `hooks`.
#[derive(Debug, Clone, Default)]
pub struct Wiring {
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
    pub approval: Option<bool>,
    pub post_process: Option<String>,
}

impl Wiring {
    pub fn of_front_matter(extra: &Extra) -> Result<Self> {
        Self::read(&mut Fields::new(extra.iter().map(|(key, value)| (key.clone(), value.clone(), 1)))?)
    }

    fn read(fields: &mut Fields) -> Result<Self> {
        let wiring = Self {
            inputs: fields.files("inputs")?.or(fields.files("input")?),
            outputs: fields.files("outputs")?.or(fields.files("output")?),
            approval: fields.flag("approval")?,
            post_process: fields.text("post_process")?,
        };
        fields.refuse_misspelt(&["inputs", "outputs", "approval", "post_process"]).map(|()| wiring)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            inputs: self.inputs.or(other.inputs),
            outputs: self.outputs.or(other.outputs),
            approval: self.approval.or(other.approval),
            post_process: self.post_process.or(other.post_process),
        }
    }
}

pub fn agency(text: &str) -> Result<Agency> {
    super::refuse_conflict(text)?;
    let (yaml, goal) = split(text);
    let mut fields = yaml::fields(&yaml, 1)?;
    Ok(Agency {
        goal,
        agents: fields.take("agents").map(listed).transpose()?.unwrap_or_default(),
        tasks: fields.take("tasks").map(tasks).transpose()?.unwrap_or_default(),
        hooks: fields.take("hooks").map(hooks).transpose()?.unwrap_or_default(),
        parallel: fields.flag("parallel")?.unwrap_or(true),
        strict: fields.flag("strict_mode")?.unwrap_or(true),
        workspace_dir: fields.text("workspace_dir")?,
    })
}

/// The YAML, with blank lines for the rest so that errors name the file's own lines, and the rest.
fn split(text: &str) -> (String, String) {
    let (mut yaml, mut prose) = (String::new(), String::new());
    // The indent of the key that is being read, and whether a list may follow at that same indent.
    let mut open: Option<(usize, bool)> = None;
    for written in text.lines() {
        let line = &*plain_indent(written);
        let (indent, words) = (keys::indent(line), line.trim());
        let is_item = words.strip_prefix('-').is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        match open {
            Some((margin, _)) if indent > margin || (indent == margin && words.starts_with([']', '}'])) => {
                yaml += &line[margin..];
            }
            Some((margin, true)) if indent == margin && is_item => yaml += &line[margin..],
            _ if is_rule(line) || words.starts_with("```") || words.starts_with("~~~") => open = None,
            _ => match setting(&line[indent..]) {
                Some(key) => {
                    open = Some((indent, key.value.is_empty() || key.value.starts_with('#')));
                    yaml.extend([key.name, ": ", key.value]);
                }
                None => {
                    // One `#` may start a comment among the entries.
                    open.take_if(|_| !words.is_empty() && (!words.starts_with('#') || words.starts_with("##")));
                    prose.extend([written, "\n"]);
                }
            },
        }
        yaml.push('\n');
    }
    (yaml, prose.trim().to_owned())
}

/// `Tasks: see below` is prose.
fn setting(line: &str) -> Option<Key<'_>> {
    let (name, value) = line.split_once([':', '：'])?;
    let key = Key { name: name.trim_end().trim_matches(['"', '\'']), value: value.trim() };
    let is_data = key.is_lower_case() || !key.value.contains(' ') || key.value.starts_with(['[', '{', '#']);
    let is_known = KEYS.iter().any(|known| keys::same(known, key.name));
    (is_data && is_known && !line.starts_with('-')).then_some(key)
}

fn listed(field: Field) -> Result<Vec<Listed>> {
    let Value::Array(items) = &field.value else { return Err(field.must_be("a list", &format!("[{ENTRY}]"))) };
    let mistake = |message: String| Error::file(message).at_line(field.line);
    if items.len() > MOST_AGENTS {
        return Err(mistake(format!("more than {MOST_AGENTS} agents are listed")).with_hint("split them among squads"));
    }
    let mut agents: Vec<Listed> = Vec::new();
    for item in items {
        let agent = match fields::scalar(item) {
            Some(role) => Listed { role, ..Listed::default() },
            None => {
                let mut entry = under(&field, &field.key, item).into_fields(&format!("[{ENTRY}]"))?;
                let role = entry.text("role")?;
                let role = role.ok_or_else(|| mistake("an agent has no `role`".into()).with_hint(ENTRY))?;
                Listed { role, file: entry.text("file")?, wiring: Wiring::read(&mut entry)? }
            }
        };
        if agents.iter().any(|other| other.role == agent.role) {
            let twice = mistake(format!("the role `{}` is listed twice", agent.role));
            return Err(twice.with_hint("give each agent a role of its own"));
        }
        agents.push(agent);
    }
    Ok(agents)
}

fn tasks(field: Field) -> Result<Vec<(String, Vec<String>)>> {
    let Value::Object(tasks) = &field.value else {
        return Err(field.must_be("a group of named lists", "{blog: [researcher, writer]}"));
    };
    let task = |(name, roles): (&String, &Value)| {
        let roles = Fields::new([(name.clone(), roles.clone(), field.line)])?.names(name)?;
        Ok((name.clone(), roles.unwrap_or_default()))
    };
    tasks.iter().map(task).collect()
}

fn hooks(field: Field) -> Result<Vec<(String, Wiring)>> {
    const HOOK: &str = "{post_process: '(?s)<post>(.*)</post>'}";
    let Value::Object(hooks) = &field.value else {
        return Err(field.must_be("a group of roles", &format!("{{writer: {HOOK}}}")));
    };
    let hook = |(role, value): (&String, &Value)| {
        Ok((role.clone(), Wiring::read(&mut under(&field, role, value).into_fields(HOOK)?)?))
    };
    hooks.iter().map(hook).collect()
}

fn under(field: &Field, key: &str, value: &Value) -> Field {
    Field { key: key.to_owned(), value: value.clone(), line: field.line }
}

/// What a `config.yaml` says. It is not `Debug`, since it may hold a key.
#[derive(Default)]
pub struct Config {
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    pub model: Option<String>,
    pub temperature: Option<f64>,
    pub workspace_dir: Option<String>,
    pub timeout_seconds: Option<u64>,
    pub max_retries: Option<u32>,
    pub retry_delay_seconds: Option<u64>,
}

/// Each key may stand at the top or under `api`, which wins.
pub fn config(text: &str) -> Result<Config> {
    let read = |fields: &mut Fields, top: Config| {
        let config = Config {
            base_url: fields.text("base_url")?.or(top.base_url),
            api_key: fields.text("api_key")?.or(fields.text("key")?).or(top.api_key),
            model: fields.model("model")?.or(top.model),
            temperature: fields.number("temperature")?.or(top.temperature),
            workspace_dir: fields.text("workspace_dir")?.or(top.workspace_dir),
            timeout_seconds: fields.seconds("timeout")?.filter(|seconds| *seconds > 0).or(top.timeout_seconds),
            max_retries: fields.whole_number("max_retries")?.or(top.max_retries),
            retry_delay_seconds: fields.seconds("retry_delay")?.or(top.retry_delay_seconds),
        };
        // Without its address, a private text would go to some other vendor.
        fields.refuse_misspelt(&["base_url", "api_key"]).map(|()| config)
    };
    let mut fields = yaml::fields(text, 1)?;
    let top = read(&mut fields, Config::default())?;
    fields.within("api", "{timeout: 120}", |api| read(api, top))
}
