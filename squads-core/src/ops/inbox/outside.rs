//! What agents changed beyond this machine with `gh` and `git push`. A step journals each such call that succeeds.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::item::{LONGEST_LINE, shortened, squad_of};
use super::{Facts, InboxItem, InboxKind};
use crate::error::Result;
use crate::journal::{History, Record};
use crate::policy::has_flag;
use crate::policy::lines::git_command;
use crate::process::command_line;

/// The commands of `gh` that change nothing on GitHub, though the policy asks a grant for them.
const LOCAL: &str = "list ls view status diff checks checkout co clone download watch get check verify set-default";
const NOUNS: [(&str, &str); 4] =
    [("issue", "issue"), ("pr", "pull request"), ("release", "release"), ("label", "label")];
const VERBS: [(&str, &str); 9] = [
    ("create", "created"),
    ("close", "closed"),
    ("reopen", "reopened"),
    ("comment", "commented on"),
    ("edit", "edited"),
    ("review", "reviewed"),
    ("merge", "merged"),
    ("delete", "deleted"),
    ("lock", "locked"),
];

#[derive(Serialize, Deserialize)]
pub struct OutsideAction {
    /// A run that goes on from a bookmark has copies of another's records.
    run: String,
    agent: String,
    kind: InboxKind,
    /// In words that follow the agent's name.
    what: String,
    url: Option<String>,
    pub time: Timestamp,
}

impl OutsideAction {
    /// Ends the key of its record.
    pub const KEY: &str = "-outside";

    /// What a `call` that has succeeded and `printed` this did outside, if anything.
    pub fn of(run: &str, agent: &str, call: &[String], printed: &str) -> Option<Self> {
        static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^https://\S+$").expect("a valid pattern"));
        let words = Vec::from_iter(call.iter().map(String::as_str));
        let ran = || format!("ran `{}`", command_line(call));
        let (kind, what) = match words[..] {
            _ if words.iter().any(|word| ["--dry-run", "--help", "--version"].contains(word)) => return None,
            _ if git_command(&words) == Some("push") && !has_flag(&words, "n", "--dry-run") => (InboxKind::Push, ran()),
            ["gh", "api", ref rest @ ..] if !writes_to_api(rest) => return None,
            ["gh", "auth" | "search" | "help" | "version" | "browse", ..] => return None,
            ["gh", _, verb, ..] if LOCAL.split(' ').any(|it| it == verb) => return None,
            ["gh", noun, verb, ref rest @ ..] => (InboxKind::Github, in_words(noun, verb, rest).unwrap_or_else(ran)),
            _ => return None,
        };
        let url = LINK.find(printed).map(|link| link.as_str().to_owned()).filter(|_| kind == InboxKind::Github);
        let (run, agent, time) = (run.to_owned(), agent.to_owned(), Timestamp::now());
        Some(Self { run, agent, kind, what: shortened(&what, LONGEST_LINE), url, time })
    }

    pub(super) fn all_in(history: &History) -> Vec<Self> {
        let read = |record: &Record| match record {
            Record::Value { key, value } if key.ends_with(Self::KEY) => Self::deserialize(value).ok(),
            _ => None,
        };
        history.records.iter().filter_map(read).filter(|action| action.run == history.start.id).collect()
    }
}

/// `gh api` posts once it has a field, unless it is told another method.
fn writes_to_api(arguments: &[&str]) -> bool {
    let has_body = ["--field", "--raw-field", "--input"].iter().any(|option| has_flag(arguments, "fF", option));
    match value_of(arguments, "-X", "--method") {
        _ if arguments.contains(&"graphql") => arguments.iter().any(|it| it.contains("mutation") || it.contains("=@")),
        Some(method) => !["GET", "HEAD"].contains(&&*method.to_uppercase()),
        None => has_body,
    }
}

/// Such as "closed issue #12 in acme/shop".
fn in_words(noun: &str, verb: &str, arguments: &[&str]) -> Option<String> {
    let find = |table: &[(&str, &'static str)], word| table.iter().find(|(it, _)| *it == word).map(|(_, said)| *said);
    let (noun, verb) = (find(&NOUNS, noun)?, find(&VERBS, verb)?);
    let which = match arguments.first().filter(|word| !word.starts_with('-')) {
        Some(number) if number.parse::<u64>().is_ok() => format!("#{number}"),
        Some(name) => (*name).to_owned(),
        None => format!("\"{}\"", value_of(arguments, "-t", "--title").filter(|_| verb == "created")?),
    };
    let place = value_of(arguments, "-R", "--repo").map(|repository| format!(" in {repository}")).unwrap_or_default();
    Some(format!("{verb} {noun} {which}{place}"))
}

fn value_of<'a>(arguments: &[&'a str], short: &str, long: &str) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| match word.strip_prefix(long).or(word.strip_prefix(short))? {
        "" => arguments.get(at + 1).copied(),
        joined => Some(joined.trim_start_matches('=')),
    })
}

pub(super) fn items(Facts { runs, since, .. }: &Facts<'_>) -> Result<Vec<InboxItem>> {
    let item = |OutsideAction { run, agent, kind, what, url, time }: &OutsideAction| InboxItem {
        run: Some(run.clone()),
        squad: Some(squad_of(agent)),
        url: url.clone(),
        ..InboxItem::new(*kind, &[run, what, &time.to_string()], format!("{agent} {what}"), *time)
    };
    Ok(runs.recent.iter().flat_map(|run| &run.outside).filter(|action| action.time >= *since).map(item).collect())
}
