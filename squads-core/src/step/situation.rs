//! Tells an agent when and where it works.
//!
//! This goes with the task, at the end of the prompt, so a new day or branch spoils no provider's cache.

use std::path::Path;

use super::{PromptSpec, Run};
use crate::model::{Agent, Squad};
use crate::policy::{Capability, Policy};
use crate::provider::Provider;
use crate::store::{FileDeps, GitCheckout, Store};

/// Which folder an agent is told that it works in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum ToldFolder {
    #[default]
    Actual,
    /// A rehearsal works in a scratch copy, and must count the prompt of the real run.
    Original,
    /// The step has no use for one, or a worker takes it in a folder of its own.
    None,
}

impl ToldFolder {
    pub fn of(run: &Run, policy: &Policy, provider: &dyn Provider) -> Self {
        match () {
            () if provider.is_remote() || !uses_files(policy) => Self::None,
            () if run.is_rehearsal() => Self::Original,
            () => Self::Actual,
        }
    }
}

/// The paragraph that the task starts with.
pub fn situation(
    store: &Store,
    deps: &mut FileDeps,
    spec: &PromptSpec,
    squad: &Squad,
    agent: &Agent,
    workdir: &Path,
) -> String {
    let Some(today) = spec.today else { return String::new() };
    let mut text = today.strftime("Today is %A, %F (UTC).").to_string();
    if spec.told_folder != ToldFolder::None && uses_files(&Policy::of(&store.settings, squad, agent)) {
        let is_in_copy = spec.told_folder == ToldFolder::Original && workdir == store.root();
        let folder = if is_in_copy { store.origin() } else { workdir };
        let on_branch = branch(deps, folder).map(|name| format!(", on the git branch `{name}`")).unwrap_or_default();
        text += &format!(" Your working folder is `{}`{on_branch}.", folder.display());
    }
    text + "\n\n"
}

fn uses_files(policy: &Policy) -> bool {
    use Capability::{Edit, Grep, List, Read, Run, Write};
    [Read, List, Grep, Write, Edit, Run].into_iter().any(|it| policy.allows(it))
}

fn branch(deps: &mut FileDeps, workdir: &Path) -> Option<String> {
    let checkout = GitCheckout::around(workdir)?;
    deps.stat(&checkout.git_folder.join("HEAD")).ok()?;
    checkout.branch()
}
