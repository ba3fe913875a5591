//! The words of a pull request and of its commit. A model's are kept from acting on GitHub.

use crate::github::text::{code, fenced, inert};
use crate::model::{Money, Role};
use crate::parse::words::subject;
use crate::step::Run;

/// In bytes. GitHub takes 65,536 characters in all.
const LONGEST_SUMMARY: usize = 8_000;
/// Text in a fence is not wrapped for its reader.
const WIDTH: usize = 100;

/// What there is to say of finished work.
#[derive(Debug, Clone, Default)]
pub struct Proposal {
    /// Who did it, as `squad/agent`.
    pub agent: String,
    /// What it does. The first sentence is taken.
    pub title: String,
    /// The agent's own account.
    pub summary: String,
    /// What shows that it is right: sentences in Markdown, with no words of a model's.
    pub checks: Vec<String>,
    /// The number of the issue that it resolves.
    pub closes: Option<u64>,
    /// What it has cost.
    pub cost: Option<Money>,
}

impl Proposal {
    /// For what the steps of `run` have committed, under these `subjects`. Their answers may be private, and stay out.
    pub(super) fn of_steps(run: &Run, subjects: &[String]) -> Self {
        let (steps, mut checks) = (run.steps(), Vec::new());
        for step in steps.iter().filter(|step| step.error.is_none()) {
            let Ok((_, agent)) = run.store().definitions().agent(&step.agent) else { continue };
            let lines = agent.checks.command.iter().chain(&agent.checks.after);
            let passed = lines.map(|line| format!("{} passed after the turn of {}.", code(line), code(&step.agent)));
            let judged = (agent.role == Role::Verifier && steps.len() > 1)
                .then(|| format!("The agent {} has reviewed it.", code(&step.agent)));
            checks.extend(Vec::from_iter(passed.chain(judged).filter(|line| !checks.contains(line))));
        }
        let task = run.journal.start.parameters["task"].as_str().filter(|_| subjects.len() > 1);
        Self {
            agent: steps.first().map(|step| step.agent.clone()).unwrap_or_default(),
            title: task.or(subjects.first().map(String::as_str)).unwrap_or_default().to_owned(),
            summary: if subjects.len() > 1 {
                subjects.iter().flat_map(|it| ["- ", it, "\n"]).collect()
            } else {
                String::new()
            },
            checks,
            closes: None,
            cost: run.cost(),
        }
    }

    pub(super) fn title(&self, run: &Run) -> String {
        subject(&inert(&run.store().secrets().mask(self.title.lines().next().unwrap_or_default())))
            .unwrap_or_else(|| "Update files".to_owned())
    }

    pub(super) fn evidence(&self) -> Vec<String> {
        if self.checks.is_empty() { vec!["No check was run.".to_owned()] } else { self.checks.clone() }
    }

    /// The message of its commit.
    pub(super) fn message(&self, run: &Run) -> String {
        let closes = self.closes.map(|number| format!("Closes #{number}\n\n")).unwrap_or_default();
        format!("{}\n\n{closes}Squads-Agent: {}\nSquads-Run: {}\n", self.title(run), self.agent, run.id())
    }

    /// The text of the pull request, or of a comment that has this `opening`.
    pub(super) fn body(&self, run: &Run, opening: Option<&str>) -> String {
        let mask = |text: &str| run.store().secrets().mask(text).into_owned();
        let summary = mask(self.summary.trim());
        let summary = textwrap::fill(&summary[..summary.floor_char_boundary(LONGEST_SUMMARY)], WIDTH);
        let checks = String::from_iter(self.evidence().iter().map(|line| format!("\n- {}", mask(line))));
        let cost = self.cost.map_or("an unknown amount".to_owned(), |cost| cost.to_string());
        let paragraphs = [
            opening.map(str::to_owned).or(self.closes.map(|number| format!("Closes #{number}"))),
            (!summary.is_empty()).then(|| format!("**What the agent says**\n\n{}", fenced(&summary))),
            Some(format!("**Checks**\n{checks}")),
            Some(format!(
                "Written by the agent {} in the squads run {}, for {cost}.",
                code(&self.agent),
                code(run.id())
            )),
        ];
        Vec::from_iter(paragraphs.into_iter().flatten()).join("\n\n")
    }
}
