//! OpenAI's models, after pydantic-ai's `profiles/openai.py` and `providers/openai.py`.

use super::{Version, dotted_version};
use crate::json::is_among;

pub struct Gpt<'a> {
    name: &'a str,
    version: Version,
}

impl<'a> Gpt<'a> {
    pub fn named(name: &'a str) -> Option<Self> {
        // The o-series takes what GPT-5 takes, but for the effort `minimal`.
        let is_o_series = is_among(name.split('-').next()?, "o1 o3 o4");
        let version = if is_o_series { (5, 0) } else { dotted_version(name.strip_prefix("gpt-")?)? };
        Some(Self { name, version })
    }

    pub fn can_reason(&self) -> bool {
        self.version >= (5, 0) && !self.name.starts_with("gpt-5-chat")
    }

    pub fn reasons_at(&self, effort: Option<&str>) -> bool {
        let by_default = self.version >= (5, 5) || !self.can_stop_reasoning();
        self.can_reason() && effort.map_or(by_default, |effort| effort != "none")
    }

    fn can_stop_reasoning(&self) -> bool {
        let has = |names: &[&str]| names.iter().any(|name| self.name.contains(name));
        match self.version {
            (5, 1..) => !has(&["-pro", "-chat", "5.1-codex"]),
            _ => has(&["gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"]),
        }
    }

    pub fn takes_effort(&self, effort: &str) -> bool {
        match effort {
            _ if !self.can_reason() => false,
            "none" => self.can_stop_reasoning(),
            "minimal" => self.version == (5, 0) && self.name.starts_with("gpt"),
            "low" | "medium" | "high" => true,
            "xhigh" | "max" => self.version > (5, 0),
            _ => false,
        }
    }

    pub fn takes_tools_in_chat(&self, effort: Option<&str>) -> bool {
        self.version < (5, 4) || !self.reasons_at(effort) || (self.version == (5, 5) && effort.is_none())
    }

    pub fn has_phases(&self) -> bool {
        self.version >= (5, 4) || self.name.starts_with("gpt-5.3-codex")
    }
}
