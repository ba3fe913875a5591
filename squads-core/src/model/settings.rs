//! A workspace's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Extra, Money};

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
    /// Keys that squads has no use for.
    #[serde(flatten)]
    #[schemars(skip)]
    pub extra: Extra,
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
