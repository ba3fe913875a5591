//! Shows in `active-work.md` what each run has taken on, for as long as that run lives.
//!
//! The leads of one squad plan one at a time, so each sees what the one before handed out.

use std::fs;
use std::path::PathBuf;

use super::results::put_section;
use crate::Result;
use crate::flow::Run;
use crate::parse::entries::one_line;
use crate::parse::own_sections::{self, Section};
use crate::store::{Store, files};

const TITLE: &str = "In progress in run ";

fn path(store: &Store, squad: &str) -> PathBuf {
    store.memory(squad).join("active-work.md")
}

pub fn line(agent: &str, task: &str) -> String {
    format!("- {agent}: {}", one_line(task))
}

/// Waits until no other lead of the squad is planning, and clears away what dead runs had posted.
pub async fn turn_to_plan(run: &Run, squad: &str) -> Result<Option<files::Lock>> {
    if !run.remembers() {
        return Ok(None);
    }
    // Each key has its own `active-work.md`, so no customer waits for another's plan.
    let path = match run.store().memory_key() {
        Some(_) => run.store().memory(squad).join(".planning"),
        None => run.store().writable_state("planning")?.join(squad),
    };
    let lock = files::lock_in_turn(&path).await?;
    tidy(run.store(), squad, None).map(|()| Some(lock))
}

/// The living runs, other than `own`, that have posted work for the squad, each with its lines.
pub fn busy_with(store: &Store, squad: &str, own: &str) -> Result<Vec<(String, String)>> {
    let text = files::read_text(&path(store, squad))?.unwrap_or_default();
    let of_other = |section: Section<'_>| {
        let id = section.title.strip_prefix(TITLE).filter(|id| *id != own && store.is_running(id))?;
        Some((id.to_owned(), section.body.to_owned()))
    };
    Ok(own_sections::all(&text).into_iter().filter_map(of_other).collect())
}

/// Not an effect: it steers nothing in this run, and a resumed run has to show its work again.
pub fn post(run: &Run, squad: &str, lines: &[String]) -> Result<()> {
    if !run.remembers() || lines.is_empty() {
        return Ok(());
    }
    let title = format!("{TITLE}{}", run.id());
    put_section(run.store(), &path(run.store(), squad), &title, &lines.join("\n")).map(drop)
}

fn tidy(store: &Store, squad: &str, ended: Option<&str>) -> Result<()> {
    let (path, _lock) = (path(store, squad), store.lock_edits()?);
    let is_over = |id: &str| Some(id) == ended || !store.is_running(id);
    let is_emptied = files::edit(&path, |text| {
        let had_text = !text.is_empty();
        own_sections::remove(text, |section| section.title.strip_prefix(TITLE).is_some_and(is_over));
        Ok(had_text && text.is_empty())
    })?;
    if is_emptied && !path.is_symlink() {
        fs::remove_file(path).ok();
    }
    Ok(())
}

/// Takes down what a run posted for a squad, however its job ends.
pub struct Posted<'a>(pub &'a Run, pub &'a str);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let Self(run, squad) = self;
        if run.remembers() {
            // What stays is cleared away by the squad's next run.
            tidy(run.store(), squad, Some(run.id())).ok();
        }
    }
}
