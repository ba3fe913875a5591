//! The layers of an agent's prompt: their rank, who sees them and how they are cut.

use std::borrow::Cow;

use super::{Class, Content, Keep, Part};
use crate::model::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    System,
    Agent,
    Task,
    Input,
    Facts,
    Squad,
    Brief,
    Project,
    Priorities,
    Handoff,
    Inbox,
    Skill,
    Directives,
    ActiveWork,
    State,
    Feedback,
    Wiki,
    Learnings,
    Briefing,
    Org,
}

impl Kind {
    /// Whether it holds what earlier runs left behind, and not what people wrote for all runs.
    pub fn is_remembered(self) -> bool {
        use Kind::*;
        matches!(self, Facts | Inbox | ActiveWork | State | Feedback | Learnings | Briefing | Org)
    }
}

pub struct Row {
    pub kind: Kind,
    pub name: &'static str,
    pub title: &'static str,
    pub class: Class,
    keep: Keep,
    /// The role with the least context that sees it.
    from: Role,
}

const fn row(kind: Kind, name: &'static str, title: &'static str, class: Class, keep: Keep, from: Role) -> Row {
    Row { kind, name, title, class, keep, from }
}

/// In the order they are kept.
#[rustfmt::skip]
pub static ROWS: [Row; 20] = {
    use {Class::*, Keep::*, Role::*};
    [
        row(Kind::System,     "system",      "Base rules",         Pinned,   Head,     Scanner),
        row(Kind::Agent,      "agent",       "Your role",          Pinned,   Head,     Scanner),
        row(Kind::Task,       "task",        "Your task",          Pinned,   Head,     Scanner),
        row(Kind::Input,      "input",       "Input",              Pinned,   Head,     Scanner),
        row(Kind::Facts,      "facts",       "Your lasting facts", Standing, Head,     Scanner),
        row(Kind::Squad,      "squad",       "Your squad",         Standing, Head,     Scanner),
        row(Kind::Brief,      "brief",       "The business",       Standing, Head,     Scanner),
        row(Kind::Project,    "project",     "The project",        Standing, Head,     Scanner),
        row(Kind::Priorities, "priorities",  "Priorities",         Ordinary, Head,     Scanner),
        row(Kind::Handoff,    "handoff",     "Handed to you",      Growing,  Head,     Scanner),
        row(Kind::Inbox,      "inbox",       "Your inbox",         Growing,  Head,     Scanner),
        row(Kind::Skill,      "skill",       "Skill",              Standing, Head,     Scanner),
        row(Kind::Directives, "directives",  "Company directives", Ordinary, Head,     Worker),
        row(Kind::ActiveWork, "active-work", "Work in progress",   Growing,  Head,     Worker),
        row(Kind::State,      "state",       "Your memory",        Log,      Relevant, Scanner),
        row(Kind::Feedback,   "feedback",    "Feedback",           Log,      Relevant, Worker),
        row(Kind::Wiki,       "wiki",        "From the wiki",      Growing,  Head,     Worker),
        row(Kind::Learnings,  "learnings",   "Learnings",          Log,      Relevant, Worker),
        row(Kind::Briefing,   "briefing",    "Daily briefing",     Ordinary, Head,     Lead),
        row(Kind::Org,        "org",         "Latest results",     Ordinary, Head,     Evaluator),
    ]
};

/// The system prompt: what most agents share and what changes least comes first, so that providers' caches hit.
const STABLE: [Kind; 7] = {
    use Kind::*;
    [System, Brief, Project, Directives, Squad, Skill, Agent]
};

/// The rest of the page, ending with the task.
const CHANGING: [Kind; 13] = {
    use Kind::*;
    [Facts, Briefing, Priorities, Learnings, Feedback, Org, Wiki, ActiveWork, State, Inbox, Handoff, Input, Task]
};

/// The tokens that an agent's logs take together, unless a limit is given.
pub const LOG_ALLOWANCE: usize = 4_000;
/// The same in a later turn of a conversation, which keeps all that was recalled before.
pub const LATER_LOG_ALLOWANCE: usize = 1_000;

/// The layers that say what to recall when nobody gave a task.
pub const OPEN_WORK: [&str; 2] = ["priorities", "inbox"];

/// The tokens that a role gets by default on top of its standing text.
pub fn allowance(role: Role) -> usize {
    match role {
        Role::Scanner => 8_000,
        Role::Worker | Role::Verifier => 16_000,
        Role::Lead => 32_000,
        Role::Evaluator => 64_000,
    }
}

impl Row {
    pub fn is_for(&self, role: Role) -> bool {
        allowance(role) >= allowance(self.from)
    }

    pub fn is_for_thin_prompts(&self) -> bool {
        self.class == Class::Pinned || matches!(self.kind, Kind::Facts | Kind::Project | Kind::Skill | Kind::Handoff)
    }

    /// A part of this layer. `origin` follows the title in its heading.
    pub fn part<'a>(&'static self, path: Option<String>, origin: Option<&str>, content: Content<'a>) -> Part<'a> {
        let place = STABLE.iter().chain(&CHANGING).take_while(|kind| **kind != self.kind).count();
        Part {
            name: self.name,
            heading: origin.map_or(Cow::Borrowed(self.title), |origin| [self.title, " (", origin, ")"].concat().into()),
            path,
            class: self.class,
            keep: self.keep,
            place: place as u8,
            is_stable: place < STABLE.len(),
            terms: Default::default(),
            content,
        }
    }
}
