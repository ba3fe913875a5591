//! Hands the terminal to a vendor's interactive program, with an agent's prompt and limits.
//!
//! That is no step: the program talks to its model by itself, so nothing is reserved or journaled.

use serde_json::{Value, json};

use super::{Host, PromptSpec, RunOptions};
use crate::error::Result;
use crate::policy::Policy;
use crate::provider::{Request, Session, ToolSpec};
use crate::providers;
use crate::tools::relay::{Relay, RelayRequest};
use crate::tools::{LoneShell, ToolOutput};

impl Host {
    /// Says whether it did. It does not if there is no such program, or if the options ask for what only a step can hold to.
    pub async fn open_vendor_chat(
        &self,
        agent: &str,
        task: &str,
        options: &RunOptions,
        tell: impl Fn(&str),
        operations: impl Fn(&str) -> Vec<ToolSpec>,
        operate: impl AsyncFn(&str, String, Value) -> ToolOutput,
    ) -> Result<bool> {
        let has_cap = options.budget.or(options.daily_budget).is_some();
        if has_cap || options.is_rehearsal() || options.own_provider.is_some() || options.remember == Some(false) {
            return Ok(false);
        }
        let (store, address) = (&self.store, self.store.definitions().agent_named(agent, None)?);
        let (squad, agent) = store.definitions().agent(&address)?;
        // Calls of a server's tools are approved and journaled by a step.
        if !store.mcp.grants(&agent, &[]).is_ok_and(|grants| grants.servers.is_empty()) {
            return Ok(false);
        }
        let spec = PromptSpec { task: task.to_owned(), ..options.prompt_for(address.clone()) };
        let route = providers::route(store, &spec.wanted(store, &squad, &agent))?;
        let Some(program) = providers::vendor_command(store, &route)? else { return Ok(false) };

        let (workdir, root) = (self.workdir(&spec, &squad)?, store.root());
        let policy = store.policy_in(Policy::of(&store.settings, &squad, &agent), &workdir);
        route.notices.iter().chain(policy.notices()).for_each(|notice| tell(notice));
        tell(&format!("Opening {} as {address}. No budget of squads counts or caps this session.", route.provider));
        // In the sandbox, a server of its own could not write the workspace.
        let relay = Relay::open().await?;
        let mcp = self.own_command().map(|squads| relay.server(squads));
        let session = Session { root: root.into(), workdir, policy, mcp, ..Session::default() };
        let request = Request {
            agent: address,
            system: self.compile(&spec)?.text.clone(),
            model: route.model,
            effort: options.effort_of(&squad, &agent),
            session,
            ..Request::default()
        };
        let (agent, shell) = (&request.agent, LoneShell::of(store, &request.session));
        let answer = async |asked| match (asked, &shell) {
            (RelayRequest::List, _) => {
                Ok(json!([operations(agent), shell.iter().map(LoneShell::spec).collect()].concat()))
            }
            (RelayRequest::Call { name, arguments }, Some(shell)) if name == shell.spec().name => {
                shell.call(arguments).await.map(|output| json!(output))
            }
            (RelayRequest::Call { name, arguments }, _) => Ok(json!(operate(agent, name, arguments).await)),
        };
        tokio::select! {
            ended = program.run_interactive(&request) => ended.map(|()| true),
            fatal = relay.serve(answer) => Err(fatal),
        }
    }
}
