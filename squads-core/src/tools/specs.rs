//! The tools as a model is told of them. Every word here is paid for on every call.

use serde_json::{Map, Value, json};

use super::Toolbox;
use crate::policy::Capability;
use crate::provider::ToolSpec;

pub const SHELL: &str = name(Capability::Run);
pub const SQUADS: &str = name(Capability::Workspace);

pub const fn name(capability: Capability) -> &'static str {
    match capability {
        Capability::Read => "file_read",
        Capability::List => "file_list",
        Capability::Grep => "file_grep",
        Capability::Write => "file_write",
        Capability::Edit => "file_edit",
        Capability::Run => "shell",
        Capability::WebSearch => "web_search",
        Capability::WebFetch => "web_fetch",
        Capability::Workspace => "squads",
    }
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    Capability::ALL.into_iter().map(|capability| name(capability))
}

pub fn capability(tool: &str) -> Option<Capability> {
    Capability::ALL.into_iter().find(|capability| name(*capability) == tool)
}

pub fn of(capability: Capability, toolbox: &Toolbox<'_>) -> ToolSpec {
    let (description, parameters): (String, _) = match capability {
        Capability::Read => ("Read a text file, from the line `offset`.".into(), "path offset:integer?"),
        Capability::List => ("List the files under a folder, but for those that git ignores.".into(), "path? glob?"),
        Capability::Grep => ("Find the lines that match a regular expression.".into(), "pattern path? glob?"),
        Capability::Write => ("Create a file, or replace one that you have read whole.".into(), "path content"),
        Capability::Edit => ("Replace the one place where `old` stands in a file.".into(), "path old new"),
        Capability::Run => (format!("Run one program, without pipes. Allowed: {}.", toolbox.programs()), "command"),
        Capability::WebSearch => ("Search the web.".into(), "query"),
        Capability::WebFetch => ("Read a web page, from the line `offset`.".into(), "url offset:integer?"),
        // One tool for all operations costs a tenth of a schema for each.
        Capability::Workspace => {
            (format!("The team's operations: {}", toolbox.operations().signatures()), "operation arguments:object?")
        }
    };
    spec(name(capability), description, parameters)
}

/// `parameters` are words such as `offset:integer?`: a name, a type unless it is a string, and `?` if it is optional.
pub fn spec(name: &str, description: impl Into<String>, parameters: &str) -> ToolSpec {
    let (mut properties, mut required) = (Map::new(), Vec::<Value>::new());
    for word in parameters.split_whitespace() {
        let bare = word.trim_end_matches('?');
        let (name, kind) = bare.split_once(':').unwrap_or((bare, "string"));
        properties.insert(name.to_owned(), json!({ "type": kind }));
        required.extend((bare == word).then(|| name.into()));
    }
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.to_owned(), description: description.into(), parameters }
}
