//! Which provider and model take a step: a picked tier under its ceiling, a stronger one, or the fallback.

use std::sync::Arc;

use super::prompt::ASSUMED_WINDOW;
use super::turn::Turn;
use super::{PromptSpec, Run};
use crate::error::{ErrorKind, Result};
use crate::model::{Agent, Squad, Vendor};
use crate::provider::{Billing, Failure, Provider};
use crate::providers::remote::{self, Remote};
use crate::providers::{self, Name, Route, Scripted, Tier, catalog};
use crate::store::Store;

/// The models that one agent could be given.
struct Tiers<'a> {
    store: &'a Store,
    squad: &'a Squad,
    agent: &'a Agent,
}

impl Tiers<'_> {
    /// Puts a flow's `pick` in `spec`, and holds it and the role's default to the ceiling. Says if it had to.
    fn choose(&self, spec: &mut PromptSpec, pick: Option<&str>) -> Option<String> {
        let is_the_agents_own = pick.is_none() && self.agent.model.is_some();
        match pick.map(Name::read) {
            Some(Name::SquadTier(tier) | Name::VendorTier(tier)) => self.move_to(spec, tier),
            Some(Name::Id(_)) => spec.model = pick.map(str::to_owned),
            Some(Name::Inherit) | None => {}
        }
        let ceiling = self.ceiling().filter(|ceiling| !is_the_agents_own && self.tier_of(spec) > *ceiling)?;
        self.move_to(spec, ceiling);
        pick.map(|pick| format!("{} may not have `{pick}`, since its `max_tier` is `{}`", spec.agent, ceiling.name()))
    }

    fn ceiling(&self) -> Option<Tier> {
        self.squad.max_tier.or(self.store.settings.max_tier)
    }

    /// A model on the user's own server stays, unless they have named tiers for that server.
    fn move_to(&self, spec: &mut PromptSpec, tier: Tier) {
        let moved = self.at(spec, tier);
        let (before, after) = (self.model(spec), self.model(&moved));
        if after != tier.name() && (Vendor::of_model(&before).is_some() || Vendor::of_model(&after).is_none()) {
            *spec = moved;
        }
    }

    fn tier_of(&self, spec: &PromptSpec) -> Tier {
        let model = self.model(spec);
        let runs_it = |tier: &Tier| self.model(&self.at(spec, *tier)) == model;
        Tier::ALL.into_iter().find(runs_it).unwrap_or_else(|| Tier::of_model(&model))
    }

    /// `spec` at `tier` with the same vendor, which until now only the model's id may have named.
    fn at(&self, spec: &PromptSpec, tier: Tier) -> PromptSpec {
        let named = spec.wanted(self.store, self.squad, self.agent).provider;
        let provider = named.or_else(|| Some(Vendor::of_model(&self.model(spec))?.name)).map(str::to_owned);
        PromptSpec { provider, model: Some(tier.name().to_owned()), ..spec.clone() }
    }

    fn model(&self, spec: &PromptSpec) -> String {
        providers::model_for(self.store, &spec.wanted(self.store, self.squad, self.agent))
    }
}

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
            return Ok((route, Arc::clone(provider), *window));
        }
        let provider: Arc<dyn Provider> = match (&options.own_provider, queue) {
            _ if self.is_rehearsal() => Arc::new(Scripted::new()),
            (Some(own), _) => Arc::clone(own),
            (None, Some(queue)) => Arc::new(Remote::connect(store, &route, queue, |it| self.notice(it)).await?),
            (None, None) => providers::connect(store, &route)?,
        };
        let window = match catalog::window(store, &route.model) {
            // Ollama serves a model with less than it can hold, and cuts a longer prompt in silence.
            Some(window) if route.provider != "ollama" => window,
            known => provider.window(&route.model).await.into_iter().chain(known).min().unwrap_or(ASSUMED_WINDOW),
        };
        self.shared.connections.borrow_mut().insert(key, (Arc::clone(&provider), window));
        Ok((route, provider, window))
    }
}

impl Turn<'_> {
    /// Goes on with the next tier, unless the caller named the model or the ceiling is reached.
    pub async fn escalate(&mut self) -> Result<()> {
        let (tiers, mut spec) = (self.tiers(), self.spec.clone());
        let next = Tier::ALL.into_iter().find(|tier| *tier > tiers.tier_of(&spec));
        let is_allowed = |tier: &Tier| tiers.ceiling().is_none_or(|ceiling| *tier <= ceiling);
        let Some(next) = next.filter(is_allowed).filter(|_| self.run.options.model.is_none()) else { return Ok(()) };
        tiers.move_to(&mut spec, next);
        if tiers.model(&spec) != self.request.model {
            self.switch_to(spec).await?;
            self.run.notice(format!(
                "{}: its answer failed a check, so {} takes over",
                self.spec.agent, self.request.model
            ));
        }
        Ok(())
    }

    /// After an outage or a spent quota, goes on with the fallback provider at the same tier. Says whether it does.
    pub async fn fall_back(&mut self, failure: &Failure) -> bool {
        let (run, provider) = (self.run, self.fallback());
        if provider.is_none() || !matches!(failure.error.kind(), ErrorKind::Unavailable | ErrorKind::Quota) {
            return false;
        }
        let (failed, tier) = (self.summary.provider.clone(), self.tiers().tier_of(&self.spec));
        let switched =
            self.switch_to(PromptSpec { provider, model: Some(tier.name().into()), ..self.spec.clone() }).await;
        run.notice(match &switched {
            Ok(()) => format!("{}; {} takes over from {failed}", failure.error.message(), self.summary.provider),
            Err(error) => format!("the fallback provider cannot take over from {failed}: {error}"),
        });
        switched.is_ok()
    }

    /// The provider that could take over.
    pub fn fallback(&self) -> Option<String> {
        let named = [&self.agent.fallback, &self.squad.fallback, &self.run.store().settings.fallback];
        let provider = named.into_iter().find_map(Clone::clone).filter(|_| self.run.options.own_provider.is_none());
        provider.filter(|provider| self.spec.provider.as_ref() != Some(provider))
    }

    async fn switch_to(&mut self, spec: PromptSpec) -> Result<()> {
        let resolved =
            ResolvedAgent { squad: Arc::clone(&self.squad), agent: Arc::clone(&self.agent), spec, notice: None };
        let (route, provider, window) = self.run.connect(&resolved).await?;
        self.spec = resolved.spec;
        self.use_model(route, provider, window)?;
        self.show_prompt()
    }

    fn tiers(&self) -> Tiers<'_> {
        Tiers { store: self.run.store(), squad: &self.squad, agent: &self.agent }
    }
}
