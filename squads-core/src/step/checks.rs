//! Judges an answer by the checks in its agent's file, and runs the commands around a turn.
//!
//! The step runs these, so no model can skip one. A rehearsal runs none.

use serde_json::Value;

use super::requirements::schema;
use super::turn::Turn;
use crate::context::Keep;
use crate::error::{Error, Result};
use crate::model::Env;
use crate::parse::schema::{Validator, ends_with_its_json, has_other_json, json_in};
use crate::parse::{self, markdown};
use crate::process::plain;
use crate::sandbox::is_only_git;
use crate::store::FileDeps;
use crate::threads::sleep_while_awake;

const LONGEST_FAULT: usize = 1_500;

/// A program's own rules for a value, beyond those that a JSON Schema can state.
#[async_trait::async_trait]
pub trait ValueCheck: Send + Sync {
    /// Why `json` will not do, which the model is told. An error ends the run.
    async fn fault_in(&self, json: &str) -> Result<Option<String>>;
}

impl Turn<'_> {
    /// Why `answer`, the step's `number`th reply, does not pass, if it does not.
    pub async fn fault_in(&self, answer: &str, number: usize) -> Result<Option<String>> {
        let checks = &self.agent.checks;
        let has_any = self.wanted_schema.is_some()
            || checks.schema.is_some()
            || checks.pattern.is_some()
            || checks.command.is_some();
        if self.run.is_rehearsal() || !has_any && checks.headings.is_empty() {
            return Ok(None);
        }
        let judge = async || {
            let fault = match self.fault_in_text(answer)? {
                None => self.fault_in_value(answer).await?,
                fault => fault,
            };
            let fault = match (fault, &checks.command) {
                (None, Some(line)) => return self.fault_of_command(line, answer).await,
                (fault, _) => fault,
            };
            fault.map(|fault| Ok(self.cut(&fault, Keep::Head, LONGEST_FAULT)?.unwrap_or(fault))).transpose()
        };
        self.effect(&format!("{}#check-{number}", self.summary.key), judge).await
    }

    /// The schema to hold the model to, unless its answer needs more than JSON, such as a verdict or a plan.
    pub fn output_schema(&self) -> Result<Option<Value>> {
        match self.wanted_schema.is_none() && self.agent.answers_in_json() {
            true => schema(self.run.store(), &mut FileDeps::default(), &self.agent),
            false => Ok(self.wanted_schema.clone()),
        }
    }

    async fn fault_in_value(&self, answer: &str) -> Result<Option<String>> {
        let check = self.run.options.value_check.as_ref().filter(|_| self.wanted_schema.is_some());
        let Some((check, (_, json))) = check.zip(json_in(answer).ok()) else { return Ok(None) };
        tokio::select! {
            biased;
            fault = check.fault_in(json) => fault,
            () = sleep_while_awake(self.timeout) => Err(Error::usage("the program's check of a value ran out of time")),
        }
    }

    /// Runs the commands of the checkpoint `name`, each with `input`. The first that fails is an error.
    pub async fn checkpoint(&self, name: &str, lines: &[String], input: &str) -> Result<()> {
        for (line, index) in lines.iter().zip(1..).filter(|_| !self.run.is_rehearsal()) {
            let key = format!("{}#{name}-{index}", self.summary.key);
            if let Some(fault) = self.effect(&key, async || self.fault_of_command(line, input).await).await? {
                return Err(Error::failed(format!(
                    "the `{}` command of {} failed: {fault}",
                    name.split('-').next().unwrap_or(name),
                    self.spec.agent
                )));
            }
        }
        Ok(())
    }

    fn fault_in_text(&self, answer: &str) -> Result<Option<String>> {
        let (checks, mut faults) = (&self.agent.checks, Vec::new());
        for schema in schema(self.run.store(), &mut FileDeps::default(), &self.agent)?.iter().chain(&self.wanted_schema)
        {
            faults.extend(match json_in(answer) {
                Ok(_) if self.leaves_value_in_doubt(answer) => {
                    Some("it must be one JSON value and nothing else".to_owned())
                }
                Ok((value, _)) => Validator::new("the schema", schema)?.fault_in(&value),
                Err(problem) => Some(format!("it does not begin with JSON: {problem}")),
            });
        }
        let lines = markdown::lines(answer, 1);
        let label = |title: &str| markdown::plain(title).trim_matches(['#', ':', ' ']).to_lowercase();
        let present: Vec<String> = lines.iter().filter_map(|line| Some(label(line.heading()?.1))).collect();
        let missing = checks.headings.iter().filter(|heading| !present.contains(&label(heading)));
        faults.extend(missing.map(|heading| format!("it has no Markdown heading `{heading}`")));
        if let Some(pattern) = &checks.pattern
            && !parse::checks::pattern(pattern)?.is_match(answer)
        {
            faults.push(format!("it does not match `{pattern}`"));
        }
        Ok((!faults.is_empty()).then(|| faults.join("; ")))
    }

    /// Where the caller gets only the JSON, it has to be the model's last word.
    fn leaves_value_in_doubt(&self, answer: &str) -> bool {
        match self.wanted_schema {
            Some(_) => !ends_with_its_json(answer),
            None => self.agent.answers_in_json() && has_other_json(answer),
        }
    }

    /// A model's text reaches the command only as its input.
    async fn fault_of_command(&self, line: &str, input: &str) -> Result<Option<String>> {
        let store = self.run.store();
        // A command sees no key but those that its own line names.
        let is_named = |name: &&str| [format!("${name}"), format!("${{{name}}}")].iter().any(|it| names(line, it));
        let mut named = Env::default();
        for name in store.env.iter().map(|(name, _)| name).filter(is_named) {
            match store.env.for_workspace_command(name) {
                Some(value) => named.set(name, value),
                None if store.env.get(name).is_none() => {}
                None => self.run.notice(format!("`{line}` gets no {name}, since that is not in the workspace's .env")),
            }
        }
        named.set("SQUADS_AGENT", &self.spec.agent);
        named.set("SQUADS_RUN", self.run.id());
        let window = self.open_window(self.sandbox.absence().is_some() || is_only_git(line)).await?;
        let ran =
            self.sandbox.run_line(line, |command| command.vars(&named).stdin(input).timeout(self.timeout)).await?;
        self.close_window(window).await;
        let ran = self.run.heeding(line, ran)?;
        if ran.succeeded() {
            return Ok(None);
        }
        let output = store.secrets.mask(plain(&[ran.stdout, ran.stderr].concat())).into_owned();
        let output = self.cut_middle(&output, LONGEST_FAULT)?.unwrap_or(output);
        Ok(Some(format!("`{line}` {}\n{output}", ran.exit).trim_end().to_owned()))
    }
}

/// Whether `line` has `variable` as a whole word.
fn names(line: &str, variable: &str) -> bool {
    let goes_on =
        |rest: &str| !variable.ends_with('}') && rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    line.split(variable).skip(1).any(|rest| !goes_on(rest))
}
