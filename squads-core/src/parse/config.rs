//! `.squads/config.yml` and `SQUADS_*` variables into [`Settings`].
//!
//! The keys are those of [`Settings`], so a new setting needs no code here.

use serde_json::Value;

use super::fields::Fields;
use super::yaml;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Env, Extra, Money, Settings};

const VERSION: u32 = 1;

/// The settings in a config file's text, under those that `env` gives.
///
/// An error has a line only if the file is at fault.
pub fn settings(text: &str, env: &Env) -> Result<Settings> {
    let mut fields = yaml::fields(text, 1)?;
    check_version(&mut fields)?;
    let Ok(Value::Object(known)) = serde_json::to_value(Settings::default()) else { return Ok(Settings::default()) };
    let mut values = Extra::new();
    for key in known.keys() {
        if let Some(field) = fields.take(key) {
            values.insert(key.clone(), checked(key, field.value).map_err(|error| error.at_line(field.line))?);
        }
        let variable = format!("SQUADS_{}", key.to_uppercase());
        if let Some(text) = env.get(&variable) {
            let value = checked(key, text.into()).or_else(|error| checked(key, yaml::value(text, 1).or(Err(error))?));
            let in_variable = |error: Error| error.map_message(|message| format!("{variable}: {message}"));
            values.insert(key.clone(), value.map_err(|error| in_variable(error).with_kind(ErrorKind::Usage))?);
        }
    }
    fields.refuse_misspelt(&["cost_ceiling", "daily_budget_usd", "monthly_budget_usd"])?;
    fields
        .refuse_stray_cap("the caps here are `cost_ceiling` for a run, `daily_budget_usd` and `monthly_budget_usd`")?;
    let mut settings = Settings { extra: fields.rest(), ..from_values(values)? };
    // Existing config files say 0 where they set no cap of their own.
    for cap in [&mut settings.daily_budget_usd, &mut settings.monthly_budget_usd] {
        cap.take_if(|cap| *cap == Money::ZERO);
    }
    Ok(settings)
}

/// The provider that a `provider.yaml` names.
pub fn provider(text: &str) -> Result<Option<String>> {
    yaml::fields(text, 1)?.text("provider")
}

fn check_version(fields: &mut Fields) -> Result<()> {
    let Some(field) = fields.take("version") else { return Ok(()) };
    match super::fields::scalar(&field.value).and_then(|version| version.parse::<f64>().ok()) {
        Some(version) if version <= f64::from(VERSION) => Ok(()),
        Some(version) => {
            Err(Error::file(format!("this file has version {version}, and this squads reads up to {VERSION}"))
                .at_line(field.line)
                .with_hint("upgrade squads"))
        }
        None => Err(field.must_be("a whole number", "1")),
    }
}

/// The value, if it suits its key as written or once it is [`tidied`].
fn checked(key: &str, value: Value) -> Result<Value> {
    let read = |value: Value| from_values(Extra::from_iter([(key.to_owned(), value.clone())])).map(|_| value);
    read(value.clone())
        .or_else(|_| read(tidied(value)))
        .map_err(|error| error.map_message(|reason| format!("`{key}` cannot have this value: {reason}")))
}

/// With a number in quotes as a number, and without the keys that have no value.
fn tidied(value: Value) -> Value {
    match value {
        Value::String(text) => text.trim().parse().map_or(Value::String(text), Value::Number),
        Value::Object(map) => {
            map.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, tidied(value))).collect()
        }
        other => other,
    }
}

fn from_values(values: Extra) -> Result<Settings> {
    let refuse = |reason: String| Error::file(reason).with_hint("correct the value, or remove it to get the default");
    let settings: Settings = serde_json::from_value(Value::Object(values)).map_err(|error| refuse(reason(&error)))?;
    let is_zero = settings.agent_timeout_minutes.is_some_and(|minutes| minutes <= 0.0)
        || settings.max_output_tokens == Some(0)
        || settings.max_turns == Some(0)
        || settings.models.values().any(|model| model.window == Some(0));
    if is_zero { Err(refuse("it must be above zero".to_owned())) } else { Ok(settings) }
}

/// Without the text that was found, which may be a key in the wrong place.
fn reason(error: &serde_json::Error) -> String {
    let reason = error.to_string().replace("f64", "a number").replace("usize", "a whole number");
    let expected = reason.rsplit_once(", expected ").filter(|_| reason.starts_with("invalid"));
    expected.map_or(reason.clone(), |(_, what)| {
        format!("expected {}", if what.starts_with("struct") { "a group of keys" } else { what })
    })
}
