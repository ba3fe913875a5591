//! The flow named `map`: one agent or squad on each of many tasks, in one run and under its cap.

use std::cell::OnceCell;

use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RunTarget;
use crate::flow::{Flow, Outcome, Run};
use crate::model::Money;
use crate::{Error, ErrorCode, ErrorKind, Result, RunStatus};

const DEFAULT_CONCURRENCY: usize = 8;
const MOST_AT_ONCE: usize = 512;
const MOST_ROWS: usize = 100_000;

/// Runs a squad or an agent on each task, under one budget. No row writes memory, so none sees another's notes.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Map {
    /// A squad, or an agent as `squad/agent`.
    pub target: String,
    /// One for each row.
    pub tasks: Vec<String>,
    /// How many rows are at work at once. The default is 8.
    pub concurrency: Option<usize>,
    /// A JSON Schema for each answer, which is then the row's `value`.
    pub output_schema: Option<Value>,
}

/// What a batch came to.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MapDetails {
    /// One for each task, in their order.
    pub rows: Vec<Row>,
}

/// What one task of a batch came to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// The task.
    pub task: String,
    /// Where it stands. Only `done` is a success.
    pub status: RunStatus,
    /// Its answer.
    pub output: String,
    /// The JSON of its answer, if that was held to a schema and the row is done.
    pub value: Value,
    /// Why it is not done.
    pub error: Option<Error>,
    /// What it cost, in dollars. Absent if a model's price is unknown.
    pub cost: Option<Money>,
}

impl Map {
    /// A batch of `target` on `tasks`, with nothing else chosen.
    pub fn new(target: &str, tasks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { target: target.to_owned(), tasks: tasks.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// The same, with rows whose `value` can be read as a `T`.
    #[must_use]
    pub fn with_output_type<T: JsonSchema>(self) -> Self {
        Self { output_schema: Some(schemars::schema_for!(T).into()), ..self }
    }

    fn checked_concurrency(&self) -> Result<usize> {
        if self.tasks.len() > MOST_ROWS {
            return Err(Error::usage(format!("a batch has at most {MOST_ROWS} rows")).with_hint("split it in several"));
        }
        let concurrency = Some(self.concurrency.unwrap_or(DEFAULT_CONCURRENCY));
        let refusal = || Error::usage(format!("`concurrency` must be from 1 to {MOST_AT_ONCE}"));
        concurrency.filter(|it| (1..=MOST_AT_ONCE).contains(it)).ok_or_else(refusal)
    }

    /// After a `halt` no new row starts. Those that are on record are still replayed, or they would seem undone.
    async fn row(&self, run: &Run, task: &str, halt: &OnceCell<Error>) -> Row {
        let flow = RunTarget { output_schema: self.output_schema.clone(), ..RunTarget::new(&self.target, Some(task)) };
        let played = match halt.get() {
            _ if task.trim().is_empty() => Err(Error::failed("the task is blank")),
            Some(halt) if !run.is_resumed() => Err(halt.clone().with_unfinished(String::new())),
            _ => flow.play(run).await,
        };
        let Outcome { mut status, output, value, error, .. } = played.unwrap_or_else(Outcome::from);
        match error.as_ref().map(|error| (error, error.code())) {
            // The next task may well fit.
            Some((_, Some(ErrorCode::TooLong | ErrorCode::MaxTurns))) => status = RunStatus::Failed,
            Some((stop, _)) if !status.is_final() && status != RunStatus::Waiting => drop(halt.set(stop.clone())),
            _ => {}
        }
        let error = error.map(|error| run.store().located(error));
        Row { task: task.to_owned(), status, output, value, error, cost: run.cost() }
    }
}

impl Flow for Map {
    const NAME: &'static str = "map";
    const PACING: &'static [&'static str] = &["concurrency"];
    type Output = MapDetails;

    fn target(&self) -> String {
        self.target.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<MapDetails>> {
        let (concurrency, total) = (self.checked_concurrency()?, self.tasks.len());
        let (run, halt) = (&run.without_remembering(), &OnceCell::new());
        let row = async |(task, number): (&String, usize)| {
            (number, self.row(&run.scope(&format!("row-{number}")), task, halt).await)
        };
        let mut under_way = stream::iter(self.tasks.iter().zip(1..)).map(row).buffer_unordered(concurrency);
        let (mut rows, mut finished, mut failed, mut cost) = (Vec::with_capacity(total), 0, 0, Some(Money::ZERO));
        while let Some((number, row)) = under_way.next().await {
            if row.status.is_final() {
                (finished, failed) = (finished + 1, failed + usize::from(row.status != RunStatus::Done));
                cost = [cost, row.cost].into_iter().sum();
                run.progress(finished, failed, total, cost);
            }
            rows.push((number, row));
        }
        rows.sort_by_key(|(number, _)| *number);

        let is_a_mistake = |halt: &&Error| matches!(halt.kind(), ErrorKind::Usage | ErrorKind::File | ErrorKind::Auth);
        if let Some(mistake) = halt.get().filter(is_a_mistake).filter(|_| run.steps().is_empty()) {
            return Err(mistake.clone());
        }
        let errors = |is_final| {
            let rows = rows.iter().filter(move |(_, row)| row.status.is_final() == is_final);
            rows.filter_map(|(number, row)| Some((number, row.error.as_ref()?)))
        };
        let stop = halt.get().or_else(|| errors(false).next().map(|(_, waiting)| waiting)).cloned();
        let failure = errors(true).next().map(|(number, first)| {
            Error::failed(format!("{failed} of {total} rows failed, first row {number}: {}", first.message()))
        });
        let output = format!("{} of {total} rows are done.", finished - failed);
        let outcome = stop.or(failure).map_or_else(Outcome::default, Outcome::from);
        Ok(Outcome { output, ..outcome }.with(MapDetails { rows: rows.into_iter().map(|(_, row)| row).collect() }))
    }
}
