//! The files that keep a squad, an agent or a routine from running.

use jiff::Timestamp;

use super::noted::Noted;
use super::{Facts, InboxItem, InboxKind};
use crate::error::{Error, Result};
use crate::ops::squad_schedule;
use crate::store::{Saved, Store};

pub fn items(Facts { store, .. }: &Facts<'_>) -> Result<Vec<InboxItem>> {
    let (_, mut problems) = store.definitions().teams()?;
    problems.extend(squad_schedule(store)?.faults().cloned());
    problems.extend(Noted::read(store).map_or_else(|problem| vec![problem], |noted| noted.broken_routines));
    Ok(problems.into_iter().map(|problem| item(store, problem)).collect())
}

/// One that was dismissed comes back once its file is edited.
pub fn item(store: &Store, problem: Error) -> InboxItem {
    let problem = store.located(problem);
    let edited = problem.path().and_then(|path| store.root().join(path).metadata().ok()?.modified().ok());
    let edited = edited.and_then(|time| Timestamp::try_from(time).ok());
    let title = format!("{} needs mending", place(&problem).unwrap_or("A file".to_owned()));
    let matter = [&message(&problem), &*edited.unwrap_or_default().to_string()];
    InboxItem {
        reason: Some(problem.message().to_owned()),
        hint: problem.hint().map(str::to_owned),
        next: Some("squads doctor".to_owned()),
        squad: problem
            .path()
            .and_then(|path| Some(path.strip_prefix(".agents/squads").ok()?.iter().next()?.to_str()?.into())),
        ..InboxItem::new(InboxKind::Broken, &matter, title, edited.unwrap_or_else(Timestamp::now))
    }
}

/// With its place, and without its hint.
pub fn message(problem: &Error) -> String {
    place(problem).map(|place| place + ": ").unwrap_or_default() + problem.message()
}

fn place(problem: &Error) -> Option<String> {
    Some(format!("{}{}", problem.path()?.display(), problem.line().map(|line| format!(":{line}")).unwrap_or_default()))
}
