//! The workspace's operations as tools. An operation joins by its [`Access`] alone.

use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::specs::SQUADS;
use super::{Called, ToolOutcome, Trouble, as_object, read_arguments};
use crate::error::Error;
use crate::ops::{Access, Entry, Scope};
use crate::provider::ToolSpec;

/// The operations that a model may reach. Those for people, such as `approve`, never are.
pub struct Operations<'a> {
    pub scope: Scope<'a>,
    pub entries: &'a [Entry],
    pub may_write: bool,
}

#[derive(Deserialize)]
struct Named {
    operation: String,
    /// Models also put the arguments beside the name.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Operations<'_> {
    /// A tool for each, with its whole schema.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.offered().map(spec).collect()
    }

    /// Each as in `learn(text, squad?)`.
    pub fn signatures(&self) -> String {
        let signature = |ToolSpec { name, parameters, .. }| {
            let is_required =
                |name: &str| parameters["required"].as_array().is_some_and(|all| all.contains(&name.into()));
            let names = parameters["properties"].as_object().into_iter().flat_map(Map::keys);
            let names: Vec<String> =
                names.map(|name| [name.as_str(), if is_required(name) { "" } else { "?" }].concat()).collect();
            format!("{name}({})", names.join(", "))
        };
        self.specs().into_iter().map(signature).collect::<Vec<_>>().join(" ")
    }

    pub fn call(&self, name: &str, arguments: &Value) -> ToolOutcome {
        let secrets = &self.scope.store.secrets;
        let refusal = ToolOutcome::refusing_keys(name, &secrets.keys_in_json(arguments));
        refusal.unwrap_or_else(|| ToolOutcome::of(self.dispatch(name, arguments), secrets))
    }

    pub(super) fn dispatch(&self, name: &str, arguments: &Value) -> Called {
        if name != SQUADS {
            return self.apply(name, as_object(arguments));
        }
        let Named { operation, mut rest } = read_arguments(arguments)?;
        self.apply(&operation, as_object(&rest.remove("arguments").unwrap_or(Value::Object(rest))))
    }

    fn apply(&self, name: &str, arguments: Value) -> Called {
        let entry = self.entries.iter().find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| Error::unknown("operation", name, self.offered().map(|entry| entry.name)))?;
        match entry.access {
            Access::People => return Err(Trouble::Denied(format!("`{name}`: only a person may do this"))),
            Access::AgentsWrite if !self.may_write => {
                return Err(Trouble::Denied(format!("`{name}`: this step may not change the team's memory")));
            }
            Access::AgentsWrite | Access::AgentsRead => {}
        }
        // The model has seen only the signature, so a wrong call earns it the schema.
        let explained = |error: Error| match error.hint() {
            None => error.with_hint(format!("its arguments are {}", spec(entry).parameters)),
            Some(_) => error,
        };
        Ok(ToolOutcome::text((entry.apply)(&self.scope, arguments).map_err(explained)?.to_string()))
    }

    fn offered(&self) -> impl Iterator<Item = &Entry> {
        let is_offered = |access| access == Access::AgentsRead || access == Access::AgentsWrite && self.may_write;
        self.entries.iter().filter(move |entry| is_offered(entry.access))
    }
}

fn spec(entry: &Entry) -> ToolSpec {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = (entry.parameters)(&mut generator);
    let description = schema.remove("description").and_then(|text| text.as_str().map(str::to_owned));
    schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
    ToolSpec { name: entry.name.to_owned(), description: description.unwrap_or_default(), parameters: schema.into() }
}
