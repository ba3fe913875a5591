//! What an agent's checks ask of its answer.

use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::model::Agent;
use crate::parse::schema::Validator;
use crate::store::{FileDeps, Store};

/// What the checks ask of an answer, in words for the agent's prompt.
pub fn requirements(store: &Store, deps: &mut FileDeps, agent: &Agent) -> Result<String> {
    let checks = &agent.checks;
    let wanted = [
        schema(store, deps, agent)?
            .map(|schema| format!("Begin your answer with JSON that fits this schema: {schema}")),
        (!checks.headings.is_empty())
            .then(|| format!("Your answer must have the headings: {}.", checks.headings.join(", "))),
        checks.pattern.as_ref().map(|pattern| format!("Your answer must match the regular expression `{pattern}`.")),
    ];
    Ok(wanted.into_iter().flatten().map(|line| line + "\n\n").collect())
}

/// The agent's schema, read from its own file if it names one, and known to be sound.
pub fn schema(store: &Store, deps: &mut FileDeps, agent: &Agent) -> Result<Option<Value>> {
    let schema = match &agent.checks.schema {
        None => return Ok(None),
        Some(Value::String(name)) => {
            let path = agent.path.with_file_name(name);
            let text = deps.read_text(&store.root().join(&path))?.ok_or_else(|| {
                let error = Error::file(format!("the schema {} does not exist", path.display())).in_file(&agent.path);
                error.with_hint("its path starts at the agent's folder")
            })?;
            let broken = |problem: serde_json::Error| Error::file(problem.to_string()).at_line(problem.line());
            serde_json::from_str(&text)
                .map_err(|problem| broken(problem).in_file(path).with_hint("write it as JSON"))?
        }
        Some(inline) => inline.clone(),
    };
    let in_its_file = |error: Error| error.with_kind(ErrorKind::File).in_file(&agent.path);
    Validator::new("`schema`", &schema).map(|_| Some(schema)).map_err(in_its_file)
}
