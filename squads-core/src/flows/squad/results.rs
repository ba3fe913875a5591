//! The files in memory that hold what a squad came to, and the layers that hand it on.

use std::path::Path;

use jiff::ZonedDateTime;

use super::job::Work;
use crate::flow::Run;
use crate::model::Money;
use crate::parse::own_sections;
use crate::store::{Store, files};
use crate::{Layer, Result};

const RESULT: &str = "result.md";

pub type Handoff = Vec<Layer<'static>>;

pub fn handoff(from: &str, text: &str) -> Layer<'static> {
    Layer::new("handoff", format!("{from}:\n\n{text}"))
}

pub fn latest_result(store: &Store, squad: &str) -> Result<Option<String>> {
    Ok(files::read_text(&store.memory(squad).join(RESULT))?.map(|text| own_sections::without_marks(&text)))
}

/// Writes the result that other squads and the evaluation read.
pub fn save_result(run: &Run, squad: &str, work: &Work) -> Result<String> {
    let (steps, date, status) = (run.steps(), ZonedDateTime::now().date(), work.status);
    let cost = steps.iter().map(|step| step.cost).sum::<Option<Money>>().map_or("unknown".into(), |it| it.to_string());
    let text = format!("Status: {status}, on {date}. Turns: {}. Cost: {cost}.\n\n{}", steps.len(), work.output);
    put_section(run.store(), &run.store().memory(squad).join(RESULT), &format!("Latest result of {squad}"), &text)
}

/// Replaces our section of a file in memory, and gives the file's name.
pub fn put_section(store: &Store, path: &Path, title: &str, body: &str) -> Result<String> {
    let body = files::unix_lines(store.secrets().redact(body).into_owned());
    store.edit(path, |text| {
        own_sections::put(text, title, &body);
        Ok(store.shown(path))
    })
}
