//! The shell of a vendor's command that has no step around it: on a worker, or in a person's chat.
//!
//! Nothing is journaled there, so no call can wait for an approval.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{SHELL, Shell};
use crate::error::Result;
use crate::parse::shell::When;
use crate::policy::Capability;
use crate::provider::{Session, ToolSpec};
use crate::sandbox::Sandbox;
use crate::store::Store;
use crate::tool::{Access, Tool, ToolContext, Tools};
use crate::tools::{ToolOutcome, ToolOutput, Toolbox};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Of a long result, this much of each end is kept.
const KEPT_BYTES: usize = 15_000;

pub struct LoneShell(ToolContext);

impl LoneShell {
    /// Nothing if the agent may run no programs.
    pub fn of(store: &Arc<Store>, session: &Session) -> Option<Self> {
        let context = || ToolContext {
            store: Arc::clone(store),
            policy: Arc::new(session.policy.clone()),
            workdir: session.workdir.clone(),
            sandbox: Sandbox::new(store, &session.workdir, &session.policy),
            timeout: TIME_LIMIT,
            operations: &[],
            remembers: false,
            run: String::new(),
            step: String::new(),
            call: String::new(),
            agent: Arc::default(),
            seen: Arc::default(),
            notes: Arc::default(),
        };
        session.policy.allows(Capability::Run).then(context).map(Self)
    }

    pub fn spec(&self) -> ToolSpec {
        Shell.spec(&self.0)
    }

    /// An error has to end the session, as after a breach.
    pub async fn call(&self, arguments: Value) -> Result<ToolOutput> {
        let toolbox = Toolbox { own: &Tools::new(), of_step: Tools::new(), context: self.0.clone() };
        let mut whole = ToolOutput::default();
        for (when, part) in Shell::parts(SHELL, &arguments).unwrap_or(vec![(When::Always, arguments)]) {
            let outcome = match toolbox.plan(SHELL, &part).access {
                _ if !when.holds(whole.is_error) => continue,
                Access::NeedsApproval => {
                    ToolOutcome::denied("this call: it needs an approval, so leave it to a person")
                }
                access => toolbox.call("", SHELL, &part, access).await,
            };
            whole = whole.then(outcome.notes.fatal.map_or(Ok(outcome.output), Err)?);
        }
        let text = &mut whole.text;
        let middle =
            text.floor_char_boundary(KEPT_BYTES)..text.floor_char_boundary(text.len().saturating_sub(KEPT_BYTES));
        if !middle.is_empty() {
            text.replace_range(middle, "\n[…]\n");
        }
        Ok(whole)
    }
}
