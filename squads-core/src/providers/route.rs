//! Turns the provider and model that files and flags name into the ones that run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Access, base_url};
use super::catalog::{Retirement, retirement};
use super::commands::Payment;
use super::names::{Name, Tier};
use crate::error::{Error, Result};
use crate::model::{Agent, ProviderSettings, Role, Settings, Squad, SquadModels, Transport, Vendor};
use crate::process::which;
use crate::store::Store;

/// What the flags, the agent, its squad and the settings ask for, after the first has beaten the rest.
#[derive(Debug, Clone, Copy)]
pub struct Wanted<'a> {
    /// A provider's name, as written.
    pub provider: Option<&'a str>,
    /// A model's id, display name or tier, as written.
    pub model: Option<&'a str>,
    /// Picks the tier when nothing names a model.
    pub role: Role,
    /// What the squad means by each tier.
    pub squad_models: &'a SquadModels,
    /// Whether a vendor's command runs only if it is named. One brings its own instructions, and the project's rules.
    pub prefers_api: bool,
}

impl<'a> Wanted<'a> {
    /// What the files ask for: the agent beats its squad, which beats the settings.
    pub fn by(settings: &'a Settings, squad: &'a Squad, agent: &'a Agent) -> Self {
        let provider = [&agent.provider, &squad.provider, &settings.provider].into_iter().find_map(Option::as_deref);
        Self {
            provider,
            model: agent.model.as_deref(),
            role: agent.role,
            squad_models: &squad.models,
            prefers_api: !agent.project_rules,
        }
    }
}

/// The provider and model that run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// The provider's full name, such as `claude-cli` or `openai-api`.
    pub provider: String,
    /// The model's id.
    pub model: String,
    /// Where this differs from what was asked for, what pays, and any address that is not the vendor's.
    pub notices: Vec<String>,
}

/// The id of the model that would run, or the tier's name if the provider has no model for it. Does no I/O.
pub fn model_for(store: &Store, wanted: &Wanted<'_>) -> String {
    choose(store, wanted, false).model.unwrap_or_else(|tier| tier.name().to_owned())
}

/// The provider and model that would run. It looks for vendor commands on `PATH`, and starts nothing.
pub fn route(store: &Store, wanted: &Wanted<'_>) -> Result<Route> {
    let mut route = route_elsewhere(store, wanted)?;
    let Some(vendor) = Vendor::named(&route.provider).filter(|_| own_command(store, &route.provider).is_none()) else {
        return Ok(route);
    };
    // A key that is missing is for `connect` to report, so that a dry run needs none.
    let access = match is_vendor_command(store, &route.provider) {
        true => Payment::of(store, vendor, &route.model).map(|payment| {
            route.notices.push(payment.notice(&route.provider));
            payment.access
        }),
        false => Access::of(store, vendor),
    };
    let detour = access.ok().and_then(|access| access.detour());
    route.notices.extend(
        match retirement(&route.model).filter(|_| !store.settings.models.contains_key(&route.model)) {
            Some(Retirement::Lately) => {
                Some(format!("`{}` is retired by its maker, so choose another soon", route.model))
            }
            Some(Retirement::Due(day)) if detour.is_none() => {
                Some(format!("`{}` is to be retired on {day}", route.model))
            }
            _ => None,
        },
    );
    route.notices.extend(detour.map(|detour| format!("{} calls {detour}", route.provider)));
    Ok(route)
}

/// The same for a call on a worker, of which this machine cannot tell what pays.
pub(crate) fn route_elsewhere(store: &Store, wanted: &Wanted<'_>) -> Result<Route> {
    let Choice { vendor, model, notice } = choose(store, wanted, true);
    let notices = Vec::from_iter(notice);
    if let Some(name) = wanted.provider.filter(|name| own_command(store, name).is_some()) {
        return Ok(Route { provider: name.to_owned(), model: model_for(store, wanted), notices });
    }
    let vendor = vendor.ok_or_else(|| no_vendor(store, wanted))?;
    let model = model.map_err(|tier| {
        let (vendor, tier) = (vendor.name, tier.name());
        Error::usage(format!("squads does not know which model of `{vendor}` to use as `{tier}`")).with_hint(format!(
            "name one with --model, or put `providers: {{{vendor}: {{default: MODEL}}}}` in .squads/config.yml"
        ))
    })?;
    let is_anothers_model = wanted.provider.is_none() && Vendor::of_model(&model).is_none();
    let is_installed = || vendor.command.is_some_and(|command| which(&store.env, command).is_some());
    let transport = match wanted.provider.and_then(Transport::of) {
        _ if *vendor == Vendor::OPENCODE => Transport::Command,
        Some(asked) => asked,
        None if !is_anothers_model && !wanted.prefers_api && is_installed() => Transport::Command,
        None => Transport::Api,
    };
    let provider = vendor.provider(transport).ok_or_else(|| no_vendor(store, wanted))?;
    Ok(Route { provider, model, notices })
}

/// The settings of a provider that the user defined as a shell line.
pub(super) fn own_command<'a>(store: &'a Store, provider: &str) -> Option<&'a ProviderSettings> {
    store.settings.providers.get(provider).filter(|settings| settings.command.is_some())
}

struct Choice {
    vendor: Option<&'static Vendor>,
    /// An id, or the tier that has none.
    model: Result<String, Tier>,
    notice: Option<String>,
}

/// Unless squads itself `makes_the_call`, it cannot know that the model's maker is asked, and not a cloud.
fn choose(store: &Store, wanted: &Wanted<'_>, makes_the_call: bool) -> Choice {
    let asked = asked_for(store, wanted);
    let own = wanted.provider.and_then(|name| own_command(store, name));
    let vendor = match (wanted.provider, &asked) {
        (Some(name), _) => Vendor::named(name).filter(|_| own.is_none()),
        (None, Ok(id)) => Vendor::of_model(id).or_else(|| server_of(store, id)),
        (None, Err(_)) => Some(&Vendor::ANTHROPIC),
    };
    let settings = own.or_else(|| store.settings.of_vendor(vendor?));
    let model_of = |tier: Tier| {
        let set = settings.and_then(|set| tier.pick([&set.cheap, &set.default, &set.strong]).as_deref());
        let listed = || Some(tier.pick(vendor?.tiers?));
        set.or_else(listed).or_else(|| settings?.default.as_deref()).map(str::to_owned).ok_or(tier)
    };
    let id = match asked {
        Ok(id) => id,
        Err(tier) => return Choice { vendor, model: model_of(tier), notice: None },
    };
    let stand_in = || Some((why_not(store, vendor?, &id, makes_the_call)?, model_of(Tier::of_model(&id)).ok()?));
    match stand_in().filter(|(_, model)| *model != id) {
        Some((why, model)) => {
            Choice { vendor, notice: Some(format!("`{id}` {why}, so `{model}` runs in its place")), model: Ok(model) }
        }
        None => Choice { vendor, model: Ok(id), notice: None },
    }
}

/// An id, or else a tier for the vendor to fill.
fn asked_for(store: &Store, wanted: &Wanted<'_>) -> Result<String, Tier> {
    let SquadModels { cheap, default, strong } = wanted.squad_models;
    let named = [wanted.model, default.as_deref(), store.settings.model.as_deref()];
    let name = named.into_iter().flatten().map(Name::read).find(|name| *name != Name::Inherit);
    match name.unwrap_or(Name::SquadTier(Tier::of_role(wanted.role))) {
        Name::Id(id) => Ok(id),
        Name::VendorTier(tier) => Err(tier),
        Name::Inherit => Err(Tier::of_role(wanted.role)),
        Name::SquadTier(tier) => match tier.pick([cheap, default, strong]).as_deref().map(Name::read) {
            Some(Name::Id(id)) => Ok(id),
            Some(Name::VendorTier(tier) | Name::SquadTier(tier)) => Err(tier),
            Some(Name::Inherit) | None => Err(tier),
        },
    }
}

/// Why `vendor` cannot run the model `id`.
fn why_not(store: &Store, vendor: &Vendor, id: &str, makes_the_call: bool) -> Option<String> {
    let is_retired = match retirement(id) {
        Some(Retirement::Gone) => true,
        Some(Retirement::Lately) if makes_the_call => {
            !vendor.families.is_empty() && base_url(store, vendor).is_none_or(|it| vendor.owns(it))
        }
        _ => false,
    };
    // A model that the settings describe is one that the user can still reach.
    if is_retired && !store.settings.models.contains_key(id) {
        return Some("is retired".to_owned());
    }
    is_foreign(store, vendor, id).then(|| format!("is not a model of `{}`", vendor.name))
}

/// Whether `id` is another vendor's, and `vendor` serves only its own.
fn is_foreign(store: &Store, vendor: &Vendor, id: &str) -> bool {
    Vendor::of_model(id).is_some_and(|maker| maker != vendor)
        && !vendor.families.is_empty()
        && base_url(store, vendor).is_none()
}

/// Whether `provider` could run `model`, for all that squads knows.
pub fn serves(store: &Store, provider: &str, model: &str) -> bool {
    let vendor = Vendor::named(provider).filter(|_| own_command(store, provider).is_none());
    vendor.is_none_or(|vendor| !is_foreign(store, vendor, model))
}

/// Who serves a model whose id names no vendor: a server that the user points at, or Ollama if it has a tag.
fn server_of(store: &Store, id: &str) -> Option<&'static Vendor> {
    let mut servers = [&Vendor::OPENAI, &Vendor::ANTHROPIC, &Vendor::OLLAMA].into_iter();
    servers.find(|vendor| base_url(store, vendor).is_some()).or(id.contains(':').then_some(&Vendor::OLLAMA))
}

fn no_vendor(store: &Store, wanted: &Wanted<'_>) -> Error {
    match wanted.provider {
        Some(name @ ("command" | "aider")) => Error::usage(format!("the provider `{name}` has no command yet"))
            .with_hint(format!("put `providers: {{{name}: {{command: SHELL LINE}}}}` in .squads/config.yml")),
        Some(name) => unknown_provider(store, name),
        None => Error::usage(format!("squads cannot tell who serves the model `{}`", model_for(store, wanted)))
            .with_hint("name a provider with --provider, or set OPENAI_BASE_URL to your server's address"),
    }
}

pub(super) fn unknown_provider(store: &Store, name: &str) -> Error {
    let with_commands = Vendor::ALL.iter().filter(|vendor| vendor.command.is_some());
    let full = with_commands.flat_map(|vendor| [Transport::Command, Transport::Api].map(|it| vendor.provider(it)));
    let own = store.settings.providers.keys().filter(|name| own_command(store, name).is_some()).cloned();
    let short = Vendor::ALL.iter().map(|vendor| vendor.name.to_owned());
    Error::unknown("provider", name, own.chain(full.flatten()).chain(short))
}

/// Whether the full name `provider` means a vendor's command. A user's own may have any name.
pub fn is_vendor_command(store: &Store, provider: &str) -> bool {
    Transport::of(provider) == Some(Transport::Command) && own_command(store, provider).is_none()
}
