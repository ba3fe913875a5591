//! The tools that a step offers its model, and what becomes of a model that cannot take them.

use std::sync::Arc;

use super::host::Offer;
use super::turn::Turn;
use crate::context::conversation::TOOLS_PREAMBLE_TOKENS;
use crate::error::{Error, ErrorCode, Result};
use crate::policy::Capability;
use crate::provider::{Billing, Failure, Speaker, ToolSpec};
use crate::store::CONFIG;
use crate::threads::locked;
use crate::tool::{Tool, ToolContext, Tools};
use crate::tools::{self, ReadAgain, ReadSkill, Toolbox};

const REMEMBERED_OFFERS: usize = 64;

impl Turn<'_> {
    /// Whether the provider runs tools of its own.
    pub fn is_session(&self) -> bool {
        self.provider.billing() == Billing::Session
            || self.run.options.dry_run && self.run.billing(&self.summary.provider) == Billing::Session
    }

    pub fn toolbox(&self) -> Toolbox<'_> {
        let (run, session) = (self.run, &self.request.session);
        let context = ToolContext {
            store: Arc::clone(&run.host.store),
            operations: run.host.operations,
            run: run.id().to_owned(),
            step: self.summary.key.clone(),
            call: String::new(),
            agent: Arc::clone(&self.agent),
            policy: Arc::new(session.policy.clone()),
            workdir: session.workdir.clone(),
            sandbox: self.sandbox.clone(),
            seen: Arc::clone(&self.seen),
            remembers: run.remembers() && self.agent.memory,
            timeout: self.timeout,
            notes: Arc::default(),
        };
        let mut of_step = Tools::new();
        if !self.skills.0.is_empty() {
            of_step = of_step.with(self.skills.clone());
        }
        if self.cuts.count > 0 {
            of_step = of_step.with(self.cuts.messages.clone());
        }
        Toolbox { own: &self.tools, of_step, context }
    }

    /// Whether the agent may use any tool of the program's own, or of an MCP server.
    pub fn has_own_tools(&self) -> bool {
        !self.tools.0.is_empty() && self.toolbox().own_specs().next().is_some()
    }

    /// Puts the agent's tools in the request, unless its provider brings its own.
    pub fn offer_tools(&mut self) -> Result<()> {
        (self.request.tools, self.tool_tokens) = Default::default();
        if self.is_session() {
            return Ok(());
        }
        if self.request.session.policy.declares(Capability::WebSearch) {
            self.require_search()?;
        }
        let toolless = self.run.shared.toolless.borrow();
        if toolless.iter().any(|(provider, model)| *provider == self.summary.provider && *model == self.request.model) {
            return self.go_without_tools("its server does not take them");
        }
        let offer = self.offer();
        (self.request.tools, self.tool_tokens) = (Arc::clone(&offer.specs), offer.tokens);
        if !self.skills.0.is_empty() {
            self.add_tool(self.skills.spec(&self.toolbox().context));
        }
        self.offer_read_again();
        Ok(())
    }

    /// The skills that the agent may read, if it may read at all.
    pub fn skills_on_demand(&self) -> Result<ReadSkill> {
        let session = &self.request.session;
        if !session.policy.allows(Capability::Read) {
            return Ok(ReadSkill::default());
        }
        self.run.store().guides(&self.squad, &self.agent, &session.workdir).map(|guides| ReadSkill(guides.into()))
    }

    fn add_tool(&mut self, spec: ToolSpec) {
        self.tool_tokens += self.count(&serde_json::json!(spec).to_string());
        self.request.tools = self.request.tools.iter().cloned().chain([spec]).collect();
    }

    /// Adds that tool to the others once there has been a cut. Providers' caches are lost then anyway.
    pub fn offer_read_again(&mut self) {
        if let Some(spec) = self.missing_read_again().filter(|_| self.cuts.count > 0) {
            self.add_tool(spec);
        }
    }

    /// The tokens that offering it would add.
    pub fn cost_of_read_again(&self) -> usize {
        self.missing_read_again().map_or(0, |spec| self.count(&serde_json::json!(spec).to_string()))
    }

    fn missing_read_again(&self) -> Option<ToolSpec> {
        let is_missing = self.request.tools.last().is_some_and(|last| last.name != ReadAgain::NAME);
        is_missing.then(|| self.cuts.messages.spec(&self.toolbox().context))
    }

    /// Takes the tools away for `reason`. That is a failure where its file or its program counts on them.
    pub fn go_without_tools(&mut self, reason: &str) -> Result<()> {
        let (agent, model) = (&self.spec.agent, &self.request.model);
        let declares_any = Capability::ALL.into_iter().any(|it| self.request.session.policy.declares(it));
        if declares_any || self.has_own_tools() {
            return Err(Error::failed(format!("{agent} cannot have its tools with {model}: {reason}"))
                .with_hint(format!("{agent} needs its `tools`, so give it a model that can use them")));
        }
        self.run.notice(format!("{model} runs without tools: {reason}"));
        (self.request.tools, self.tool_tokens) = Default::default();
        Ok(())
    }

    /// Whether the server turned the request down for its tools, before any was used.
    pub fn is_refusal_of_tools(&self, failure: &Failure) -> bool {
        failure.error.code() == Some(ErrorCode::ToolsRefused)
            && !self.request.tools.is_empty()
            && !self.has_used_tools()
    }

    pub fn has_used_tools(&self) -> bool {
        self.request.messages.iter().any(|message| message.role == Speaker::Tool)
    }

    fn require_search(&self) -> Result<()> {
        let store = self.run.store();
        let is_brave = store.settings.web_search.as_ref().is_some_and(|service| service.eq_ignore_ascii_case("brave"));
        let hint = match tools::is_set_up(&store.settings, Capability::WebSearch) {
            true if is_brave && store.env.key_for("BRAVE_BASE_URL", "BRAVE_API_KEY").is_none() => {
                "put BRAVE_API_KEY=… in .env".to_owned()
            }
            true => return Ok(()),
            false => format!("put `web_search: brave`, or a SearXNG server's address, in {CONFIG}"),
        };
        let error = Error::usage(format!("{} lists web search, and none is set up", self.spec.agent)).with_hint(hint);
        if !self.run.options.rehearse {
            return Err(error);
        }
        self.run.notice(error.to_string());
        Ok(())
    }

    fn offer(&self) -> Arc<Offer> {
        let (policy, remembers, model) = (&self.request.session.policy, self.run.remembers(), &self.request.model);
        // A program's own tools may be described anew in each run.
        let is_reusable = self.tools.0.is_empty();
        let is_own_branch = self.sandbox.is_own_branch();
        let fits = |offer: &&Arc<Offer>| {
            (&offer.policy, offer.remembers, offer.is_own_branch, &offer.model)
                == (policy, remembers, is_own_branch, model)
        };
        if let Some(offer) = locked(&self.run.host.offers).iter().find(fits).filter(|_| is_reusable) {
            return Arc::clone(offer);
        }
        let specs: Arc<[ToolSpec]> = self.toolbox().specs().into();
        let tokens = if specs.is_empty() {
            0
        } else {
            self.count(&serde_json::json!(specs).to_string()) + TOOLS_PREAMBLE_TOKENS
        };
        let offer =
            Arc::new(Offer { policy: policy.clone(), remembers, is_own_branch, model: model.clone(), specs, tokens });
        if is_reusable {
            let mut offers = locked(&self.run.host.offers);
            offers.truncate(REMEMBERED_OFFERS - 1);
            offers.insert(0, Arc::clone(&offer));
        }
        offer
    }
}
