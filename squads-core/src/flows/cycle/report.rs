//! What each squad did in a cycle, or why it did nothing: as data, and in words.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use crate::flows::Outcome;
use crate::flows::squad::{TakenTurn, Work};
use crate::journal::RunStatus;
use crate::model::Money;
use crate::parse::entries::one_line;

const LONGEST_PURPOSE: usize = 70;

#[derive(Serialize)]
pub struct Row {
    pub squad: String,
    /// Why it ran, or why not.
    pub why: String,
    /// Absent if it was skipped.
    #[serde(flatten)]
    pub work: Option<Work>,
    #[serde(skip)]
    pub is_evaluation: bool,
}

impl Row {
    pub fn skipped(squad: &str, why: impl Into<String>) -> Self {
        Self { squad: squad.to_owned(), why: why.into(), work: None, is_evaluation: false }
    }

    pub fn ran(squad: &str, why: impl Into<String>, work: Work) -> Self {
        Self { work: Some(work), ..Self::skipped(squad, why) }
    }

    pub fn status(&self) -> Option<RunStatus> {
        self.work.as_ref().map(|work| work.status)
    }
}

/// A cycle is done only if all its work is. One that can go on says so before one that failed.
pub fn outcome(mut rows: Vec<Row>, is_rehearsal: bool) -> Outcome {
    let output = words(&rows, is_rehearsal);
    for work in rows.iter_mut().filter_map(|row| row.work.as_mut()) {
        work.turns.iter_mut().for_each(|turn| turn.answer = None);
    }
    let works = || rows.iter().filter_map(|row| row.work.as_ref());
    let worst = works().find(|work| !work.status.is_final()).or_else(|| works().find(|work| work.error.is_some()));
    let files: Vec<_> = works().flat_map(|work| &work.files).collect();
    Outcome {
        status: worst.map_or(RunStatus::Done, |work| work.status),
        error: worst.and_then(|work| work.error.clone()),
        details: json!({ "squads": rows, "files": files }),
        output,
    }
}

fn words(rows: &[Row], is_rehearsal: bool) -> String {
    let works = || rows.iter().filter_map(|row| Some((row, row.work.as_ref()?)));
    let width = works().flat_map(|(_, work)| &work.turns).map(|turn| turn.agent.chars().count()).max().unwrap_or(0);
    let mut parts: Vec<String> = works().map(|(row, work)| of_work(row, work, width)).collect();

    let skipped = rows.iter().filter(|row| row.work.is_none()).map(|row| (row.squad.as_str(), row.why.clone()));
    parts.extend(listed(if parts.is_empty() { "No squad has work" } else { "Skipped" }, skipped.collect()));
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (folder, file) in works().flat_map(|(_, work)| &work.files).filter_map(|file| file.rsplit_once('/')) {
        folders.entry(folder).or_default().push(file);
    }
    let files = folders.into_iter().map(|(folder, files)| (folder, files.join(", ")));
    parts.extend(listed(
        if is_rehearsal { "A real cycle would add to each agent's state.md, and write" } else { "Written" },
        files.collect(),
    ));
    let briefing = works().find(|(row, work)| row.is_evaluation && !work.output.is_empty() && !is_rehearsal);
    parts.extend(briefing.map(|(_, work)| format!("Briefing\n\n{}", work.output)));
    if parts.is_empty() { "Nothing is due.".to_owned() } else { parts.join("\n\n") }
}

fn of_work(row: &Row, work: &Work, width: usize) -> String {
    let cost = match work.cost() {
        Some(Money::ZERO) => String::new(),
        cost => cost.map_or(", cost unknown".to_owned(), |cost| format!(", {cost}")),
    };
    let turn = |TakenTurn { agent, purpose, prompt_tokens, answer, .. }: &TakenTurn| {
        let mut purpose = one_line(purpose);
        if let Some((end, _)) = purpose.char_indices().nth(LONGEST_PURPOSE) {
            purpose.replace_range(end.., "…");
        }
        let failed = if answer.is_none() { " (failed)" } else { "" };
        format!("\n  {agent:width$}  reads {prompt_tokens:>5} tokens  {purpose}{failed}")
    };
    let turns: String = work.turns.iter().map(turn).collect();
    let error = work.error.as_ref().map(|error| format!("\n  {error}")).unwrap_or_default();
    let goes_on = if work.continues { ", with work remaining" } else { "" };
    format!("{}: {}{goes_on}{cost} ({}){turns}{error}", row.squad, work.status, row.why)
}

fn listed(title: &str, rows: Vec<(&str, String)>) -> Option<String> {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max()?;
    Some(rows.iter().fold(title.to_owned(), |text, (name, what)| format!("{text}\n  {name:width$}  {what}")))
}
