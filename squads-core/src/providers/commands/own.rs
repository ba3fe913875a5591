//! Any other program as a provider: the prompt goes to its standard input, and its output is the answer.

use std::ops::ControlFlow;

use async_trait::async_trait;

use super::transcript::last_words;
use super::{cannot_enforce, conversation, passed_variables};
use crate::error::Error;
use crate::model::ProviderSettings;
use crate::process::Command;
use crate::provider::{Billing, Failure, Progress, Provider, Reply, Request, Spent, Update};
use crate::providers::refusal::Refusal;
use crate::sandbox::ProtectedFiles;
use crate::store::Store;

const LONGEST_ANSWER: usize = 32 << 20;

pub struct OwnCommand {
    name: String,
    command: Command,
}

impl OwnCommand {
    pub fn new(store: &Store, name: &str, line: &str, settings: &ProviderSettings) -> Self {
        let command = Command::shell(&store.env, line).vars(&passed_variables(store, settings));
        Self { name: name.to_owned(), command: command.capture(LONGEST_ANSWER) }
    }

    async fn ask(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let command = self.command.clone().in_folder(&request.session.workdir);
        let command = command.var("SQUADS_AGENT", &request.agent).var("SQUADS_MODEL", &request.model);
        let show = |line: &str| {
            progress(Update::Text(&format!("{line}\n")));
            ControlFlow::Continue(())
        };
        let output = command.stdin(format!("{}\n\n{}", request.system, conversation(request))).stream(show).await?;
        let failure = match output.stdout.trim() {
            _ if !output.succeeded() => Refusal::saying(last_words(&output)).into_failure(
                &self.name,
                "sign in to it, or list its key under `env` in its settings and put that in .env",
            ),
            "" => Error::failed(format!("{} ended without an answer", self.name)).into(),
            answer => return Ok(Reply { cut_off: output.truncated, ..answer.into() }),
        };
        Err(failure.having_spent(Spent::Unknown))
    }
}

#[async_trait]
impl Provider for OwnCommand {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        if request.session.policy.is_limited() {
            return Err(
                cannot_enforce(request, &self.name, "squads cannot tell a program of yours what not to do").into()
            );
        }
        ProtectedFiles::read(&self.name, &request.session).await?.over(progress, self.ask(request, progress)).await
    }

    fn billing(&self) -> Billing {
        Billing::Session
    }
}
