//! The commit that a step on a branch ends with.

use super::Step;
use super::turn::Turn;
use crate::error::Result;
use crate::parse::markers;
use crate::parse::words::subject;
use crate::store::wiki::Recall;

/// Spelled so that a model which copies it out has set no marker.
pub const COMMIT_FORMAT: &str = "What you change in files is committed for you. If you change any, add a line \
    `## COMMIT: ` and a short subject for that commit, in the imperative.\n\n";
const LONGEST_BODY: usize = 2_000;

/// What is known of a step's commit before its agent has answered.
pub struct PendingCommit {
    /// What it was asked to do, without the form of the reply.
    topic: String,
}

impl PendingCommit {
    pub fn of(step: &Step) -> Self {
        let topic = match &step.recall {
            Recall::About(topic) => topic,
            _ => &step.title,
        };
        Self { topic: topic.trim().to_owned() }
    }

    /// The subject is the agent's own, else the start of its task or of its answer. Without an answer the step failed.
    fn message(&self, answer: Option<&str>, agent: &str, run: &str) -> String {
        let said = answer.map(markers::for_others).unwrap_or_default();
        let own = answer.and_then(markers::commit_subject);
        let sources = own.into_iter().chain([&*self.topic, &said]);
        let subject = sources.filter_map(subject).next().unwrap_or_else(|| "Update files".to_owned());
        let task = &self.topic[..self.topic.floor_char_boundary(LONGEST_BODY)];
        let paragraphs = [
            &*subject,
            if task.trim_end_matches('.').eq_ignore_ascii_case(&subject) { "" } else { task },
            if answer.is_some() { "" } else { "The turn failed, so this may be unfinished." },
            &format!("Squads-Agent: {agent}\nSquads-Run: {run}\n"),
        ];
        Vec::from_iter(paragraphs.into_iter().filter(|text| !text.is_empty())).join("\n\n")
    }
}

impl Turn<'_> {
    /// Commits the step's work, if it is on a branch. What a verifier's programs changed is no work: nobody has judged it.
    pub async fn commit_work(&self, answer: &str) -> Result<()> {
        let Some((branch, commit)) = self.run.branch.as_ref().zip(self.commit.as_ref()) else { return Ok(()) };
        let (session, agent) = (&self.request.session, &self.spec.agent);
        if !session.policy.is_read_only() {
            let message = commit.message(self.summary.error.is_none().then_some(answer), agent, self.run.id());
            return branch.save(&session.workdir, &message).await;
        }
        if let [first, others @ ..] = &branch.discard(&session.workdir).await?[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.run
                .notice(format!("{agent} may change nothing, so what its programs did to {first}{more} is not kept"));
        }
        Ok(())
    }
}
