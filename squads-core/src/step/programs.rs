//! Where a flow runs programs of its own, such as a loop's checks.

use std::path::Path;

use super::Run;
use crate::error::Result;
use crate::model::{Agent, Squad};
use crate::policy::Policy;
use crate::process::Output;
use crate::sandbox::{Ran, Sandbox};

impl Run {
    /// The sandbox for programs that work for `agent` in `folder`.
    pub fn sandbox(&self, squad: &Squad, agent: &Agent, folder: &Path) -> Sandbox {
        self.sandbox_with(self.fitted(Policy::of(&self.store().settings, squad, agent)), folder)
    }

    /// The one for a squad's `setup`, which has the network in a confined run too.
    pub(crate) fn setup_sandbox(&self, squad: &Squad, folder: &Path) -> Sandbox {
        self.sandbox_with(Policy::of(&self.store().settings, squad, &Agent::default()), folder)
    }

    fn sandbox_with(&self, policy: Policy, folder: &Path) -> Sandbox {
        Sandbox::new(self.store(), folder, &self.store().policy_in(policy, folder))
    }

    /// `policy`, as far as it holds in this scope.
    pub(super) fn fitted(&self, policy: Policy) -> Policy {
        if self.is_confined { policy.confined() } else { policy }
    }

    /// What the line `name` printed, with where the sandbox stopped it, which the user is told too. A breach is an error.
    pub fn heeding(&self, name: &str, Ran { mut output, denials, breach }: Ran) -> Result<Output> {
        for advice in denials.iter().map(|denial| denial.advice("")) {
            self.notice(format!("the sandbox stopped something in `{name}`: {advice}"));
            output.stderr += &format!("\n[The sandbox stopped something: {advice}.]\n");
        }
        breach.map_or(Ok(output), Err)
    }
}
