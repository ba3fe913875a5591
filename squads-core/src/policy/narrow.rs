//! Fewer rights for one step than the agent has.

use super::{Capability, Policy};

/// How many of its tools an agent has in one step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ToolUse {
    /// All that its policy allows.
    #[default]
    All,
    /// Those that change nothing. Granted programs are left out, since any of them may write.
    ReadOnly,
    /// None, so it answers from its prompt alone.
    None,
}

impl Policy {
    /// These rights, without those that `tools` leaves out.
    #[must_use]
    pub fn narrowed(mut self, tools: ToolUse) -> Self {
        if tools != ToolUse::All {
            let is_kept =
                |it: &Capability| tools != ToolUse::None && !matches!(it, Capability::Write | Capability::Edit);
            self.allowed.retain(is_kept);
            self.own_tools.retain(|_| tools != ToolUse::None);
            self.granted.clear();
            self.verifier = true;
        }
        self
    }

    /// These rights, without any that reach past the working folder: the web, `gh`, git's remotes, the workspace's
    /// operations and a program's own tools. Its programs have no network, unless the settings give that to every line.
    #[must_use]
    pub fn confined(mut self) -> Self {
        self.allowed.retain(|it| !matches!(it, Capability::WebSearch | Capability::WebFetch | Capability::Workspace));
        self.own_tools.clear();
        Self { is_confined: true, limited: true, has_gh_skill: false, ..self }
    }

    /// Whether it has been [`confined`](Self::confined).
    pub fn is_confined(&self) -> bool {
        self.is_confined
    }

    /// Whether it may change nothing, not even through the workspace's operations.
    pub fn is_read_only(&self) -> bool {
        self.verifier
    }
}
