//! The variables that a workspace sees.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// Shorter values are placeholders, and hiding them would mangle ordinary words.
const SHORTEST_SECRET: usize = 8;
const SECRET_WORDS: [&str; 7] = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIALS", "WEBHOOK"];

/// Environment variables as a value, so that reading `.env` never changes the host's own.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Env(BTreeMap<String, String>);

impl Env {
    /// The variables of this process.
    pub fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// The value of a variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        // Windows spells `PATH` as `Path`, and ignores the difference.
        let in_any_case = || self.0.iter().find(|(other, _)| cfg!(windows) && other.eq_ignore_ascii_case(name));
        let value = self.0.get(name).or_else(|| in_any_case().map(|(_, value)| value))?;
        (!value.is_empty()).then_some(value)
    }

    /// Sets a variable, replacing its value.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    /// Takes from `other` the variables that are not set here.
    pub(crate) fn fill_from(&mut self, other: Self) {
        for (name, value) in other.0 {
            if self.get(&name).is_none() {
                self.set(name, value);
            }
        }
    }

    /// All names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The user's home folder.
    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.get("HOME").or(self.get("USERPROFILE")).map(PathBuf::from)
    }

    /// The values of the variables whose names say that they are secret, longest first.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        let is_secret =
            |name: &str| name.split('_').any(|word| SECRET_WORDS.iter().any(|s| word.eq_ignore_ascii_case(s)));
        let mut secrets: Vec<&str> = self
            .iter()
            .filter(|(name, value)| value.len() >= SHORTEST_SECRET && is_secret(name) && !value.starts_with('/'))
            .map(|(_, value)| value)
            .collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Shows names only, since values may be keys.
impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
