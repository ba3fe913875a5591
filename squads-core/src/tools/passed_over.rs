//! Tells a model what a listing or a search did not look at, so that it takes no silence for an absence.

use std::collections::{BTreeMap, BTreeSet};

const MOST_NAMES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// By git, or as a folder that tools fill.
    Ignored,
    Binary,
    TooLarge,
    Link,
    Unreadable,
}

#[derive(Default)]
pub struct PassedOver {
    /// Each name with its depth, so that the nearest come first.
    names: BTreeMap<Reason, BTreeSet<(usize, String)>>,
    /// Closed files are never named.
    pub has_closed: bool,
}

impl PassedOver {
    pub fn add(&mut self, reason: Reason, name: String) {
        self.names.entry(reason).or_default().insert((name.trim_end_matches('/').matches('/').count(), name));
    }

    /// One line, if there is anything to tell. Every workspace has closed files, so only an empty result tells of those.
    pub fn note(&self, is_result_empty: bool) -> Option<String> {
        let mut parts = Vec::new();
        for (reason, names) in &self.names {
            let why = match reason {
                Reason::Ignored => "ignored, unless given as `path`",
                Reason::Binary => "binary",
                Reason::TooLarge => "too large",
                Reason::Link => "links",
                Reason::Unreadable => "unreadable",
            };
            let first = Vec::from_iter(names.iter().take(MOST_NAMES).map(|(_, name)| name.as_str())).join(", ");
            parts.push(match names.len().saturating_sub(MOST_NAMES) {
                0 => format!("{first} ({why})"),
                more => format!("{first} and {more} more ({why})"),
            });
        }
        parts.extend((self.has_closed && is_result_empty).then(|| "files that may hold keys".to_owned()));
        (!parts.is_empty()).then(|| format!("[Passed over: {}.]", parts.join("; ")))
    }
}
