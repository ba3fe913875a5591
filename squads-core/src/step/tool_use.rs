//! Makes the calls that a reply asks for. Each result is an effect, so a resumed step makes no call again.
//!
//! A call that may change something is journaled before it starts, too. If its result never follows,
//! only the model can tell whether it is safe to repeat.

use super::Event;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::ops::approval;
use crate::ops::inputs::ToolsAtWork;
use crate::provider::ToolCall;
use crate::tools::{Outcome, ToolOutput, command_line, only_looks};

const MOST_CALLS_IN_A_REPLY: usize = 100;
const CUT_SHORT: &str = "The outcome is unknown: the run was interrupted during this call, which may have taken \
    effect in whole, in part or not at all. Look before you repeat it.";

impl Turn<'_> {
    /// The results of the calls in the `number`th reply, which are made in order.
    pub async fn use_tools(&self, number: usize, calls: &[ToolCall]) -> Result<Vec<ToolOutput>> {
        if calls.len() > MOST_CALLS_IN_A_REPLY {
            return Err(Error::failed(format!("{} made {} calls in one turn", self.spec.agent, calls.len())));
        }
        let mut results: Vec<ToolOutput> = Vec::with_capacity(calls.len());
        for (call, index) in calls.iter().zip(1..) {
            results.push(self.use_tool(&format!("{}#tool-{number}-{index}", self.summary.key), call).await?);
            // A command queued its push without knowing how its commit would end.
            if super::mcp::is_queued(call) && results.iter().any(|result| result.is_error) {
                break;
            }
        }
        Ok(results)
    }

    async fn use_tool(&self, key: &str, ToolCall { name, arguments, .. }: &ToolCall) -> Result<ToolOutput> {
        let (run, toolbox) = (self.run, self.toolbox());
        let asked = toolbox.needs_approval(name, arguments).filter(|_| !run.journal.can_replay(key));
        let decided = match asked {
            Some(call) => {
                Some(run.decision(key, &self.spec.agent, command_line(&call), &self.request.session.workdir).await?)
            }
            None => None,
        };
        let call = async || {
            run.link.emit(Event::Tool { key: self.summary.key.clone(), name: name.clone() });
            self.reported(match decided.as_ref().and_then(approval::Approval::refusal) {
                Some(refusal) => Outcome::denied(&refusal),
                None if only_looks(name) => toolbox.call(name, arguments).await,
                None if run.begin_once(&format!("{key}-begun"))? => {
                    let _own = ToolsAtWork::briefly(run.store(), &self.agent, arguments);
                    toolbox.call(name, arguments).await
                }
                None => {
                    run.notice(format!("{}: a call of `{name}` was cut short, and is not made again", self.spec.agent));
                    Outcome { output: ToolOutput { text: CUT_SHORT.into(), is_error: true }, ..Outcome::default() }
                }
            })
        };
        let output = run.effect(key, call).await?;
        decided.inspect(|decided| approval::forget(run.store(), &decided.id));
        Ok(output)
    }

    /// Tells the user of a denial, and fits the result for the model. A full disk ends the step instead.
    pub fn reported(&self, outcome: Outcome) -> Result<ToolOutput> {
        if let Some(error) = outcome.out_of_room {
            return Err(error);
        }
        if outcome.is_denied {
            self.run.notice(format!("{}: {}", self.spec.agent, outcome.output.text));
        }
        self.fitted(outcome)
    }
}
