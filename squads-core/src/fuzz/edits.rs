//! The operations that change a person's file. Each changes what was meant and nothing else, or leaves the file alone.

use std::path::Path;

use super::{Folder, accepted};
use crate::model::{Goal, Squad};
use crate::ops::{GoalComplete, GoalProgress, GoalSet, Operation, SquadPause, SquadUnpause};
use crate::parse;

const SQUAD: &str = ".agents/squads/mail/SQUAD.md";
const GOALS: &str = ".agents/memory/mail/goals.md";

pub fn squad_file(text: &str) -> bool {
    let read = |text: &str| accepted(text, parse::squad(text, "mail", SQUAD.into()));
    let Some(before) = read(text) else { return false };
    let read = |text: &str| read(text).expect("an edit leaves the file readable");
    change_goals(SQUAD, text, |text| read(text).goals);

    if let Some(after) =
        edited(SQUAD, text, GoalSet { squad: "mail".into(), text: "Ship it".into(), metrics: Vec::new() })
    {
        assert!(super::prose::only_adds(text, &after));
        let others =
            |goals: Vec<Goal>| goals.into_iter().map(meaning).filter(|it| it.0 != "Ship it").collect::<Vec<_>>();
        assert_eq!(others(read(&after).goals), others(before.goals.clone()));
    }
    let after = match before.paused {
        true => edited(SQUAD, text, SquadUnpause { squad: "mail".into() }),
        false => edited(SQUAD, text, SquadPause { squad: "mail".into(), reason: Some("Away: \"back\" soon".into()) }),
    };
    if let Some(after) = after.map(|after| read(&after)) {
        assert_ne!(after.paused, before.paused);
        let limits = |it: Squad| (it.budget, it.max_tier, it.workdir, it.depends_on, it.extra.get("programs").cloned());
        assert_eq!(after.body.split_whitespace().count(), before.body.split_whitespace().count());
        assert_eq!(limits(after), limits(before));
    }
    true
}

pub fn goals_file(text: &str) -> bool {
    change_goals(GOALS, text, |text| parse::goals(text, Path::new(GOALS)))
}

/// Completes one goal and notes the progress of another. Says whether there are any.
fn change_goals(path: &str, text: &str, read: impl Fn(&str) -> Vec<Goal>) -> bool {
    let before = read(text);
    let (Some(first), Some(last)) = (before.first(), before.last()) else { return false };
    let check = |after: Option<String>, goal: &Goal, holds: fn(&Goal) -> bool| {
        let Some(after) = after else { return };
        let others = |text: &str| {
            text.split('\n').zip(1..).filter(|it| it.1 != goal.line).map(|it| it.0.to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(others(&after), others(text));
        let (mut before, mut after) = (before.clone(), read(&after));
        let (old, new) = (before.remove(goal.number - 1), after.remove(goal.number - 1));
        assert!(holds(&new) && new.text == old.text, "{new:?}");
        assert_eq!(after, before);
    };
    check(edited(path, text, GoalComplete { squad: "mail".into(), number: last.number }), last, |goal| goal.done);
    let progress = GoalProgress { squad: "mail".into(), number: first.number, text: "half | way".into() };
    check(edited(path, text, progress), first, |goal| goal.progress.as_deref() == Some("half | way"));
    true
}

/// What `operation` makes of `text`, saved with Windows' line ends, which it must keep.
fn edited(path: &str, text: &str, operation: impl Operation) -> Option<String> {
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let folder = Folder::with(path, saved.as_bytes());
    let result = accepted(text, folder.open().call(operation));
    let after = String::from_utf8(folder.read()).expect("it is still UTF-8");
    assert!(result.is_some() || after == saved, "a refused edit changed the file");
    assert!(!text.contains('\n') || after.matches('\n').count() == after.matches("\r\n").count());
    result.map(|_| after.strip_prefix('\u{feff}').expect("the mark is kept").replace("\r\n", "\n"))
}

fn meaning(goal: Goal) -> (String, bool, Option<String>) {
    (goal.text, goal.done, goal.progress)
}
