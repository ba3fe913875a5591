//! A squad's goals, edited where they stand in its `SQUAD.md` or `goals.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Operation, Scope};
use crate::error::{Error, Result};
use crate::model::{Goal, Squad};
use crate::parse::{self, rewrite};
use crate::store::FileDeps;

/// Adds an open goal to a squad.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoalSet {
    /// The squad's id.
    pub squad: String,
    /// What is to be achieved.
    pub text: String,
    /// What it is measured by.
    #[serde(default)]
    pub metrics: Vec<String>,
}

impl Operation for GoalSet {
    const NAME: &'static str = "goal_set";
    type Output = Goal;

    fn apply(self, scope: &Scope<'_>) -> Result<Goal> {
        let squad = scope.store.definitions().squad(&self.squad)?;
        let mut words = scope.one_line("a goal", &self.text)?;
        if !self.metrics.is_empty() {
            words += &format!(" (metrics: {})", scope.one_line("a metric", &self.metrics.join(", "))?);
        }
        scope.store.edit(&scope.store.root().join(&squad.path), |text| {
            let before = goals_in(&squad, text)?;
            if let Some(same) = before.iter().find(|goal| !goal.done && goal.text == words) {
                return Ok(same.clone());
            }
            let added = rewrite::with_new_goal(text, &before, &words).find_map(|changed| {
                let mut after = goals_in(&squad, &changed).ok()?;
                let same = |(a, b): &(&Goal, &Goal)| (a.line, &a.text, a.done) == (b.line, &b.text, b.done);
                let at = before.iter().zip(&after).take_while(same).count();
                let goal = (after.len() == before.len() + 1).then(|| after.swap_remove(at))?;
                (!goal.done).then_some((changed, goal))
            });
            let (changed, goal) = added.ok_or_else(|| {
                Error::file("there is no place here where this would read as an open goal")
                    .with_hint("close any open code fence, or add it by hand under `## Goals`")
            })?;
            *text = changed;
            Ok(goal)
        })
    }
}

fn goals_in(squad: &Squad, text: &str) -> Result<Vec<Goal>> {
    Ok(parse::squad(text, &squad.id, squad.path.clone())?.goals)
}

/// Lists the open goals of one squad or of all, with their numbers.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GoalList {
    /// Only this squad.
    pub squad: Option<String>,
    /// Finished goals too.
    pub all: bool,
}

/// Goals by squad.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Goals {
    /// The squads that were asked for.
    pub squads: Vec<SquadGoals>,
    /// What is wrong with the squads that are missing.
    pub problems: Vec<Error>,
}

/// One squad's goals.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SquadGoals {
    /// The squad's id.
    pub squad: String,
    /// In the order of their numbers.
    pub goals: Vec<Goal>,
}

impl Operation for GoalList {
    const NAME: &'static str = "goal_list";
    const ACCESS: Access = Access::AgentsRead;
    type Output = Goals;

    fn apply(self, scope: &Scope<'_>) -> Result<Goals> {
        let (squads, problems) = scope.each_squad(self.squad.as_deref(), |squad| {
            let mut goals = scope.store.definitions().goals(squad)?;
            goals.retain(|goal| self.all || !goal.done);
            Ok(SquadGoals { squad: squad.id.clone(), goals })
        })?;
        Ok(Goals { squads, problems })
    }
}

/// Says how far a goal has come, in place of what was said before.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoalProgress {
    /// The squad's id.
    pub squad: String,
    /// The goal's number, as the list of goals gives it.
    pub number: usize,
    /// How far it has come, in a few words.
    pub text: String,
}

impl Operation for GoalProgress {
    const NAME: &'static str = "goal_progress";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Goal;

    fn apply(self, scope: &Scope<'_>) -> Result<Goal> {
        let progress = scope.one_line("progress", &self.text)?;
        let propose = |text: &str, goal: &Goal| rewrite::with_goal_progress(text, goal, &progress);
        change(scope, &self.squad, self.number, propose, |_| true)
    }
}

/// Marks a goal as achieved.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoalComplete {
    /// The squad's id.
    pub squad: String,
    /// The goal's number, as the list of goals gives it.
    pub number: usize,
}

impl Operation for GoalComplete {
    const NAME: &'static str = "goal_complete";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Goal;

    fn apply(self, scope: &Scope<'_>) -> Result<Goal> {
        let propose =
            |text: &str, goal: &Goal| if goal.done { Some(text.into()) } else { rewrite::with_goal_done(text, goal) };
        change(scope, &self.squad, self.number, propose, |goal| goal.done)
    }
}

/// Saves what `propose` makes of a goal's file, if the goal is still the same one and now `holds`.
fn change(
    scope: &Scope<'_>,
    squad: &str,
    number: usize,
    propose: impl FnOnce(&str, &Goal) -> Option<String>,
    holds: impl FnOnce(&Goal) -> bool,
) -> Result<Goal> {
    scope.require_member_of(squad)?;
    let (store, deps) = (scope.store, &mut FileDeps::default());
    let squad = store.definitions().squad_with(deps, squad)?;
    let goals = store.definitions().goals_with(deps, &squad)?;
    let goal = goals.iter().find(|goal| goal.number == number).ok_or_else(|| {
        Error::usage(format!("{} has no goal number {number}", squad.id)).with_hint(format!(
            "it has {}, which `squads goal list {} --all` shows",
            goals.len(),
            squad.id
        ))
    })?;
    let is_own = goal.path == squad.path;
    let index = number - 1 - if is_own { 0 } else { squad.goals.len() };
    let find = |text: &str| {
        let goals = if is_own { goals_in(&squad, text).ok()? } else { parse::goals(text, &goal.path) };
        goals.into_iter().nth(index).filter(|other| other.text == goal.text)
    };
    store.edit(&store.root().join(&goal.path), |text| {
        let current = find(text).ok_or_else(|| Error::failed("the goals have just changed").with_hint("try again"))?;
        let changed = propose(text, &current).and_then(|changed| Some((find(&changed).filter(holds)?, changed)));
        let (goal, changed) = changed.ok_or_else(|| {
            Error::file("this goal has no place to say so")
                .at_line(current.line)
                .with_hint("give its table a Progress column, or write the goal as `- [ ] …`")
        })?;
        *text = changed;
        Ok(Goal { number, ..goal })
    })
}
