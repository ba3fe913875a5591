//! Which provider and model take a step: a picked tier under its ceiling, a stronger one, or the fallback.

use std::sync::Arc;

use super::prompt::ASSUMED_WINDOW;
use super::tiers::Tiers;
use super::{PromptSpec, Run};
use crate::error::Result;
use crate::model::{Agent, Squad, Vendor};
use crate::provider::{Billing, Provider};
use crate::providers::remote::{self, Remote};
use crate::providers::{self, Route, Scripted, catalog};

/// An agent, with all that the run's options and its flow say of its prompt and its model.
pub(super) struct ResolvedAgent {
    pub squad: Arc<Squad>,
    pub agent: Arc<Agent>,
    pub spec: PromptSpec,
    /// Why it may not have the model that its flow picked.
    pub notice: Option<String>,
}

impl Run {
    /// `agent` as a step would have it, if that named the model `pick`.
    pub(super) fn resolve(&self, agent: &str, pick: Option<&str>) -> Result<ResolvedAgent> {
        let (squad, agent) = self.store().definitions().agent(agent)?;
        let (mut spec, tiers) =
            (self.options.prompt_for(agent.address()), Tiers { store: self.store(), squad: &squad, agent: &agent });
        let notice =
            if self.options.model.is_none() { tiers.choose(&mut spec, self.model.as_deref().or(pick)) } else { None };
        Ok(ResolvedAgent { squad, agent, spec, notice })
    }

    /// The provider and the model under which the steps of `resolved` are recorded.
    pub(super) fn route(&self, ResolvedAgent { squad, agent, spec, .. }: &ResolvedAgent) -> Result<Route> {
        let (store, options) = (self.store(), &self.options);
        let wanted = spec.wanted(store, squad, agent);
        let unrouted =
            |name: &str| Route { provider: name.into(), model: providers::model_for(store, &wanted), notices: vec![] };
        match &options.own_provider {
            _ if options.rehearse => Ok(unrouted("scripted")),
            Some(own) => Ok(unrouted(own.name())),
            None if options.uses_workers(&store.settings) => providers::route_elsewhere(store, &wanted),
            None => providers::route(store, &wanted),
        }
    }

    /// Whether `agent` has a provider of the caller's own, and nobody has said which model that calls.
    pub(super) fn guesses_model(&self, squad: &Squad, agent: &Agent) -> bool {
        let named = [&self.options.model, &agent.model, &squad.models.default, &self.store().settings.model];
        let is_own = |own: &Arc<dyn Provider>| !own.calls_any_model() && Vendor::named(own.name()).is_none();
        self.options.own_provider.as_ref().is_some_and(is_own) && named.iter().all(|name| name.is_none())
    }

    /// How the provider of a route would be paid for, even in a dry run, which calls another.
    pub(super) fn billing(&self, provider: &str) -> Billing {
        self.options
            .own_provider
            .as_ref()
            .map_or_else(|| providers::billing(self.store(), provider), |own| own.billing())
    }

    /// The route of `resolved`, the provider that answers there, and the model's window.
    pub(super) async fn connect(&self, resolved: &ResolvedAgent) -> Result<(Route, Arc<dyn Provider>, usize)> {
        let (store, options, route) = (self.store(), &self.options, self.route(resolved)?);
        let queue = options
            .uses_workers(&store.settings)
            .then(|| remote::queue_of(&store.settings, &resolved.squad, &resolved.agent));
        let key = (route.provider.clone(), route.model.clone(), queue.map(str::to_owned));
        if let Some((provider, window)) = self.shared.connections.borrow().get(&key) {
            // The steps of one flow may bring different providers under one name.
            let own = options.own_provider.as_ref().filter(|_| !self.is_rehearsal());
            return Ok((route, Arc::clone(own.unwrap_or(provider)), *window));
        }
        let provider: Arc<dyn Provider> = match (&options.own_provider, queue) {
            _ if self.is_rehearsal() => Arc::new(Scripted::new()),
            (Some(own), _) => Arc::clone(own),
            (None, Some(queue)) => Arc::new(Remote::connect(store, &route, queue, |it| self.notice(it)).await?),
            (None, None) => {
                providers::connect_for(store, &route, &resolved.spec.wanted(store, &resolved.squad, &resolved.agent))?
            }
        };
        let (size, stated) = (catalog::size(store, &route.model), store.settings.models.get(&route.model));
        // Ollama is asked for less than a model can hold, since it sets memory aside for all of it.
        let is_sure = route.provider != Vendor::OLLAMA.name || stated.is_some_and(|it| it.window.is_some());
        let window = match size.window {
            Some(window) if is_sure && !size.is_borrowed => window,
            known => provider.window(&route.model).await.into_iter().chain(known).min().unwrap_or(ASSUMED_WINDOW),
        };
        self.shared.connections.borrow_mut().insert(key, (Arc::clone(&provider), window));
        Ok((route, provider, window))
    }
}
