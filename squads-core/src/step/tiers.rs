//! The tiers of model that an agent may use.

use super::prompt::PromptSpec;

use crate::model::{Agent, Squad, Tier, Vendor};
use crate::providers::{self, Name};
use crate::store::Store;

/// The models that one agent could be given.
pub struct Tiers<'a> {
    pub store: &'a Store,
    pub squad: &'a Squad,
    pub agent: &'a Agent,
}

impl Tiers<'_> {
    /// Puts a flow's `pick` in `spec`, and holds it and the role's default to the ceiling. Says if it had to.
    pub fn choose(&self, spec: &mut PromptSpec, pick: Option<&str>) -> Option<String> {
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

    pub fn ceiling(&self) -> Option<Tier> {
        self.squad.max_tier.or(self.store.settings.max_tier)
    }

    /// A model on the user's own server stays, unless they have named tiers for that server.
    pub fn move_to(&self, spec: &mut PromptSpec, tier: Tier) {
        let moved = self.at(spec, tier);
        let (before, after) = (self.model(spec), self.model(&moved));
        if after != tier.name() && (Vendor::of_model(&before).is_some() || Vendor::of_model(&after).is_none()) {
            *spec = moved;
        }
    }

    pub fn tier_of(&self, spec: &PromptSpec) -> Tier {
        let model = self.model(spec);
        let runs_it = |tier: &Tier| self.model(&self.at(spec, *tier)) == model;
        Tier::ALL.into_iter().find(runs_it).unwrap_or_else(|| Tier::of_model(&model))
    }

    /// `spec` at `tier` with the same vendor, which until now only the model's id may have named.
    pub fn at(&self, spec: &PromptSpec, tier: Tier) -> PromptSpec {
        let named = spec.wanted(self.store, self.squad, self.agent).provider;
        let provider = named.or_else(|| Some(Vendor::of_model(&self.model(spec))?.name)).map(str::to_owned);
        PromptSpec { provider, model: Some(tier.name().to_owned()), ..spec.clone() }
    }

    pub fn model(&self, spec: &PromptSpec) -> String {
        providers::model_for(self.store, &spec.wanted(self.store, self.squad, self.agent))
    }
}
