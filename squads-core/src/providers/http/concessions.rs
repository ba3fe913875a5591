//! What a server has shown that it does not take. A refusal costs nothing, so the call is made again without.

use super::endpoint::Dialect;
use crate::error::ErrorKind;
use crate::provider::{Failure, Remedy, Request, Spent};

/// No service's limit is lower, so a smaller number in its words is something else.
const LEAST_LIMIT: usize = 1_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Concessions {
    pub lacks_responses: bool,
    pub lacks_schemas: bool,
    pub output_limit: Option<usize>,
    /// It does not know its own signatures again, as when a resumed run has another account's key.
    pub refuses_own_turns: bool,
}

impl Concessions {
    /// With one more, if `failure` calls for one.
    pub fn after(self, failure: &Failure, request: &Request, dialect: Dialect) -> Self {
        let Failure { error, remedy: Remedy::None, spent: Spent::Nothing, .. } = failure else { return self };
        let words = error.message().to_lowercase();
        let says = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));
        let has_own_turns = request.messages.iter().any(|message| message.provider_turn.is_some());
        match error.status().filter(|_| error.kind() == ErrorKind::Failed && error.code().is_none()) {
            Some(404 | 405) if dialect == Dialect::Responses => Self { lacks_responses: true, ..self },
            Some(400 | 422) if says("max_tokens|max_completion_tokens|max_output_tokens|maxoutputtokens") => {
                let asked = self.output_limit.unwrap_or(request.max_output_tokens).min(request.max_output_tokens);
                let numbers =
                    words.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter_map(|it| it.parse().ok());
                let limit = numbers.filter(|limit| (LEAST_LIMIT..asked).contains(limit)).max();
                Self { output_limit: limit.or(self.output_limit), ..self }
            }
            Some(400 | 422) if request.output_schema.is_some() && says("schema|format|output_config|mime") => {
                Self { lacks_schemas: true, ..self }
            }
            Some(400 | 422) if has_own_turns && says("signature|encrypted|thinking|reasoning") => {
                Self { refuses_own_turns: true, ..self }
            }
            _ => self,
        }
    }
}
