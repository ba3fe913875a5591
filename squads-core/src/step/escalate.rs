//! Moves a step to another model: a stronger one, or its fallback.

use std::sync::Arc;

use super::PromptSpec;
use super::routing::ResolvedAgent;
use super::tiers::Tiers;
use super::turn::Turn;
use crate::error::{ErrorKind, Result};
use crate::provider::Failure;
use crate::providers::Tier;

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
        self.use_model(route, provider, window).await?;
        self.show_prompt()
    }

    pub fn tiers(&self) -> Tiers<'_> {
        Tiers { store: self.run.store(), squad: &self.squad, agent: &self.agent }
    }
}
