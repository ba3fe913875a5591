//! The core's hints name the command's flags. A program is told its own parameters instead.

use schemars::{JsonSchema, SchemaGenerator};
use squads_core::{Error, RunOptions};

use crate::{WorkspaceOptions, flows, operations};

/// How a host spells its parameters.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    /// As in `max_tokens`.
    Snake,
    /// As in `maxTokens`.
    Camel,
}

impl Spelling {
    /// `error` with a parameter for each flag of its hint. A whole command, which stands in backticks, stays as it is.
    pub fn of_hint(self, error: Error) -> Error {
        let Some(hint) = error.hint().filter(|hint| hint.contains("--")) else { return error };
        let parts = hint.split('`').zip([false, true].into_iter().cycle());
        let parts = parts.map(|(part, is_code)| if is_code { part.to_owned() } else { self.of_flags(part) });
        let hint = Vec::from_iter(parts).join("`");
        error.with_hint(hint)
    }

    fn of_flags(self, text: &str) -> String {
        let mut pieces = text.split("--");
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, piece| {
            let (flag, rest) =
                piece.split_at(piece.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(piece.len()));
            match parameter_for(flag) {
                Some(name) => format!("{text}`{}`{rest}", self.of_name(&name)),
                None => format!("{text}--{piece}"),
            }
        })
    }

    fn of_name(self, name: &str) -> String {
        let mut words = name.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words.fold(first, |name, word| match self {
            Self::Snake => format!("{name}_{word}"),
            Self::Camel => name + &word[..1].to_uppercase() + &word[1..],
        })
    }
}

/// A length of time has its unit in its name.
fn parameter_for(flag: &str) -> Option<String> {
    let shared = [RunOptions::json_schema, WorkspaceOptions::json_schema];
    let schemas = shared.into_iter().chain(flows().into_iter().chain(operations()).map(|it| it.parameters));
    let schemas = Vec::from_iter(schemas.map(|schema| schema(&mut SchemaGenerator::default())));
    let is_known = |name: &String| schemas.iter().any(|schema| schema.as_value()["properties"].get(name).is_some());
    let name = flag.replace('-', "_");
    [format!("{name}_seconds"), name].into_iter().find(is_known)
}
