//! The models that their makers no longer serve, or soon will not.

use super::id::without_date;

/// These are gone from every service, with all their variants.
const GONE_WITH_VARIANTS: &str = "claude-instant claude-v1 claude-2 claude-3 claude-sonnet-3 claude-haiku-3 \
    claude-opus-3 claude-sonnet-4-0 claude-opus-4-0 claude-opus-4-1 gpt-4.5 o1-preview o1-mini gemini-1.0 gemini-1.5 \
    gemini-2.0 grok-2";
const GONE: &str = "claude-sonnet-4 claude-opus-4 gemini-pro gemini-3-pro gemini-3-pro-preview";
const LATELY_WITH_VARIANTS: &str = "gemini-2.5 gpt-3.5 gpt-4 gpt-4.1-nano gpt-5 o1 o3 o4-mini";
const LATELY: &str = "claude-sonnet-4-5 claude-mythos-preview deepseek-chat deepseek-reasoner gpt-4o-2024-05-13 \
    gemini-3.1-flash-lite-preview gpt-5.1-codex gpt-5.1-codex-max gpt-5.1-codex-mini gpt-5.1-chat-latest gpt-5.2-codex \
    gpt-5.2-chat-latest gpt-5.3-chat-latest";
const DUE: [(&str, &str); 3] = [
    ("2027-01-14", "gpt-4o gpt-4o-mini gpt-4.1 gpt-4.1-mini"),
    ("2027-04-01", "gpt-5.1 gpt-5.3-codex gpt-5.4-nano"),
    ("2027-05-07", "gemini-3.1-flash-lite"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retirement {
    Gone,
    /// By its maker. Clouds and gateways may go on serving it for months.
    Lately,
    /// On this day. Makers move such dates, so no model is changed by the clock.
    Due(&'static str),
}

pub fn retirement(model: &str) -> Option<Retirement> {
    let is_in = |list: &str| list.split(' ').any(|id| id == model || id == without_date(model));
    let is_variant = |id| model.strip_prefix(id).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('-'));
    let is_under = |list: &'static str| list.split(' ').any(is_variant);
    match () {
        () if is_in(GONE) || is_under(GONE_WITH_VARIANTS) => Some(Retirement::Gone),
        () if is_in(LATELY) || is_under(LATELY_WITH_VARIANTS) => Some(Retirement::Lately),
        () => DUE.iter().find(|(_, list)| is_in(list)).map(|(day, _)| Retirement::Due(day)),
    }
}
