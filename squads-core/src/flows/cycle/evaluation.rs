//! The end of a cycle: the company squad judges the new results, and briefs the owner.
//!
//! It never writes the company's own `feedback.md`, which every agent reads as people's words.

use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::due::{cooldown_end, seen_now};
use super::state::State;
use crate::Result;
use crate::flow::{Flow, ReplyFormat, Run};
use crate::flows::squad::{
    Crew, RunDetails, SquadJob, TurnRequest, Work, handoff, latest_result, put_section, tolerated,
};
use crate::model::{Money, Role, is_name_of};
use crate::ops::Inbox;
use crate::ops::inputs::{EVALUATION, Inputs};
use crate::ops::memory::append_entry;
use crate::parse::{markers, own_sections};
use crate::store::{Saved, Store, Team, files};

/// The key of the step that judges.
pub const JUDGE: &str = "judge";
const INBOX_FIRST: &str = "Begin with what their inbox says needs them, if anything does.";
const COMPANY: &str = "company";
/// What one squad's result adds to a prompt, generously.
const RESULT_TOKENS: usize = 1_500;

/// The squad that evaluates.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judge {
    pub squad: String,
    evaluator: String,
    /// Who writes the briefing, if not the evaluator.
    lead: Option<String>,
    /// Whether the evaluator's role gives it the `org` layer.
    sees_results: bool,
    /// Whether it has members that take no part in an evaluation.
    pub has_other_work: bool,
}

impl Judge {
    /// The squad named `company`, else one that waits for all others and has an evaluator. A resting one judges nothing.
    pub fn find(store: &Store, state: &State) -> Result<Option<Self>> {
        let (teams, _) = store.definitions().teams()?;
        let evaluator = |team: &Team| team.agents.iter().find(|agent| agent.role == Role::Evaluator).cloned();
        let comes_last =
            |team: &&Team| team.squad.depends_on.iter().any(|name| name == "*") && evaluator(team).is_some();
        let team = teams.iter().find(|team| team.squad.id == COMPANY).or_else(|| teams.iter().find(comes_last));
        let is_resting = |team: &Team| {
            let last_run = state.squads.get(&team.squad.id).and_then(|state| state.last_run);
            team.squad.paused || cooldown_end(last_run, team.squad.cooldown_seconds, Timestamp::now()).is_some()
        };
        Ok(team.filter(|team| !is_resting(team)).and_then(|team| {
            let evaluator = evaluator(team).or(team.lead().cloned()).or(team.agents.first().cloned())?;
            let lead = team.lead().filter(|lead| lead.id != evaluator.id).map(|lead| lead.id.clone());
            Some(Self {
                squad: team.squad.id.clone(),
                evaluator: evaluator.id.clone(),
                sees_results: evaluator.role == Role::Evaluator,
                has_other_work: team.agents.len() > 1 + usize::from(lead.is_some()),
                lead,
            })
        }))
    }

    /// Whether it judges the results of `squad`.
    pub fn judges(&self, squad: &str) -> bool {
        squad != self.squad
    }

    /// Enough for an evaluation of so many results. An agent that cannot run says why when its turn comes.
    pub fn likely_cost(&self, run: &Run, results: usize) -> Money {
        let cost = |agent| run.likely_cost(&format!("{}/{agent}", self.squad), results * RESULT_TOKENS).ok();
        self.lead.iter().chain([&self.evaluator]).filter_map(cost).sum()
    }
}

/// What is to be judged.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PendingEvaluations {
    /// By squad.
    results: Vec<(String, String)>,
    /// The inputs of the judge's own squad.
    seen: Inputs,
}

impl PendingEvaluations {
    /// `unsaved` has the results that are in no file.
    pub fn read(store: &Store, judge: &Judge, unsaved: &[(String, String)]) -> Result<Self> {
        let (state, mut results) = (State::read(store)?, Vec::new());
        for id in waiting(store, &state)? {
            let result = unsaved.iter().rfind(|(squad, _)| *squad == id).map(|(_, result)| result.clone());
            let result = result.or(latest_result(store, &id).ok().flatten());
            results.push((id, result.unwrap_or_else(|| "Its result was not kept.".to_owned())));
        }
        Ok(Self { results, seen: seen_now(store, &judge.squad).unwrap_or_default() })
    }

    pub fn squads(&self) -> Vec<&str> {
        self.results.iter().map(|(squad, _)| squad.as_str()).collect()
    }
}

/// The squads whose latest result has not been judged.
pub fn waiting(store: &Store, state: &State) -> Result<Vec<String>> {
    let mut ids = store.definitions().squad_ids()?;
    ids.retain(|id| state.squads.get(id).is_some_and(|state| state.is_unjudged));
    Ok(ids)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    pub judge: Judge,
    pub pending: PendingEvaluations,
}

impl Flow for Evaluation {
    const NAME: &'static str = "evaluation";
    type Output = RunDetails;

    async fn play(&self, run: &Run) -> Result<Work> {
        let (Self { judge, pending }, store) = (self, run.store());
        let job = SquadJob { squad: judge.squad.clone(), ..SquadJob::default() };
        let (crew, squads) = (Crew::new(run, &job), pending.squads());
        let results = || pending.results.iter().map(|(squad, result)| handoff(&format!("The squad {squad}"), result));
        let inbox = run.call("inbox", Inbox::default()).await?.text_for_agents();
        let inbox = || handoff("The owner's inbox", &inbox);
        let request = TurnRequest {
            key: JUDGE.into(),
            agent: &judge.evaluator,
            purpose: "Judges each result, and sets the next priorities",
            task: judge_task(&squads, judge.lead.is_none()),
            format: ReplyFormat::NOTES,
            handoff: (judge.lead.is_none().then(inbox).into_iter())
                .chain(results().filter(|_| !(judge.sees_results && run.remembers())))
                .collect(),
            rehearsal: squads.iter().map(|squad| rehearsed(squad)).collect(),
            is_passing: true,
            ..TurnRequest::default()
        };
        let judged = tolerated(crew.turn(request).await)?;
        let mut files =
            run.local_effect("feedback", async || record(run, judge, pending, judged.as_deref().ok())).await?;
        let judged = judged?;

        let own = markers::sections(&judged, "BRIEFING").pop().map(|(_, briefing)| briefing);
        let mut work = Work::done(own.unwrap_or_else(|| markers::for_others(&judged)));
        if let Some(lead) = &judge.lead {
            let request = TurnRequest {
                key: "brief".into(),
                agent: lead,
                purpose: "Writes the daily briefing",
                task: format!("Write the owner's briefing from the results and their evaluation. {INBOX_FIRST}"),
                format: ReplyFormat::NOTES,
                handoff: [inbox(), handoff("The evaluation", &markers::for_others(&judged))]
                    .into_iter()
                    .chain(results())
                    .collect(),
                rehearsal: format!(
                    "This is where {} would tell you what was learned and what to decide.",
                    crew.address(lead)
                ),
                is_passing: true,
                ..TurnRequest::default()
            };
            // Without its lead, the evaluation itself is the briefing.
            match crew.turn(request).await {
                Ok(briefing) => work.output = markers::for_others(&briefing),
                Err(error) => work = Work { output: work.output, ..error.into() },
            }
        }
        if run.remembers() {
            let save = async || {
                let text = dated(&work.output);
                put_section(store, &store.memory("daily-briefing.md"), "Briefing from the latest cycle", &text)
            };
            files.push(run.local_effect("briefing", save).await?);
        }
        Ok(work.with(RunDetails { continues: false, files }))
    }
}

/// A file's time stamp does not survive a clone, so the text tells its own age.
fn dated(text: &str) -> String {
    format!("Written on {}.\n\n{text}", ZonedDateTime::now().date())
}

/// Writes what the evaluator `said` of each squad, and marks them as judged. One that failed is not asked again.
fn record(run: &Run, judge: &Judge, pending: &PendingEvaluations, said: Option<&str>) -> Result<Vec<String>> {
    let (store, said) = (run.store(), said.filter(|_| run.remembers()).unwrap_or_default());
    let (mut feedback, priorities) = (markers::sections(said, "FEEDBACK"), markers::sections(said, "PRIORITIES"));
    let squads = pending.squads();
    if !said.is_empty() && !feedback.iter().any(|(name, _)| squads.iter().any(|squad| is_name_of(squad, name))) {
        run.notice(format!(
            "{}/{} named no squad in its feedback, so each gets all of it",
            judge.squad, judge.evaluator
        ));
        feedback = squads.iter().map(|squad| (*squad, markers::for_others(said))).collect();
    }
    let (mut files, mut answered) = (Vec::new(), Vec::new());
    for squad in squads.iter().filter(|squad| **squad != COMPANY) {
        let part =
            |parts: &[(&str, String)]| parts.iter().rfind(|(name, _)| is_name_of(squad, name)).map(|it| it.1.clone());
        let in_log = part(&feedback).map(|text| {
            let (path, key) = (store.memory(squad).join("feedback.md"), format!("{}/{}", run.id(), run.key_of(squad)));
            append_entry(store, &path, EVALUATION, &own_sections::without_marks(&text), Some(&key))?;
            answered.push(*squad);
            Ok(store.shown(&path))
        });
        let path = store.memory(squad).join("priorities.md");
        let next = part(&priorities)
            .map(|text| put_section(store, &path, "Next priorities, from the evaluation", &dated(&text)));
        for written in in_log.into_iter().chain(next) {
            match written {
                Ok(file) => files.push(file),
                Err(problem) if files::is_out_of_room(&problem) => return Err(problem),
                Err(problem) => run.notice(format!("the evaluation was not saved: {problem}")),
            }
        }
    }
    State::change(store, |state| {
        for squad in &squads {
            let state = state.squad(squad);
            (state.is_unjudged, state.has_feedback) = (false, state.earns_follow_up && answered.contains(squad));
        }
        let own = state.squad(&judge.squad);
        if !judge.has_other_work {
            (own.seen, own.last_run, own.unfinished) = (pending.seen.clone(), Some(Timestamp::now()), None);
        }
    })?;
    Ok(files)
}

fn judge_task(squads: &[&str], also_briefs: bool) -> String {
    let briefing = if also_briefs {
        format!(" Then, under `## BRIEFING`, tell the owner what was learned and what to decide. {INBOX_FIRST}")
    } else {
        String::new()
    };
    format!(
        "Judge the latest result of each of these squads: {}. For each, write under a heading `## FEEDBACK: ` and its \
         name what was useful and what to do differently, starting with `Rated N/5`. Under `## PRIORITIES: ` and its \
         name, list up to three things for it to do next.{briefing}",
        squads.join(", ")
    )
}

fn rehearsed(squad: &str) -> String {
    format!(
        "## FEEDBACK: {squad}\nThis is where it would be judged.\n\n## PRIORITIES: {squad}\n1. This would come next.\n\n"
    )
}
