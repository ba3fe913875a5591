//! Tells why a service said no, from its status and its words.
//!
//! The status alone misleads: an empty account is 400 at Anthropic and 429 at OpenAI, and Google
//! answers a wrong key with 400 and a passing rate limit with the word "quota".

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;

use crate::error::{Error, ErrorCode, ErrorKind};
use crate::parse::markers;
use crate::provider::{Failure, Spent};

const LONGEST_MESSAGE: usize = 600;

const TOO_LONG: &str = "prompt is too long|prompt too long|context_length_exceeded|context length|context window|\
    context size|context limit|exceed_context_size|contextoverflow|exceeds the maximum number of tokens|\
    maximum prompt length|input_too_large|request_too_large|input is too long";
const QUOTA: &str = "insufficient_quota|credit balance|billing_error|insufficient balance|insufficient credit|\
    daily quota|perday|per day|usage limit|spend limit|spending limit|hit your limit|session limit|weekly limit|\
    quota exceeded. check|out of credit";
const AUTH: &str = "api key not valid|api key expired|api_key_invalid|invalid api key|invalid_api_key|\
    incorrect api key|authentication|unauthorized|not logged in|sign in again|providerautherror";
const PASSING: &str = "overloaded|rate limit|rate_limit|high demand|at capacity|server_error|api_error|internal error|\
    try again|stream disconnected|timed out";
/// The words of Groq, Ollama, llama.cpp and Gemini for a call that the model wrote wrongly.
const GARBLED: &str = "tool_use_failed|error parsing tool call|failed to parse tool call|failed to parse input at pos|\
    malformed_function_call|unexpected_tool_call";
/// Those of Ollama, llama.cpp, vLLM, OpenRouter, Groq, Together and Google for a model that has no tools at all.
const NO_TOOLS: &str = "does not support tools|tools param requires|unsupported param: tools|enable-auto-tool-choice|\
    no endpoints found that support tool|calling` is not supported|calling is not supported|calling is not enabled|\
    does not support function calling|does not support tool|doesn't support tool|tools are not supported|\
    tool use is not supported|not supported for json mode/function calling";
const UNREACHED: &str = "connection error|connection refused|cannot connect|unable to connect|econnrefused|enotfound|\
    fetch failed|error sending request";
/// An answer of the model's own that only mentions a limit is longer, or starts otherwise.
const LONGEST_NOTICE: usize = 400;
/// How the notices start that services and commands give in place of an answer, with no sign of an error.
const NOTICES: [&str; 7] = [
    r"you(?:'ve|’ve| have|'re|’re| are)? (?:hit|reached|exceeded|exhausted|used up|run out of|out of) (?:your |the )?(?:(?:current|daily|weekly|monthly|session|usage|rate|spend|spending|extra|free|plan|message|api|opus|\d+-hour) )*(?:limit|quota|credits|usage)",
    r"(?:claude(?: ai)? )?(?:(?:usage|session|weekly|daily|monthly|\d+-hour|rate|spend|spending|opus) )*limit (?:reached|exceeded|hit)",
    r"(?:your )?credit balance is too low(?: to access the \w*\s?api)?|insufficient (?:quota|credits?|balance)|(?:daily )?quota (?:exceeded|exhausted)",
    r"resource has been exhausted|too many requests",
    r"(?:api error: ?\(?[45]\d\d\b.*)|(?:429 too many requests|50[23] (?:bad gateway|service unavailable))|invalid api key|not logged in",
    r"(?:您的|你的)?(?:账户|账号|当前)?(?:余额不足|额度(?:不足|已用完|已用尽))",
    r"服务器繁忙",
];
/// What follows those words in a notice. In "Quota exceeded by 12%" they are the start of a sentence.
const NOTICE_GOES_ON: &str =
    r"(?:\s*(?:$|[\n.,;:!|(·∙•—。，！-])| (?:for|on) (?:this |the |your )?(?:model|plan|today|metric|account))";
/// What stands before the window in the words of OpenAI and vLLM, Anthropic, Google, llama.cpp, xAI and Claude Code.
const BEFORE_WINDOW: &str =
    "maximum context length is |tokens > |tokens allowed (|\"n_ctx\":|context size (|maximum prompt length is |(limit ";

/// What a service or a vendor's command said when it failed.
#[derive(Debug, Clone, Default)]
pub struct Refusal {
    pub status: Option<u16>,
    /// Its words for people.
    pub message: String,
    /// Codes and bodies, which are searched but not shown.
    pub details: String,
    /// The `Retry-After` header.
    pub retry_after: Option<String>,
}

impl Refusal {
    pub fn saying(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// The refusal in an answer that is nothing but a notice of a limit or a login.
    pub fn disguised_as(answer: &str) -> Option<Self> {
        static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
            let start = r"^[^a-z\u{4e00}-\u{9fff}]*?(?:error:? |sorry, )?";
            Regex::new(&format!("{start}(?:{}){NOTICE_GOES_ON}", NOTICES.join("|"))).expect("it is valid")
        });
        let words = (answer.len() < LONGEST_NOTICE).then(|| answer.trim().to_lowercase())?;
        // These spare nearly every short answer the cost of compiling the pattern.
        let cues = "limit|quota|credit|usage|balance|exhausted|many requests|api |logged in|502 |503 |额|繁忙";
        let is_notice = cues.split('|').any(|cue| words.contains(cue))
            && NOTICE.is_match(&words)
            && markers::turn_end(answer).is_none();
        let status = number_after(&words, "error:").map(|(status, _)| status as u16);
        // Whatever its words, a notice that is of no other kind is one of a quota.
        let details = match () {
            () if status.is_some() || words.contains("api key") || words.contains("logged in") => "",
            () if "rate limit|too many requests|502 |503 |繁忙".split('|').any(|it| words.contains(it)) => {
                "rate limit"
            }
            () => "usage limit",
        };
        is_notice.then(|| Self { status, details: details.to_owned(), ..Self::saying(answer) })
    }

    /// The failure of `provider`. `auth_hint` says how to mend a rejected key or login.
    pub fn into_failure(self, provider: &str, auth_hint: &str) -> Failure {
        let words = format!("{} {}", self.message, self.details).to_lowercase();
        let says = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let message = format!("{provider}: {}{status}", shortened(self.message.trim()));
        let retry_after = || self.retry_after.as_deref().and_then(wait_in_header).or_else(|| wait_in_words(&words));
        let failure = match self.status {
            // These may quote the model, whose words mean nothing here.
            _ if says(GARBLED) => {
                Failure::from(Error::failed(message).with_code(ErrorCode::GarbledCall)).having_spent(Spent::Unknown)
            }
            Some(400..) if says(NO_TOOLS) => Error::failed(message).with_code(ErrorCode::ToolsRefused).into(),
            _ if self.status == Some(402) || says(QUOTA) => Error::new(ErrorKind::Quota, message)
                .with_hint("add credit, wait for the limit to reset, or choose another provider")
                .into(),
            // llama.cpp says so with status 500.
            _ if says("image input is not supported") => Error::failed(message).into(),
            Some(429) => Failure::retryable(message, retry_after()),
            _ if self.status == Some(413) || says(TOO_LONG) => Failure::too_long(message, window_in(&words)),
            Some(408 | 409 | 425 | 500..) => Failure::retryable(message, retry_after()),
            _ if matches!(self.status, Some(401 | 403)) || says(AUTH) => {
                Error::new(ErrorKind::Auth, message).with_hint(auth_hint).into()
            }
            None if says(UNREACHED) => Failure::unreachable(message),
            None if says(PASSING) => Failure::retryable(message, retry_after()),
            Some(300..400 | 404 | 405) => {
                Error::failed(message).with_hint("check the model's name and the server's address").into()
            }
            _ => Error::failed(message).into(),
        };
        let Some(status) = self.status else { return failure };
        Failure { error: failure.error.with_status(status), ..failure }
    }
}

/// Cuts at a space, since half a key would escape redaction.
pub fn shortened(text: &str) -> String {
    if text.len() <= LONGEST_MESSAGE {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(LONGEST_MESSAGE)];
    format!("{}…", start.trim_end_matches(|c: char| c.is_ascii_graphic()))
}

/// The number that follows `marker`, and the text after it.
pub fn number_after<'a>(text: &'a str, marker: &str) -> Option<(f64, &'a str)> {
    let rest = text.split_once(marker)?.1.trim_start();
    let (number, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !".,".contains(c)).unwrap_or(rest.len()));
    Some((number.replace(',', "").trim_end_matches('.').parse().ok()?, rest))
}

fn window_in(words: &str) -> Option<usize> {
    BEFORE_WINDOW.split('|').find_map(|marker| number_after(words, marker)).map(|(window, _)| window as usize)
}

fn wait_in_header(value: &str) -> Option<Duration> {
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(value).ok()?;
            Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
        }
    }
}

fn wait_in_words(words: &str) -> Option<Duration> {
    let (amount, unit) = ["retry in ", "try again in "].iter().find_map(|marker| number_after(words, marker))?;
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0)];
    let (_, seconds) = units.iter().find(|(name, _)| unit.trim_start().starts_with(name))?;
    Duration::try_from_secs_f64(amount * seconds).ok()
}
