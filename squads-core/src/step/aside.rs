//! Steps that read and write a scratch copy, while their journal and their spending are the run's own.

use std::sync::{Arc, Mutex};

use super::prompt::prompt_ceiling;
use super::{Host, Run, RunOptions};
use crate::error::Result;
use crate::ledger::Ledger;
use crate::store::{Memo, Store};

impl Run {
    /// This run, with `copy` for its files and for its agents' working folder. `model` yields to the caller's.
    pub(crate) fn aside(&self, copy: Store, model: Option<&str>) -> Self {
        let model = self.options.model.clone().or(model.map(str::to_owned));
        let options = RunOptions { model, workdir: Some(copy.root().to_owned()), ..self.options.clone() };
        let host = Host {
            store: copy,
            ledger: Ledger::new(self.store()),
            operations: self.host.operations,
            command: self.host.command.clone(),
            prompts: Memo::new(1),
            offers: Mutex::default(),
        };
        Self::new(Arc::new(host), self.link.clone(), options, Arc::clone(&self.journal))
    }

    /// The most tokens that the model of `agent` can be sent.
    pub(crate) async fn room(&self, agent: &str) -> Result<usize> {
        let resolved = self.resolve(agent, None)?;
        let (_, _, window) = self.connect(&resolved).await?;
        let limit = resolved.spec.max_tokens.or(resolved.agent.max_context_tokens).unwrap_or(usize::MAX);
        Ok(prompt_ceiling(&self.store().settings, window).min(limit))
    }
}
