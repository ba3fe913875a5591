//! A workspace's settings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Env, Extra, Money, ProviderSettings, SandboxSettings, Tier, Vendor};

/// What `.squads/config.yml` holds. A program can give each of these in code.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The provider for squads and agents that name none.
    pub provider: Option<String>,
    /// The model or tier for squads and agents that name none.
    pub model: Option<String>,
    /// How long one call may take. The default is 15.
    pub agent_timeout_minutes: Option<f64>,
    /// The most that a model may write in one call. The default is 8,192, or a quarter of its window if that is less.
    pub max_output_tokens: Option<usize>,
    /// The cap for one run or cycle, in dollars. The default is 5.
    pub cost_ceiling: Option<Money>,
    /// The cap for one UTC day, in dollars. The default is 25.
    pub daily_budget_usd: Option<Money>,
    /// The cap for one UTC month, in dollars.
    pub monthly_budget_usd: Option<Money>,
    /// The cap for one run or cycle on models with no known price, in tokens. The default is a million.
    pub unpriced_tokens_per_run: Option<u64>,
    /// The cap for one UTC day on models with no known price, in tokens. The default is five million.
    pub unpriced_tokens_per_day: Option<u64>,
    /// Facts about models, by id, that replace or add to the ones squads knows.
    pub models: BTreeMap<String, ModelSettings>,
    /// Keys, addresses, tiers and commands, by the name of a vendor.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// The programs that every agent may run, each with its first arguments, such as `cargo test`.
    pub programs: Vec<String>,
    /// What programs may reach beyond the usual, or `off` to go without a sandbox.
    pub sandbox: SandboxSettings,
    /// The private hosts that agents may fetch pages from, each with or without a port.
    pub allowed_hosts: Vec<String>,
    /// The service that searches the web: `brave`, or the address of a SearXNG server.
    pub web_search: Option<String>,
    /// How many times a model may be called in one step. The default is 40.
    pub max_turns: Option<usize>,
    /// The size of a request at which its conversation is cut and summed up. The default is 100,000.
    pub max_conversation_tokens: Option<usize>,
    /// The strongest tier that a role, a lead or an escalation may give an agent, where its squad names none.
    pub max_tier: Option<Tier>,
    /// The provider that takes over in an outage.
    pub fallback: Option<String>,
    /// More paths that no agent may write, as in `.gitignore`. One matches at any depth unless it starts with `/`.
    pub protected_paths: Vec<String>,
    /// The same for paths that no agent may read or write.
    pub secret_paths: Vec<String>,
    /// Where to post how runs end. It is a secret, so it is given as `SQUADS_WEBHOOK` or in code.
    pub webhook: Option<String>,
    /// The kind of chat behind the webhook. The default goes by its host, and else is Slack's.
    pub webhook_format: Option<WebhookFormat>,
    /// Whether calls are sent to workers through Temporal. They are not, unless this is true.
    pub temporal: Option<bool>,
    /// The queue of the workers for squads and agents that name none. The default is `squads`.
    pub queue: Option<String>,
    /// Keys that squads has no use for.
    #[serde(flatten)]
    #[schemars(skip)]
    pub extra: Extra,
}

impl Settings {
    /// Puts the keys and addresses in `env`, where keys are redacted and addresses are trusted with them.
    ///
    /// This is for settings given in code. Those of a file may come from a stranger.
    pub(crate) fn export_access(&self, env: &mut Env) {
        if let Some(webhook) = &self.webhook {
            env.set("SQUADS_WEBHOOK", webhook);
        }
        for (vendor, settings) in self.vendors() {
            if let Some(key) = &settings.api_key {
                env.set(vendor.key_variable(), &key.0);
            }
            if let Some(url) = &settings.base_url {
                env.set(vendor.url_variable(), url);
            }
        }
    }

    pub(crate) fn of_vendor(&self, vendor: &Vendor) -> Option<&ProviderSettings> {
        self.vendors().find(|(other, _)| *other == vendor).map(|(_, settings)| settings)
    }

    fn vendors(&self) -> impl Iterator<Item = (&'static Vendor, &ProviderSettings)> {
        self.providers.iter().filter_map(|(name, settings)| Some((Vendor::named(name)?, settings)))
    }

    /// The name of each setting.
    pub(crate) fn keys() -> impl Iterator<Item = &'static str> {
        static ALL: LazyLock<Value> = LazyLock::new(|| serde_json::to_value(Settings::default()).unwrap_or_default());
        ALL.as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str)
    }

    /// The cap for one run or cycle that is given no budget of its own.
    pub fn run_cap(&self) -> Money {
        self.cost_ceiling.unwrap_or(Money::from_cents(500))
    }

    /// The cap for one UTC day, unless a run is given another.
    pub fn daily_cap(&self) -> Money {
        self.daily_budget_usd.unwrap_or(Money::from_cents(2_500))
    }
}

/// A chat service's way to take a post.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    /// Slack, and the services that copy it.
    Slack,
    /// Feishu, or Lark.
    Feishu,
    /// WeCom.
    Wecom,
}

/// What a user knows about a model. Prices are dollars for a million tokens.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// How many tokens it can hold, prompt and answer together.
    pub window: Option<usize>,
    /// The price of prompt tokens.
    pub input: Option<Money>,
    /// The price of written tokens.
    pub output: Option<Money>,
    /// The price of prompt tokens read from the cache. The default is `input`.
    pub cache_read: Option<Money>,
    /// The price of prompt tokens written to the cache. The default is `input`.
    pub cache_write: Option<Money>,
}
