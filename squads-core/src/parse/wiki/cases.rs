//! The cases of an eval, and how an answer to one is graded.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::parse::entries::one_line;
use crate::parse::fields::{Fields, scalar};
use crate::parse::words::normalised;
use crate::parse::yaml;

const MOST_CASES: usize = 100;
const EXAMPLE: &str = "write `cases:` and under it `- task: …` with `expect: [words that a right answer holds]`";

/// A task whose right answer is known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    /// Who is asked.
    pub agent: Option<String>,
    /// What is asked.
    pub task: String,
    /// A right answer holds each of these, or one of its spellings between `|`.
    pub expect: Vec<String>,
    /// A right answer holds none of these.
    pub forbid: Vec<String>,
    /// The pages that should be recalled.
    pub pages: Vec<String>,
}

impl Case {
    /// Why `answer` is wrong, if it is.
    pub fn fault(&self, answer: &str) -> Option<String> {
        let answer = folded(answer);
        let is_said = |phrase: &&String| phrase.split('|').any(|spelling| holds(&answer, &folded(spelling)));
        let missing = self.expect.iter().find(|phrase| !is_said(phrase)).map(|phrase| format!("lacks `{phrase}`"));
        missing.or_else(|| self.forbid.iter().find(is_said).map(|phrase| format!("says `{phrase}`")))
    }
}

fn folded(text: &str) -> String {
    one_line(&normalised(text).replace(['*', '`'], "").to_lowercase())
}

/// Only whole words and numbers count: `14` is not in `140`, `14.5` or `1,14`.
fn holds(answer: &str, phrase: &str) -> bool {
    fn runs_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
        match (edge, beyond.next(), beyond.next()) {
            (Some('0'..='9'), Some('.' | ','), Some('0'..='9')) | (Some('0'..='9'), Some('0'..='9'), _) => true,
            (Some(edge), Some(next), _) => edge.is_ascii_alphabetic() && next.is_ascii_alphabetic(),
            _ => false,
        }
    }
    let stands_alone = |(at, _)| {
        !runs_on(phrase.chars().next(), answer[..at].chars().rev())
            && !runs_on(phrase.chars().next_back(), answer[at + phrase.len()..].chars())
    };
    !phrase.is_empty() && answer.match_indices(phrase).any(stands_alone)
}

/// The cases in a YAML file: a list, bare or under `cases` beside the `agent` for all of them.
pub fn cases(text: &str) -> Result<Vec<Case>> {
    let (listed, agent) = match yaml::value(text, 1)? {
        Value::Object(keys) => {
            let mut fields = Fields::new(keys.into_iter().map(|(key, value)| (key, value, 1)))?;
            let found = (fields.take("cases").map(|field| field.value), fields.text("agent")?);
            refuse_the_rest(fields, "agent and cases")?;
            found
        }
        other => (Some(other), None),
    };
    let listed = match listed {
        Some(Value::Array(listed)) if listed.len() > MOST_CASES => {
            return Err(Error::file(format!("there are more than {MOST_CASES} cases")).with_hint("split the file"));
        }
        Some(Value::Array(listed)) if !listed.is_empty() => listed,
        _ => return Err(Error::file("the file holds no cases").with_hint(EXAMPLE)),
    };
    let dash = |line: &str| line.find(|c| c != ' ').filter(|at| line[*at..].starts_with("- "));
    let margin = text.lines().find_map(dash);
    let mut starts = text.lines().zip(1..).filter(|(line, _)| margin.is_some() && dash(line) == margin);
    let mut cases: Vec<Case> = Vec::new();
    for value in listed {
        let line = starts.next().map_or(1, |(_, number)| number);
        let case = case(value, line, &agent).map_err(|error| error.at_line(line))?;
        if cases.iter().any(|other| (&other.task, &other.agent) == (&case.task, &case.agent)) {
            let hint = "remove one: counted twice, it makes the result look surer than it is";
            return Err(Error::file("an earlier case has the same task").at_line(line).with_hint(hint));
        }
        cases.push(case);
    }
    Ok(cases)
}

fn case(value: Value, line: usize, agent: &Option<String>) -> Result<Case> {
    let lacks = |what: &str| Error::file(format!("this case has no {what}")).with_hint(EXAMPLE);
    let Value::Object(keys) = value else { return Err(lacks("`task`")) };
    let mut fields = Fields::new(keys.into_iter().map(|(key, value)| (key, value, line)))?;
    let (task, own_agent) = (fields.text("task")?, fields.text("agent")?);
    let (expect, forbid) = (phrases(&mut fields, "expect")?, phrases(&mut fields, "forbid")?);
    let pages = fields.titles("pages")?.unwrap_or_default();
    refuse_the_rest(fields, "task, expect, forbid, pages and agent")?;
    if expect.is_empty() && forbid.is_empty() {
        return Err(lacks("`expect` or `forbid`, so any answer would pass"));
    }
    Ok(Case { agent: own_agent.or(agent.clone()), task: task.ok_or_else(|| lacks("`task`"))?, expect, forbid, pages })
}

/// One phrase or a list of them. A comma is a part of its phrase.
fn phrases(fields: &mut Fields, key: &str) -> Result<Vec<String>> {
    let Some(field) = fields.take(key) else { return Ok(Vec::new()) };
    // YAML has already turned `4.50` into `4.5`.
    let phrase = |value: &Value| scalar(value).filter(|text| !value.is_f64() && !text.trim().is_empty());
    let values = field.value.as_array().map_or(std::slice::from_ref(&field.value), Vec::as_slice);
    let phrases = values.iter().map(phrase).collect::<Option<_>>();
    phrases.ok_or_else(|| field.must_be("words, with fractions in quotes", "[Friday, \"4.50\"]"))
}

fn refuse_the_rest(fields: Fields, known: &str) -> Result<()> {
    let unknown = |key: &String| Error::file(format!("`{key}` means nothing here")).with_hint(format!("use {known}"));
    fields.rest().keys().next().map_or(Ok(()), |key| Err(unknown(key)))
}
