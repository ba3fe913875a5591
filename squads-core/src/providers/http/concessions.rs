//! What a server has shown that it does not take. A refusal costs nothing, so the call is made again without.

use super::endpoint::Dialect;
use crate::provider::{Failure, Remedy, Request, Spent};
use crate::providers::refusal::number_after;

/// With less, a call is not worth making, and a smaller number in a service's words is something else.
const LEAST_LIMIT: usize = 1_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Concessions {
    pub lacks_responses: bool,
    pub lacks_schemas: bool,
    /// A name of the user's own, as a deployment has, stands for one of OpenAI's models that reason.
    pub is_reasoning_alias: bool,
    pub output_limit: Option<usize>,
    /// It does not know its own signatures again, as when a resumed run has another account's key.
    pub refuses_own_turns: bool,
}

impl Concessions {
    /// The output limit to send for `request`.
    pub fn limit_for(&self, request: &Request) -> usize {
        request.max_output_tokens.min(self.output_limit.unwrap_or(usize::MAX))
    }

    /// With one more, if `failure` calls for one.
    pub fn after(self, failure: &Failure, request: &Request, dialect: Dialect) -> Self {
        let Failure { error, remedy, spent: Spent::Nothing, .. } = failure else { return self };
        let words = error.message().to_lowercase();
        let says = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));
        let asked = self.limit_for(request);
        let names_the_limit =
            *remedy == Remedy::None && says("max_tokens|max_completion_tokens|max_output_tokens|maxoutputtokens");
        let lower =
            limit_for_the_rate(&words, asked).or_else(|| names_the_limit.then(|| named_limit(&words, asked))?);
        let has_own_turns = request.messages.iter().any(|message| message.provider_turn.is_some());
        match (error.status(), lower.filter(|limit| (LEAST_LIMIT..asked).contains(limit))) {
            (Some(400..500), output_limit @ Some(_)) => Self { output_limit, ..self },
            _ if *remedy != Remedy::None || error.code().is_some() => self,
            (Some(404 | 405), _) if dialect == Dialect::Responses && !says("model|deployment") => {
                Self { lacks_responses: true, ..self }
            }
            (Some(400), _) if says("use 'max_completion_tokens'|'temperature'") => {
                Self { is_reasoning_alias: true, ..self }
            }
            (Some(400 | 422), _) if request.output_schema.is_some() && says("schema|format|output_config|mime") => {
                Self { lacks_schemas: true, ..self }
            }
            (Some(400 | 422), _) if has_own_turns && says("signature|encrypted|thinking|reasoning") => {
                Self { refuses_own_turns: true, ..self }
            }
            _ => self,
        }
    }
}

/// Groq and OpenAI count the output limit towards the tokens that an account may use in a minute.
fn limit_for_the_rate(words: &str, asked: usize) -> Option<usize> {
    let number = |marker| number_after(words, marker).map(|(number, _)| number as usize);
    let over = number("requested ")?.checked_sub(number("limit ")?).filter(|_| words.contains("too large"))?;
    asked.checked_sub(over)
}

/// The largest number in `words` below `asked`.
fn named_limit(words: &str, asked: usize) -> Option<usize> {
    let pieces = words.split(|c: char| !c.is_ascii_alphanumeric() && !"-,".contains(c));
    let largest: usize =
        pieces.filter_map(|it| it.replace(',', "").parse().ok()).filter(|number| *number < asked).max()?;
    Some(largest.saturating_sub(words.contains("(exclusive)").into()))
}
