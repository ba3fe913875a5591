//! Gives a vendor's command a shell and the workspace's operations, as the agent that it runs for.
//!
//! A command cannot wait hours inside a tool call. So a call that needs a person is queued: it is
//! journaled with the command's reply, and made by the step once the command has ended.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::time::Instant;

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Host;
use super::tool_use::Planned;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::policy::Capability;
use crate::process::which;
use crate::provider::{McpServer, ToolCall, ToolSpec};
use crate::providers;
use crate::tool::{Access, CallPlan, Tool};
use crate::tools::relay::{Relay, RelayRequest};
use crate::tools::{Operations, Shell, ToolOutcome, ToolOutput};

/// The id of a queued call, which tells it from one whose result a model waits for.
const QUEUED_ID: &str = "queued-for-a-person";
const QUEUED: &str = "Queued, and not run yet. It runs after your final answer, if a person approves.";
/// A session that goes on may mean to make a call a second time, which looks just like a repeat.
const NOT_REPEATED: &str = "[This is the result of the same call from before you were interrupted. It was not made \
    again. If you do mean it to happen once more, call it again.]";

/// The calls of one session.
#[derive(Default)]
pub struct Served {
    /// Those that must wait for a person.
    pub queued: RefCell<Vec<ToolCall>>,
    /// Those of the program's own tools that write. Its lock makes them take turns.
    written: Mutex<Vec<ToolCall>>,
}

pub fn is_queued(call: &ToolCall) -> bool {
    call.id == QUEUED_ID
}

impl Host {
    /// What starts the `squads` command, if it can be found.
    pub(crate) fn own_command(&self) -> Option<McpServer> {
        let on_path = || Some(vec![which(&self.store.env, "squads")?.to_string_lossy().into_owned()]);
        let command = self.command.clone().or_else(on_path)?;
        let (program, args) = command.split_first()?;
        Some(McpServer { program: program.into(), args: args.to_vec() })
    }
}

impl Turn<'_> {
    /// Puts a server in the request, if the provider is a vendor's command and there is anything to serve.
    pub async fn open_relay(&mut self) -> Result<Option<Relay>> {
        self.request.session.mcp = None;
        let (host, name) = (&self.run.host, &self.summary.provider);
        let serves = [Capability::Workspace, Capability::Run].map(|it| self.request.session.policy.allows(it));
        if !self.is_session() || self.run.is_rehearsal() {
            return Ok(None);
        }
        let (is_vendors, has_own_tools) = (providers::is_vendor_command(&host.store, name), self.has_own_tools());
        if has_own_tools && (!is_vendors || self.provider.is_remote() || host.own_command().is_none()) {
            return Err(Error::usage(format!("{name} cannot be given the tools of your program or of an MCP server"))
                .with_hint("use an API, or a vendor's command on this machine with `squads` on PATH"));
        }
        if !is_vendors || !serves.contains(&true) && !has_own_tools {
            return Ok(None);
        }
        if self.provider.is_remote() {
            self.run.notice(format!("{name} gets no memory, goal or approval tools on a worker"));
            return Ok(None);
        }
        let Some(squads) = host.own_command() else {
            self.run.notice(format!("{name} gets no shell of ours and no operations, since `squads` is not on PATH"));
            return Ok(None);
        };
        let relay = Relay::open().await?;
        self.request.session.mcp = Some(relay.server(squads));
        Ok(Some(relay))
    }

    /// Answers the server during the call for the reply `reply_key`.
    pub async fn answer_relay(&self, request: RelayRequest, reply_key: &str, served: &Served) -> Result<Value> {
        let RelayRequest::Call { name, arguments } = request else { return Ok(json!(self.served_tools())) };
        let call = ToolCall { id: QUEUED_ID.to_owned(), name, arguments };
        let serve = async |_, call: &ToolCall| self.serve(call.clone(), reply_key, served).await.map(Into::into);
        let served = match Shell::parts(&call.name, &call.arguments) {
            Some(parts) => self.use_parts(&call, parts, serve).await?,
            None => serve(1, &call).await?,
        };
        Ok(json!(served.output))
    }

    async fn serve(&self, call: ToolCall, reply_key: &str, served: &Served) -> Result<ToolOutput> {
        let (toolbox, began) = (self.toolbox(), Instant::now());
        let plan = toolbox.plan(&call.name, &call.arguments);
        let refusal = ToolOutcome::refusing_keys(&call.name, &self.run.store().secrets.keys_in_json(&call.arguments));
        if refusal.is_none() && plan.access == Access::NeedsApproval {
            self.keep_queued(&call)?;
            let is_new = !served.queued.borrow().contains(&call);
            served.queued.borrow_mut().extend(is_new.then_some(call));
            return Ok(ToolOutput { text: QUEUED.to_owned(), is_error: false });
        }
        if refusal.is_none() && plan.access == Access::Writes && toolbox.is_own(&call.name) {
            return self.write_once(reply_key, &call, plan, served).await;
        }
        // The command reads and writes files with its own tools.
        let is_served = toolbox.is_operation_or_own(&call.name) || call.name == Shell.name();
        let _no_other_git = if plan.runs_git() { Some(self.run.lock_git().await?) } else { None };
        // A session is not replayed, so its calls have no place in the journal to be named by.
        let key = format!("{}#session-{:016x}", self.summary.key, fastrand::u64(..));
        self.announce(&key, &call);
        let make = async {
            Ok(match refusal {
                Some(refusal) => refusal,
                None if is_served => toolbox.call(&key, &call.name, &call.arguments, plan.access).await,
                None => ToolOutcome::denied("this call: only the tools that are listed run here"),
            })
        };
        let outcome = self.observed_tool(&toolbox, &call, make).await?;
        self.record_outside(&key, &plan, &outcome)?;
        self.reported(&key, &call, began, self.unless_unreadable(outcome).await).map(|result| result.output)
    }

    /// A session that starts again repeats its calls. So one that writes is named by what it is, and is made only once.
    async fn write_once(
        &self,
        reply_key: &str,
        call: &ToolCall,
        plan: CallPlan,
        served: &Served,
    ) -> Result<ToolOutput> {
        let mut written = served.written.lock().await;
        written.push(call.clone());
        let occurrence = written.iter().filter(|earlier| *earlier == call).count();
        let hash = blake3::hash(call.arguments.to_string().as_bytes()).to_hex();
        let key = format!("{reply_key}-{}-{}-{occurrence}", call.name, &hash[..16]);
        let repeated = |output: ToolOutput| match self.continues_session() && !output.is_error {
            true => ToolOutput { text: format!("{}\n{NOT_REPEATED}", output.text), ..output },
            false => output,
        };
        let is_journaled = self.run.journal.can_replay(&key);
        match self.relayed.borrow_mut().entry(key.clone()) {
            Entry::Occupied(earlier) => return Ok(repeated(earlier.get().clone())),
            Entry::Vacant(place) => place.insert(ToolOutput::unknown("an earlier session ended")),
        };
        let planned = Planned { key, call, plan, keys: BTreeSet::new() };
        let output = self.use_tool(&self.toolbox(), &planned).await?.output;
        self.relayed.borrow_mut().insert(planned.key, output.clone());
        Ok(if is_journaled { repeated(output) } else { output })
    }

    fn served_tools(&self) -> Vec<ToolSpec> {
        let (toolbox, policy) = (self.toolbox(), &self.request.session.policy);
        let shell = policy.allows(Capability::Run).then(|| Shell.spec(&toolbox.context));
        let operations = policy.allows(Capability::Workspace).then(|| Operations::of(&toolbox.context).specs());
        operations.into_iter().flatten().chain(shell).chain(toolbox.own_specs()).collect()
    }
}
