//! The order of turns in a squad's run.

use super::active_work;
use super::crew::{Crew, TurnRequest, tolerated};
use super::job::Work;
use super::reports::{CHECKS, Fault, Reports};
use super::results::{Handoff, handoff};
use super::roster::{Colleague, Roster};
use super::words::{self, Leeway};
use crate::flow::ReplyFormat;
use crate::flows::agent::solo_task;
use crate::model::{Role, Tier};
use crate::parse::markers::{self, TurnEnd, Verdict};
use crate::{Error, Result, RunStatus};

/// Not counting the one that a rejection buys.
const MOST_ROUNDS: usize = 3;
const MOST_REPAIRS: usize = 2;

#[derive(Clone)]
struct Task<'a> {
    member: &'a Colleague,
    text: String,
    /// What reports and `active-work.md` call it.
    label: String,
    tier: Option<Tier>,
}

impl Crew<'_> {
    pub(super) async fn led_by(&self, lead: &str, roster: &Roster) -> Result<Work> {
        let mut reports = Reports::default();
        let mut planning = active_work::turn_to_plan(self.run, &self.job.squad).await?;
        let (mut said, mut tasks) = match tolerated(self.plan(lead, roster).await)? {
            Ok(plan) => plan,
            Err(error) => return Ok(self.ended_by(lead, Err(error), reports)),
        };
        let brief = handoff(&format!("The brief of {}", self.address(lead)), &markers::for_others(&said));
        let standing: Handoff = [brief].into_iter().chain(roster.upstream()).collect();
        let has_only_verifiers = roster.members.iter().all(|member| member.role == Role::Verifier);
        let mut may_repair = true;
        for round in 1.. {
            // A lead that reviews may call the round failed, and assign its repair.
            let is_blocked = matches!(markers::turn_end(&said), Some(TurnEnd::Blocked(_)));
            if is_blocked || tasks.is_empty() && !(has_only_verifiers && round == 1) {
                break;
            }
            let key = format!("round-{round}");
            let (checks, work): (Vec<_>, Vec<_>) =
                tasks.into_iter().partition(|task| task.member.role == Role::Verifier);
            let work = self.claim(&key, work, &mut reports).await?;
            drop(planning.take());
            self.perform(&key, &work, &standing, &mut reports).await?;
            let is_rejected = self.verify(&key, roster, &checks, &standing, &mut reports).await?;

            let leeway = match () {
                () if is_rejected && std::mem::take(&mut may_repair) => Leeway::Repair,
                () if !may_repair || round >= MOST_ROUNDS => Leeway::Nothing,
                () => Leeway::MoreTasks,
            };
            said = match tolerated(self.review(&key, lead, leeway, &standing, &reports).await)? {
                Ok(review) => review,
                Err(error) => return Ok(self.ended_by(lead, Err(error), reports)),
            };
            tasks = self.assigned(&said, roster);
            if leeway == Leeway::Repair {
                // A lead that names no repair has the rejected tasks done again, with the verdict before them.
                tasks = if tasks.is_empty() { work } else { tasks };
                tasks.truncate(MOST_REPAIRS);
                continue;
            }
            tasks.retain(|task| !reports.done.contains(&task.line()));
            if leeway == Leeway::Nothing && !tasks.is_empty() {
                let agent = self.address(lead);
                let error = Error::failed(format!("{agent} still assigned work after the last of {round} rounds"));
                reports.faults.push(Fault { agent, status: RunStatus::Failed, error });
                break;
            }
        }
        Ok(self.ended_by(lead, Ok(said), reports))
    }

    /// Each agent works in turn on the job's task, and the result is all that they said.
    pub(super) async fn without_lead(&self, roster: &Roster) -> Result<Work> {
        let (mut reports, standing) = (Reports::default(), roster.upstream());
        let has_workers = roster.members.iter().any(|member| member.role != Role::Verifier);
        let tasks = roster.members.iter().filter(|member| member.role != Role::Verifier || !has_workers);
        let tasks = tasks.map(|member| {
            let text = self.job.task.clone().unwrap_or_default();
            Task { member, label: self.job.task.clone().unwrap_or_else(|| member.usual_work()), text, tier: None }
        });
        let mut tasks = self.claim("round-1", tasks.collect(), &mut reports).await?;
        if tasks.is_empty() {
            return Err(Error::failed(format!("another run of {} is doing this work", self.job.squad))
                .with_hint("`squads sessions` lists it"));
        }
        let mut answers = self.perform("round-1", &tasks, &standing, &mut reports).await?;
        if has_workers && self.verify("round-1", roster, &[], &standing, &mut reports).await? {
            let repaired = tasks.split_off(tasks.len().saturating_sub(MOST_REPAIRS));
            answers.truncate(tasks.len());
            answers.extend(self.perform("round-2", &repaired, &standing, &mut reports).await?);
            self.verify("round-2", roster, &[], &standing, &mut reports).await?;
            tasks.extend(repaired);
        }
        let part = |(task, answer): (&Task<'_>, &Option<String>)| {
            let said = self.result_in(answer.as_ref()?);
            Some(if tasks.len() == 1 { said } else { format!("## {}\n\n{said}", task.member.id) })
        };
        let output = tasks.iter().zip(&answers).filter_map(part).collect::<Vec<_>>().join("\n\n");
        Ok(reports.into_work(output, answers.iter().flatten().any(|answer| markers::leaves_work(answer))))
    }

    /// The lead's brief and its tasks. There are none if the lead has ended the run by itself.
    async fn plan<'r>(&self, lead: &str, roster: &'r Roster) -> Result<(String, Vec<Task<'r>>)> {
        let (task, mut said) = (words::plan(roster, self.job.task.as_deref()), String::new());
        for key in ["plan", "plan-again"] {
            let last = (!said.is_empty()).then(|| handoff("Your last reply", &said));
            let request = TurnRequest {
                key: key.to_owned(),
                agent: lead,
                purpose: if last.is_some() { "Is asked for a plan once more" } else { "Plans, and assigns the tasks" },
                task: if last.is_some() { words::plan_again(&task) } else { task.clone() },
                handoff: last.into_iter().chain(roster.upstream()).collect(),
                rehearsal: words::rehearsed_plan(roster),
                is_passing: true,
                ..TurnRequest::default()
            };
            said = self.turn(request).await?;
            let tasks = self.assigned(&said, roster);
            let has_ended = match markers::turn_end(&said) {
                Some(TurnEnd::Blocked(_)) => true,
                Some(TurnEnd::Done | TurnEnd::Failed(_) | TurnEnd::Unknown(_)) => {
                    markers::assignments(&said).is_empty()
                }
                Some(TurnEnd::Continue) | None => false,
            };
            if has_ended || !tasks.is_empty() {
                return Ok((said, tasks));
            }
        }
        self.run.notice(format!(
            "{} gave no plan that could be read, so its text goes to every member",
            self.address(lead)
        ));
        let asked = self.job.task.as_ref().map(|task| format!(" The squad was asked: {task}")).unwrap_or_default();
        let text = format!("Do your part of your lead's brief, which is handed to you.{asked}");
        let workers = roster.members.iter().filter(|member| member.role != Role::Verifier);
        Ok((
            said,
            workers.map(|member| Task { member, text: text.clone(), label: member.usual_work(), tier: None }).collect(),
        ))
    }

    fn assigned<'r>(&self, said: &str, roster: &'r Roster) -> Vec<Task<'r>> {
        let mut tasks: Vec<Task<'r>> = Vec::new();
        for markers::Assignment { agent, task, tier } in markers::assignments(said) {
            let tier = tier.filter(|tier| *tier != Tier::Strong || roster.has_ceiling);
            match roster.member(&agent) {
                Some(member) if tasks.iter().any(|other| other.member.id == member.id && other.text == task) => {}
                Some(member) => tasks.push(Task { member, label: task.clone(), text: task, tier }),
                None => {
                    self.run.notice(format!("{} has no member `{agent}`, so this was not run: {task}", self.job.squad))
                }
            }
        }
        tasks
    }

    /// Posts the tasks that no other run is doing, and gives them.
    async fn claim<'r>(&self, key: &str, tasks: Vec<Task<'r>>, reports: &mut Reports) -> Result<Vec<Task<'r>>> {
        let (run, squad) = (self.run, &self.job.squad);
        let others = run.read(key, || active_work::busy_with(run.store(), squad, run.id())).await?;
        let mut free = Vec::new();
        for task in tasks {
            match others.iter().find(|(_, lines)| lines.lines().any(|line| line == task.line())) {
                None => free.push(task),
                Some((other, _)) => {
                    let remark = format!("the run {other} is already doing this, so it was left out: {}", task.label);
                    reports.handoff.insert(0, handoff(&self.address(&task.member.id), &remark));
                    reports.done.push(task.line());
                    run.notice(remark);
                }
            }
        }
        active_work::post(run, squad, &free.iter().map(Task::line).collect::<Vec<_>>())?;
        Ok(free)
    }

    /// Gives each task's answer, unless it failed. Members that work in turn see the reports before theirs.
    async fn perform(
        &self,
        key: &str,
        tasks: &[Task<'_>],
        standing: &Handoff,
        reports: &mut Reports,
    ) -> Result<Vec<Option<String>>> {
        reports.faults.retain(|fault| tasks.iter().all(|task| fault.agent != self.address(&task.member.id)));
        let mut answers = Vec::new();
        for batch in tasks.chunks(if self.job.parallel { tasks.len().max(1) } else { 1 }) {
            let turns = batch.iter().zip(answers.len() + 1..).map(|(task, number)| TurnRequest {
                key: format!("{key}/{number}-{}", task.member.id),
                agent: &task.member.id,
                purpose: &task.label,
                task: solo_task(Some(&task.text)).to_owned(),
                format: ReplyFormat::FULL,
                handoff: reports.with(standing),
                rehearsal: words::rehearsed(&self.address(&task.member.id), "report", "STATUS: DONE"),
                tier: task.tier,
                topic: Some(&task.text),
                is_passing: false,
            });
            for (task, answer) in batch.iter().zip(self.side_by_side(turns.collect()).await?) {
                reports.add(self.address(&task.member.id), &task.label, &answer);
                reports.done.extend(answer.is_ok().then(|| task.line()));
                answers.push(answer.ok());
            }
        }
        Ok(answers)
    }

    /// Has each verifier check the work, and says whether one rejected it.
    async fn verify(
        &self,
        key: &str,
        roster: &Roster,
        checks: &[Task<'_>],
        standing: &Handoff,
        reports: &mut Reports,
    ) -> Result<bool> {
        let mut is_rejected = false;
        for verifier in roster.members.iter().filter(|member| member.role == Role::Verifier) {
            let (address, own) = (self.address(&verifier.id), checks.iter().filter(|it| it.member.id == verifier.id));
            let focus = own.clone().map(|task| task.text.as_str()).collect::<Vec<_>>().join(" ");
            let task = words::verify(self.job.task.as_deref(), &focus);
            let request = |key: String, task: String, last: Option<&str>| TurnRequest {
                key,
                agent: &verifier.id,
                purpose: if last.is_some() { "Is asked for a verdict once more" } else { CHECKS },
                task,
                format: ReplyFormat::NOTES,
                handoff: last
                    .map(|said| handoff("Your last reply", said))
                    .into_iter()
                    .chain(reports.with(standing))
                    .collect(),
                rehearsal: words::rehearsed(&address, "check the work", "VERDICT: APPROVED"),
                is_passing: last.is_some(),
                ..TurnRequest::default()
            };
            let has_stopped = |said: &str| markers::turn_end(said).is_some_and(|end| end.falls_short());
            let mut answer =
                tolerated(self.turn(request(format!("{key}/check-{}", verifier.id), task.clone(), None)).await)?;
            if let Some(said) =
                answer.as_deref().ok().filter(|said| markers::verdict(said).is_none() && !has_stopped(said))
            {
                let again = request(format!("{key}/verdict-{}", verifier.id), words::verdict_again(&task), Some(said));
                // What it found is in its first reply, which a repair needs.
                answer = tolerated(self.turn(again).await)?
                    .map(|last| words::with_findings(&markers::for_others(said), &last));
            }
            is_rejected |= answer.as_deref().is_ok_and(|said| match markers::verdict(said) {
                None => !has_stopped(said),
                verdict => verdict == Some(Verdict::Rejected),
            });
            reports.faults.retain(|fault| fault.agent != address);
            reports.done.extend(own.map(Task::line));
            reports.add(address, CHECKS, &answer);
        }
        Ok(is_rejected)
    }

    async fn review(
        &self,
        key: &str,
        lead: &str,
        leeway: Leeway,
        standing: &Handoff,
        reports: &Reports,
    ) -> Result<String> {
        let request = TurnRequest {
            key: format!("{key}/review"),
            agent: lead,
            purpose: if leeway == Leeway::Repair { "Assigns the repair" } else { "Reviews, and writes the result" },
            task: words::review(self.job.task.as_deref(), leeway),
            format: ReplyFormat::FULL,
            handoff: reports.with(standing),
            rehearsal: words::rehearsed(&self.address(lead), "write the squad's result", "STATUS: DONE"),
            is_passing: leeway == Leeway::Repair,
            ..TurnRequest::default()
        };
        self.turn(request).await
    }

    /// The lead's last word is the result. If it has none, the members' reports are, so that paid work is not lost.
    fn ended_by(&self, lead: &str, said: Result<String>, mut reports: Reports) -> Work {
        let own = said.as_deref().ok().map(|said| self.result_in(said)).filter(|own| !own.is_empty());
        let output = own.unwrap_or_else(|| {
            let parts = reports.replies.iter().map(|(remark, reply)| remark.clone() + &self.result_in(reply));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
        });
        let of_members = std::mem::take(&mut reports.faults);
        reports.add(self.address(lead), "", &said);
        reports.faults.extend(of_members);
        reports.into_work(output, said.is_ok_and(|said| markers::leaves_work(&said)))
    }

    /// What a reply adds to the squad's result. Its notes never do, even if it has nothing else.
    fn result_in(&self, reply: &str) -> String {
        ReplyFormat { memory: self.run.remembers(), ..ReplyFormat::FULL }.strip(reply)
    }
}

impl Task<'_> {
    fn line(&self) -> String {
        active_work::line(&self.member.id, &self.label)
    }
}
