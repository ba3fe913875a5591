//! A person talks with one agent, which has its compiled context and its tools.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mail::step_with_mail;
use crate::flow::{Flow, Outcome, Run, Step};
use crate::parse::markers;
use crate::provider::{Message, Speaker};
use crate::store::wiki::Recall;
use crate::{ErrorKind, Result};

/// The task layer of an agent that talks with a person.
pub const CHAT_TASK: &str =
    "A person from your team is talking with you. Answer what they say, briefly and in your role.";
const FACT_FORMAT: &str = " To keep a rule or preference for all your later work, end with a line `## FACT: ` and one \
    sentence. A line `## FORGET: ` and its words retires it.";
const FAREWELLS: [&str; 2] = ["/exit", "/quit"];

/// Talks with an agent. Each `question` event carries its latest answer and asks for the person's next words.
///
/// It needs the `interactive` option, and ends when a question gets no answer, or `/exit`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chat {
    /// The agent, as `squad/agent`, or by its id if that is unique.
    pub agent: String,
}

impl Flow for Chat {
    const NAME: &'static str = "chat";
    type Output = ();

    fn target(&self) -> String {
        self.agent.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let agent = run.store().definitions().agent_named(&self.agent, None)?;
        let (mut conversation, mut thread, mut outcome) = (Vec::new(), None, Outcome::default());
        let mut said = format!("You are talking with {agent}. /exit ends the chat.");
        let task = [CHAT_TASK, if run.remembers() { FACT_FORMAT } else { "" }].concat();
        for turn in 1.. {
            let words = match run.ask(&format!("person-{turn}"), &said).await {
                Err(error) if error.kind() == ErrorKind::Waiting && run.options().interactive => break,
                words => words?,
            };
            if FAREWELLS.contains(&words.trim()) {
                break;
            }
            if words.trim().is_empty() {
                said.clear();
                continue;
            }
            conversation.push(Message::new(Speaker::User, &words));
            let step = Step {
                conversation: conversation.clone(),
                follows: thread.clone(),
                recall: Recall::About(words),
                fails_at_max_turns: true,
                ..Step::new(format!("turn-{turn}"), &agent, &task)
            };
            match step_with_mail(run, step).await {
                Ok(answer) => {
                    run.change_facts(&answer).await?;
                    let rest = Some(markers::without_facts(&answer.text)).filter(|rest| !rest.is_empty());
                    said = rest.unwrap_or_else(|| answer.text.clone());
                    thread = answer.thread;
                    // A turn that release 0.1.0 journaled has no thread.
                    match thread {
                        Some(_) => conversation.clear(),
                        None => conversation.push(Message::new(Speaker::Assistant, &answer.text)),
                    }
                    outcome = Outcome::done(answer.text);
                }
                Err(error) if error.kind() == ErrorKind::Failed => {
                    said = format!("That got no answer: {error}\n\n{}", error.unfinished().unwrap_or_default())
                        .trim_end()
                        .to_owned();
                    conversation.pop();
                    outcome = error.into();
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(outcome)
    }
}
