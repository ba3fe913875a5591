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
        let store = self.store();
        Sandbox::new(store, folder, &store.policy_in(Policy::of(&store.settings, squad, agent), folder))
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
