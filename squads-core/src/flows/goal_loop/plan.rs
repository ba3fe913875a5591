//! Has the lead split a goal into parts.

use serde::{Deserialize, Serialize};

use super::check::Check;
use super::job::LoopJob;
use super::work::Work;
use crate::flow::{Step, ToolUse};
use crate::parse::fields::Fields;
use crate::parse::{markdown, yaml};
use crate::policy::{Policy, Verdict};
use crate::schedule::{Node, Schedule};
use crate::{Error, Keep, Layer, Result};

const TRIES: usize = 3;
const MOST_PARTS: usize = 32;
const FORMAT: &str = "Change nothing. Reply with one fence in this form:

```yaml
decisions:
  - a choice that every part must follow
parts:
  - name: one-or-two-words
    agent: who does it
    goal: what to change
    inputs: the files and facts that it starts from
    acceptance: what is true once it is done
    check: a command that fails now and passes once this part alone is done
    write_check: false # true if the part must first write the test that its check runs
    depends_on: [] # the names of the parts that must be merged first
```

Parts run at once in separate copies of the repository, so give them different files where you can.";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub decisions: Vec<String>,
    pub parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub agent: String,
    /// With its inputs and acceptance.
    pub goal: String,
    pub check: Check,
    pub write_check: bool,
    depends_on: Vec<String>,
}

impl Plan {
    /// A plan that cannot be used goes back to the lead with the reason.
    pub async fn make(whole: &Work<'_>) -> Result<Self> {
        let job = whole.job;
        let (lead, verify) = (&job.asked.agent, &job.context.verify);
        let workers: Vec<&str> = job.workers.iter().map(|(agent, _)| agent.as_str()).collect();
        let task = format!(
            "Split this goal into a few parts.\n\nGoal: {}\n\nThe agents are {}. A part's check is one of these, alone \
             or with more arguments and no shell syntax: `{}`. {FORMAT}",
            whole.goal,
            workers.join(", "),
            verify.join("`, `")
        );
        let rehearsal = serde_json::json!({ "parts": [{ "name": "all", "goal": whole.goal, "check": verify[0] }] });
        let failure =
            whole.progress.setback.iter().map(|it| Layer::new("What fails now", it.in_full()).keep(Keep::Tail));
        let layers: Vec<_> = job.layers().into_iter().chain(failure.map(Layer::growing)).collect();
        let mut refusal = None;
        for number in 1..=TRIES {
            let key = format!("plan-{number}");
            let step = Step {
                layers: layers.iter().cloned().chain(refusal.take().map(|text| Layer::new("input", text))).collect(),
                workdir: Some(whole.folder()),
                rehearsal: Some(format!("```yaml\n{rehearsal}\n```")),
                tools: ToolUse::ReadOnly,
                ..job.step(&key, lead, &task)
            };
            let answer = job.run.step(step).await?.text;
            // It rests on the agents' files, which may change before a resume.
            let read = async || Ok(Self::read(job, &answer).map_err(|error| error.to_string()));
            match job.run.local_effect(&format!("{key}/read"), read).await? {
                Ok(plan) => return Ok(plan),
                Err(reason) if number == TRIES => refusal = Some(reason),
                Err(reason) => refusal = Some(format!("{answer}\n\nThat plan of yours cannot be used: {reason}")),
            }
        }
        Err(Error::failed(format!("{lead} gave no plan that can be used: {}", refusal.unwrap_or_default())))
    }

    pub fn schedule(&self) -> Result<Schedule> {
        let node = |part: &Part| Node { id: part.name.clone(), depends_on: part.depends_on.clone(), ..Node::default() };
        Schedule::new("part", self.parts.iter().map(node))
    }

    fn read(job: &LoopJob<'_>, answer: &str) -> Result<Self> {
        let fence = markdown::yaml_fence(&markdown::lines(answer, 1));
        let (text, line) = fence.ok_or_else(|| Error::failed("it has no `yaml` fence"))?;
        let mut fields = yaml::fields(&text, line)?;
        let parts =
            fields.take("parts").map(|parts| parts.into_groups("- name: parser")).transpose()?.unwrap_or_default();
        if !(1..=MOST_PARTS).contains(&parts.len()) {
            return Err(Error::failed(format!("it must have from 1 to {MOST_PARTS} `parts`")));
        }
        let plan = Self {
            decisions: fields.text("decisions")?.iter().flat_map(|text| text.lines()).map(str::to_owned).collect(),
            parts: parts.into_iter().map(|part| Part::read(job, part)).collect::<Result<_>>()?,
        };
        plan.schedule().map(|_| plan)
    }
}

impl Part {
    fn read(job: &LoopJob<'_>, mut fields: Fields) -> Result<Self> {
        let mut needed = |key| fields.text(key)?.ok_or_else(|| Error::failed(format!("a part has no `{key}`")));
        let (name, mut goal, check) = (needed("name")?, needed("goal")?, needed("check")?);
        // It becomes the name of a branch and of a folder.
        if name.len() > 60 || !name.chars().all(|c| c.is_lowercase() || c.is_ascii_digit() || c == '-' || c == '_') {
            return Err(Error::failed(format!(
                "`{name}` is no name for a part: use a few small letters, digits and `-`"
            )));
        }
        for (key, title) in [("inputs", "Inputs"), ("acceptance", "Acceptance")] {
            goal.extend(fields.text(key)?.map(|text| format!("\n\n{title}: {text}")));
        }
        let (agent, policy) = match fields.text("agent")? {
            None => &job.workers[0],
            Some(named) => (job.workers.iter())
                .find(|(agent, _)| *agent == named || agent.ends_with(&format!("/{named}")))
                .ok_or_else(|| Error::unknown("agent that may write", &named, job.workers.iter().map(|it| &it.0)))?,
        };
        Ok(Self {
            name,
            agent: agent.clone(),
            goal: format!(
                "{goal}\n\nThis is your part. Others do the rest of the whole, which is: {}",
                job.context.goal
            ),
            check: allowed_check(check.trim(), &job.context.verify, policy)?,
            write_check: fields.flag("write_check")?.unwrap_or(false),
            depends_on: fields.names("depends_on")?.unwrap_or_default(),
        })
    }
}

/// A plan gives a model no program that it did not have: only the person's checks, and what the agent may run anyway.
fn allowed_check(line: &str, verify: &[String], policy: &Policy) -> Result<Check> {
    if verify.iter().any(|own| own.trim() == line) {
        return Ok(Check::Shell(line.to_owned()));
    }
    let words = shlex::split(line).unwrap_or_default();
    let narrows = |own: &String| shlex::split(own).is_some_and(|own| !own.is_empty() && words.starts_with(&own));
    let is_shell = words.iter().any(|word| matches!(word.as_str(), "&&" | "||" | "|" | ";" | ">" | "<"));
    match words.split_first() {
        Some((program, arguments))
            if !is_shell && (verify.iter().any(narrows) || policy.verdict(&words) == Verdict::Allow) =>
        {
            Ok(Check::Call(program.clone(), arguments.to_vec()))
        }
        _ => Err(Error::failed(format!("the check `{line}` is not one of the given checks with more arguments"))),
    }
}
