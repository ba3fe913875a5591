//! Keeps, corrects and retires the lasting facts that are in every prompt of an agent.
//!
//! A retired fact is in the archive before it leaves the file, so a crash between the two loses nothing.

use std::path::Path;

use jiff::ZonedDateTime;
use schemars::JsonSchema;
use serde::Deserialize;

use super::write::{Written, own_file};
use crate::error::{Error, Result};
use crate::ops::{Access, Operation, Scope};
use crate::parse::facts::{self, Fact};
use crate::parse::words::has_whole;
use crate::parse::{entries, refuse_conflict};
use crate::store::{ARCHIVE, FACTS, files};

/// In characters. A fact is a sentence or two.
const LONGEST_FACT: usize = 500;
/// In bytes: what an agent's own facts may come to. It is about 1,000 tokens in each of its prompts.
const OWN_BYTES: usize = 4_000;
const NO_SUCH_FACT: &str = "no fact has the words";

/// Keeps something that stays true, such as a rule or a preference, in every later prompt of an agent.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FactKeep {
    /// The fact, in a sentence or two.
    pub text: String,
    /// Some words of an earlier fact that this one corrects. That one is retired.
    pub replaces: Option<String>,
    /// The squad's id, or `squad/agent`. An agent leaves this out.
    pub squad: Option<String>,
    /// The agent's id. The default is the agent that calls, or else the squad's lead.
    pub agent: Option<String>,
}

impl Operation for FactKeep {
    const NAME: &'static str = "fact_keep";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Written;

    fn apply(self, scope: &Scope<'_>) -> Result<Written> {
        let text = scope.one_line("a fact", facts::without_label(&self.text))?;
        if text.chars().count() > LONGEST_FACT {
            return Err(Error::usage(format!("a fact cannot be longer than {LONGEST_FACT} characters"))
                .with_hint("say it in a sentence or two, and put the rest in memory"));
        }
        edit(scope, self.squad.as_deref(), self.agent.as_deref(), |file, path| {
            let all = facts::facts(file);
            let is_known = all.iter().any(|fact| entries::one_line(fact.text) == text);
            // Once it is done, a correction finds only itself or nothing. Doing it again is no error.
            let others: Vec<&Fact<'_>> = all.iter().filter(|fact| entries::one_line(fact.text) != text).collect();
            let replaces = self.replaces.as_deref().filter(|words| !words.trim().is_empty());
            let replaces = replaces.filter(|words| !is_known || !matching(&others, words).is_empty());
            let old = replaces.map(|words| changeable(scope, &others, words)).transpose()?;
            let is_kept = |fact: &&Fact<'_>| fact.noted.is_some() && old.is_none_or(|old| old.span != fact.span);
            let own_bytes = all.iter().filter(is_kept).map(|fact| fact.text.len()).sum::<usize>() + text.len();
            if scope.caller.is_some() && !is_known && own_bytes > OWN_BYTES {
                return Err(Error::usage("there is no room for another fact").with_hint("retire one that matters less"));
            }
            let noted = scope.caller.map(|_| ZonedDateTime::now().date().to_string());
            let line = if is_known { String::new() } else { facts::line(&text, noted.as_deref()) };
            let place = old.map(|old| archive(path, old).map(|()| old.span.clone())).transpose()?;
            match place {
                Some(place) => file.replace_range(place, &line),
                None if is_known || file.is_empty() || file.ends_with('\n') => file.push_str(&line),
                None => file.extend(["\n", &line]),
            }
            Ok(())
        })
    }
}

/// Moves a fact that is no longer true to the archive. An agent can retire only those that it noted itself.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FactRetire {
    /// Some words of the fact, which no other has.
    pub text: String,
    /// The squad's id, or `squad/agent`. An agent leaves this out.
    pub squad: Option<String>,
    /// The agent's id. The default is the agent that calls, or else the squad's lead.
    pub agent: Option<String>,
}

impl Operation for FactRetire {
    const NAME: &'static str = "fact_retire";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Written;

    fn apply(self, scope: &Scope<'_>) -> Result<Written> {
        let words = scope.one_line("a fact", &self.text)?;
        edit(scope, self.squad.as_deref(), self.agent.as_deref(), |file, path| {
            let all = facts::facts(file);
            let old = changeable(scope, &all.iter().collect::<Vec<_>>(), &words)?;
            archive(path, old)?;
            file.replace_range(old.span.clone(), "");
            Ok(())
        })
    }
}

fn edit(
    scope: &Scope<'_>,
    squad: Option<&str>,
    agent: Option<&str>,
    change: impl FnOnce(&mut String, &Path) -> Result<()>,
) -> Result<Written> {
    let path = own_file(scope, squad, agent, &[FACTS])?;
    let archive = own_file(scope, squad, agent, &[ARCHIVE, FACTS])?;
    scope.store.edit(&path, |file| refuse_conflict(file).and_then(|()| change(file, &archive)))?;
    Ok(Written { path: scope.store.shown(&path) })
}

/// The facts that have `words`, or the one that is just them. Letter case, punctuation and a prompt's label do not count.
fn matching<'f, 'a>(all: &[&'f Fact<'a>], words: &str) -> Vec<&'f Fact<'a>> {
    let plain = |text: &str| entries::one_line(&text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "));
    let words = plain(facts::without_label(words));
    let having = || all.iter().copied().filter(|fact| !words.is_empty() && has_whole(&plain(fact.text), &words));
    having().find(|fact| plain(fact.text) == words).map_or_else(|| having().collect(), |same| vec![same])
}

/// The one fact that `words` name, if the caller may change it.
fn changeable<'f, 'a>(scope: &Scope<'_>, all: &[&'f Fact<'a>], words: &str) -> Result<&'f Fact<'a>> {
    match matching(all, words)[..] {
        [fact] if fact.noted.is_some() || scope.caller.is_none() => Ok(fact),
        [_] => Err(Error::usage(format!("the fact with `{words}` is a person's")).with_hint("ask them to change it")),
        [] => Err(Error::usage(format!("{NO_SUCH_FACT} `{words}`")).with_hint("quote a few words of it exactly")),
        ref several => Err(Error::usage(format!("{} facts have the words `{words}`", several.len()))
            .with_hint("quote more of the one that is meant")),
    }
}

/// Whether a change was refused only since there is no fact to retire.
pub(crate) fn names_no_fact(refusal: &Error) -> bool {
    refusal.message().starts_with(NO_SUCH_FACT)
}

/// The edit lock is held.
fn archive(path: &Path, fact: &Fact<'_>) -> Result<()> {
    let noted = fact.noted.map(|date| format!(", noted on {date}")).unwrap_or_default();
    let entry =
        entries::entry(ZonedDateTime::now().date(), &format!("Retired fact{noted}"), &facts::line(fact.text, None));
    files::edit(path, |text| {
        if !text.ends_with(&entry) {
            text.extend([if text.is_empty() { "" } else { "\n" }, &entry]);
        }
        Ok(())
    })
}
