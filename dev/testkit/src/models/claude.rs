//! Anthropic's models, after pydantic-ai's `profiles/anthropic.py`.

use super::Version;

pub struct Claude<'a> {
    family: &'a str,
    version: Version,
}

impl<'a> Claude<'a> {
    pub fn named(model: &'a str) -> Option<Self> {
        let words = model.split_once("claude-")?.1.split(['-', '.', '@', ':']);
        let family = words.clone().find(|word| word.starts_with(char::is_alphabetic))?;
        // A longer number is a date.
        let mut numbers = words.filter(|word| word.len() < 3).filter_map(|word| word.parse().ok());
        Some(Self { family, version: (numbers.next()?, numbers.next().unwrap_or(0)) })
    }

    pub fn thinks_by_default(&self) -> bool {
        self.version >= (5, 0)
    }

    /// Later models leave the text of a thinking block empty unless it is asked for.
    pub fn shows_thinking_by_default(&self) -> bool {
        self.version < (4, 7)
    }

    pub fn takes_thinking(&self, kind: &str) -> bool {
        match (kind, self.family) {
            ("enabled", _) => self.version < (4, 7),
            ("adaptive", _) => self.version >= (4, 6),
            ("between_tools", "sonnet") => self.version == (5, 5),
            ("disabled", "opus" | "sonnet") => self.version < (5, 5),
            ("disabled", "haiku") => true,
            _ => false,
        }
    }

    pub fn takes_effort(&self, effort: &str) -> bool {
        match effort {
            "low" | "medium" | "high" => self.version >= (4, 6) || (self.family, self.version) == ("opus", (4, 5)),
            "max" => self.version >= (4, 6),
            "xhigh" => self.version >= (4, 7),
            _ => false,
        }
    }

    pub fn takes_top_effort_without_thinking(&self) -> bool {
        self.version < if self.family == "opus" { (5, 0) } else { (5, 5) }
    }

    pub fn takes_sampling(&self) -> bool {
        self.version < (4, 7)
    }

    pub fn takes_temperature_with_top_p(&self) -> bool {
        self.version < (4, 5)
    }

    pub fn takes_system_messages(&self) -> bool {
        self.version >= (4, 8)
    }

    /// After `supports_assistant_prefill` in litellm's model table.
    pub fn takes_prefill(&self) -> bool {
        self.version < (4, 6)
    }

    pub fn takes_forced_tools(&self) -> bool {
        match self.family {
            "fable" | "mythos" => self.version < (5, 1),
            "haiku" => true,
            _ => self.version < (5, 5),
        }
    }

    pub fn binds_thinking(&self) -> bool {
        match self.family {
            "fable" => self.version >= (5, 1),
            "mythos" => self.version >= (5, 2),
            _ => self.version >= (5, 5),
        }
    }

    pub fn output_limit(&self) -> u64 {
        if self.version >= (4, 6) { 128_000 } else { 64_000 }
    }
}
