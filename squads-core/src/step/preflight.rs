//! Checks a named user's sign-ins before a squad spends their money.

use std::time::Duration;

use super::Run;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Squad;
use crate::policy::{Policy, Verdict};
use crate::sandbox::program_outside;

const TIME_LIMIT: Duration = Duration::from_secs(30);

impl Run {
    /// If any agent of `squad` may use `gh`: whether the user is signed in to it, and then whether they can see its `repo`.
    pub(super) async fn preflight(&self, squad: &Squad) -> Result<()> {
        let store = self.store();
        let is_due = |_: &&str| !self.is_rehearsal() && !self.shared.checked_logins.borrow().contains(&squad.id);
        let Some(user) = store.user.as_deref().filter(is_due) else { return Ok(()) };
        let team = store.definitions().team(&squad.id)?;
        let mut policies = team.agents.iter().map(|agent| Policy::of(&store.settings, squad, agent));
        if policies.any(|policy| policy.verdict(&["gh", "status"]) == Verdict::Allow) {
            let hint = format!("put GITHUB_TOKEN=… in ~/.squads/users/{user}/.env");
            self.require_gh(&["auth", "status"], format!("{user} is not signed in to `gh`"), &hint).await?;
            if let Some(repo) = squad.extra.get("repo").and_then(|repo| repo.as_str()) {
                let (call, problem) =
                    (["repo", "view", "--json", "name", "--", repo], format!("{user} cannot see {repo}"));
                self.require_gh(&call, problem, "give them access, or correct `repo` in SQUAD.md").await?;
            }
        }
        self.shared.checked_logins.borrow_mut().insert(squad.id.clone());
        Ok(())
    }

    async fn require_gh(&self, arguments: &[&str], problem: String, hint: &str) -> Result<()> {
        let gh = program_outside(&self.store().env, "gh", self.store().root()).args(arguments).timeout(TIME_LIMIT);
        let ran = gh.run().await.map_err(|error| error.with_kind(ErrorKind::Auth))?;
        if ran.succeeded() { Ok(()) } else { Err(Error::new(ErrorKind::Auth, problem).with_hint(hint)) }
    }
}
