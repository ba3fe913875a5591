//! What the words in a `model` key mean.

use crate::model::Role;
pub(crate) use crate::model::Tier;

impl Tier {
    /// Never the strong tier: nobody should meet its prices without having asked for it.
    pub(crate) fn of_role(role: Role) -> Self {
        match role {
            Role::Scanner => Self::Cheap,
            Role::Worker | Role::Verifier | Role::Lead | Role::Evaluator => Self::Default,
        }
    }

    /// The tier that a model's id suggests.
    pub(crate) fn of_model(id: &str) -> Self {
        let has = |words: &[&str]| id.split('-').any(|word| words.contains(&word));
        match () {
            () if has(&["haiku", "instant", "mini", "nano", "luna", "lite", "small"]) => Self::Cheap,
            () if has(&["opus", "fable", "pro", "sol", "astra", "argon", "large"]) => Self::Strong,
            () => Self::Default,
        }
    }
}

/// One value of a `model` key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Name {
    Inherit,
    /// `cheap`, `default` or `strong`, which a squad can define for itself.
    SquadTier(Tier),
    /// `haiku`, `sonnet` or `opus`, which only the vendor defines.
    VendorTier(Tier),
    Id(String),
}

impl Name {
    pub fn read(written: &str) -> Self {
        let first = written.split(['|', ',']).next().unwrap_or(written);
        let bare = first.split('(').next().unwrap_or(first).trim();
        let plain = bare.to_lowercase().split_whitespace().collect::<Vec<_>>().join("-");
        let is_claude = ["haiku-", "sonnet-", "opus-"].iter().any(|family| plain.starts_with(family));
        match plain.as_str() {
            "" | "inherit" | "auto" => Self::Inherit,
            "cheap" => Self::SquadTier(Tier::Cheap),
            "default" => Self::SquadTier(Tier::Default),
            "strong" | "expensive" => Self::SquadTier(Tier::Strong),
            "haiku" | "claude-haiku" => Self::VendorTier(Tier::Cheap),
            "sonnet" | "claude-sonnet" => Self::VendorTier(Tier::Default),
            "opus" | "claude-opus" => Self::VendorTier(Tier::Strong),
            _ if plain.contains([':', '/']) => Self::Id(bare.to_owned()),
            _ if is_claude => Self::Id(claude_id(&plain)),
            _ if plain.starts_with("claude-") => Self::Id(claude_id(&plain["claude-".len()..])),
            _ if ["gpt-", "gemini-", "grok-", "o1", "o3", "o4"].iter().any(|start| plain.starts_with(start)) => {
                Self::Id(plain)
            }
            // Other servers may mind letter case.
            _ => Self::Id(bare.to_owned()),
        }
    }
}

/// Anthropic's ids have no dots, and since version 4 the family comes before the version.
fn claude_id(name: &str) -> String {
    let mut words: Vec<&str> = name.split(['-', '.']).collect();
    let family = words.iter().position(|word| word.starts_with(char::is_alphabetic));
    if let Some(family) = family.filter(|_| words[0].parse::<u8>().is_ok_and(|version| version >= 4)) {
        words[..=family].rotate_right(1);
    }
    format!("claude-{}", words.join("-"))
}
