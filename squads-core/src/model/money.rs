//! Money as a whole number, so that sums never drift.

use std::borrow::Cow;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use unicode_normalization::UnicodeNormalization;

use super::number;
use crate::error::{Error, Result};

const MICROS_PER_DOLLAR: u64 = 1_000_000;
const MICROS_PER_CENT: u64 = 10_000;

/// US dollars, counted in millionths. In JSON and YAML it is a number of dollars.
///
/// ```
/// # use squads_core::model::Money;
/// for spelling in ["$0.50", "50c", "0.5usd", "50"] {
///     assert_eq!(spelling.parse::<Money>().unwrap(), Money::from_cents(50));
/// }
/// assert!("0.5".parse::<Money>().is_err());
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(u64);

impl Money {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// So many millionths of a dollar.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// So many cents.
    pub const fn from_cents(cents: u64) -> Self {
        Self(cents.saturating_mul(MICROS_PER_CENT))
    }

    /// So many dollars, to the nearest millionth, unless the number is negative or not finite.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (dollars.is_finite() && dollars >= 0.0).then(|| Self((dollars * MICROS_PER_DOLLAR as f64).round() as u64))
    }

    /// The amount in millionths of a dollar.
    pub const fn micros(self) -> u64 {
        self.0
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / MICROS_PER_DOLLAR as f64
    }

    /// What is left after taking `other`, or nothing.
    #[must_use]
    pub const fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Reads an amount as people type it after `--budget`, where a bare whole number is cents.
impl FromStr for Money {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spelled = text.trim().nfkc().collect::<String>().to_lowercase();
        let after_sign = ["$", "us$", "usd"].iter().find_map(|sign| spelled.strip_prefix(sign));
        let dollars = after_sign.or(spelled.strip_suffix("usd")).or(spelled.strip_suffix('$'));
        let amount = match (dollars, spelled.strip_suffix('c')) {
            (Some(dollars), _) => decimal(dollars),
            (None, Some(cents)) => decimal(cents).map(|cents| cents / 100.0),
            (None, None) => match decimal(&spelled) {
                Some(_) if spelled.contains(['.', ',']) => {
                    return Err(Error::usage(format!("`{spelled}` could be dollars or cents"))
                        .with_hint(format!("write {spelled}usd or {spelled}c")));
                }
                cents => cents.map(|cents| cents / 100.0),
            },
        };
        amount.and_then(Self::from_dollars).ok_or_else(|| {
            Error::usage(format!("`{text}` is not an amount of money{}", doubt(text)))
                .with_hint("write it like 5usd, 0.5usd or 50c; a shell eats an unquoted $5")
        })
    }
}

/// Digits and the marks between them only: `1e3` and `inf` are not amounts.
fn decimal(text: &str) -> Option<f64> {
    let text = text.trim();
    (!text.contains(|c: char| c.is_alphabetic() || matches!(c, '+' | '-'))).then(|| number::read(text))?
}

fn doubt(text: &str) -> String {
    number::doubt(text).map(|doubt| format!(": {doubt}")).unwrap_or_default()
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = match self.0 {
            micros if micros.is_multiple_of(MICROS_PER_CENT) || micros >= MICROS_PER_DOLLAR => 2,
            ..100 => 6,
            _ => 4,
        };
        f.pad(&format!("${:.decimals$}", self.dollars()))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.dollars())
    }
}

/// In a file a bare number is dollars, quoted or not.
impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let amount = match value.as_str() {
            Some(text) => decimal(text).map_or_else(|| text.parse().ok(), Self::from_dollars),
            None => value.as_f64().and_then(Self::from_dollars),
        };
        amount.ok_or_else(|| {
            let doubt = doubt(value.as_str().unwrap_or_default());
            de::Error::custom(format!("{value} is not an amount of money, such as 5.00 or 50c{doubt}"))
        })
    }
}

impl JsonSchema for Money {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Money".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        f64::json_schema(generator)
    }
}

/// The most that a squad or an agent may spend, in dollars. Periods are in UTC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caps {
    /// In one run.
    pub per_run: Option<Money>,
    /// In one day.
    pub daily: Option<Money>,
    /// In one week, from Monday.
    pub weekly: Option<Money>,
    /// In one calendar month.
    pub monthly: Option<Money>,
}
