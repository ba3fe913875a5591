//! Shares memory through git, and leaves a person's other work as it is.
//!
//! Only memory is committed. Nothing is stashed or rebased, and a merge is made apart from the working tree, so
//! no conflict is ever left in it. A push that would publish other commits is refused.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ops::{Operation, Scope};
use crate::parse::facts;
use crate::process;
use crate::store::{Store, files};

const MEMORY: &str = ".agents/memory";
/// The temporary file of a write that a crash cut short.
const BUT_DRAFTS: &str = ":(exclude,glob).agents/memory/**/.*.*.??????";
const FACT_FILES: &str = ":(glob).agents/memory/*/*/facts.md";
const ALL_BUT_MEMORY: [&str; 3] = ["--", ":/", ":(exclude).agents/memory"];
/// When two machines add to one log, both entries are wanted.
const MERGE_RULES: &str = "\
**/.agents/memory/**/state.md merge=union
**/.agents/memory/**/learnings*.md merge=union
**/.agents/memory/**/feedback.md merge=union
**/.agents/memory/**/facts.md merge=union
";

/// Commits what changed in memory, and brings in what others pushed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySync {
    /// Push afterwards.
    pub push: bool,
    /// Bring in nothing.
    pub no_pull: bool,
}

/// What a sync did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Synced {
    /// How many files in memory were committed.
    pub committed: usize,
    /// How many commits were brought in.
    pub pulled: usize,
    /// How many commits were pushed.
    pub pushed: usize,
    /// Why there was less to do than usual.
    pub note: Option<String>,
}

impl Operation for MemorySync {
    const NAME: &'static str = "memory_sync";
    type Output = Synced;

    fn apply(self, scope: &Scope<'_>) -> Result<Synced> {
        let store = scope.store;
        let _one_at_a_time = files::try_lock(&store.writable_state("sync.lock")?)?
            .ok_or_else(|| Error::failed("another sync is running").with_hint("try again when it has ended"))?;
        crate::runtime::wait_for(self.sync(Repository(store)))
    }
}

impl MemorySync {
    async fn sync(self, repository: Repository<'_>) -> Result<Synced> {
        let mut synced = Synced::default();
        // A rehearsal's copy may lie in a temporary folder inside someone else's repository.
        if repository.0.is_copy() || !repository.0.root().ancestors().any(|folder| folder.join(".git").exists()) {
            return Ok(Synced { note: Some("this workspace is not in a git repository".into()), ..synced });
        }
        let branch = repository.branch_at_rest().await?;
        synced.committed = repository.commit_memory().await?;
        let format = "--format=%(upstream:remotename) %(upstream:remoteref)";
        let upstream = repository.git(&["for-each-ref", format, &branch]).await?;
        let Some((remote, target)) = upstream.trim().split_once(' ') else {
            return Ok(Synced { note: Some("this branch has no upstream to pull from or push to".into()), ..synced });
        };
        if !self.no_pull {
            repository.git(&["fetch", "--quiet", "--", remote]).await?;
            synced.pulled = repository.merge_upstream().await?;
        }
        if self.push {
            synced.pushed = repository.push_memory(remote, target).await?;
        }
        Ok(synced)
    }
}

struct Repository<'a>(&'a Store);

impl Repository<'_> {
    async fn git(&self, arguments: &[&str]) -> Result<String> {
        let redact = |error: Error| error.map_message(|message| self.0.secrets.redact(message).into_owned());
        process::git(&self.0.env, self.0.root(), arguments).await.map_err(redact)
    }

    async fn count(&self, commits: &[&str]) -> Result<usize> {
        Ok(self.git(&[&["rev-list"], commits].concat()).await?.lines().count())
    }

    /// The current branch, unless a person is in the middle of something that a commit would disturb.
    async fn branch_at_rest(&self) -> Result<String> {
        let folder = std::path::PathBuf::from(self.git(&["rev-parse", "--absolute-git-dir"]).await?);
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        let is_busy = marks.iter().any(|mark| folder.join(mark).exists());
        self.git(&["symbolic-ref", "--quiet", "HEAD"]).await.ok().filter(|_| !is_busy).ok_or_else(|| {
            Error::failed("git is in the middle of a merge or a rebase, or on no branch")
                .with_hint("finish that first; memory is safe on disk until then")
        })
    }

    async fn commit_memory(&self) -> Result<usize> {
        let no_half_written_file = self.0.lock_edits()?;
        if self.git(&["status", "--porcelain", "--untracked-files=all", "--", MEMORY, BUT_DRAFTS]).await?.is_empty() {
            return Ok(0);
        }
        self.git(&["add", "--all", "--", MEMORY, BUT_DRAFTS]).await?;
        let changed = self.git(&["diff", "--cached", "--name-only", "--", MEMORY]).await?.lines().count();
        drop(no_half_written_file);
        if changed > 0 {
            self.git(&["commit", "--quiet", "--message", "Update agent memory", "--only", "--", MEMORY]).await?;
        }
        Ok(changed)
    }

    async fn merge_upstream(&self) -> Result<usize> {
        let behind = self.count(&["HEAD..@{upstream}"]).await?;
        if behind == 0 {
            return Ok(0);
        }
        let head = self.git(&["rev-parse", "HEAD"]).await?;
        let mut merged = self.git(&["rev-parse", "@{upstream}"]).await?;
        let mut retired = Vec::new();
        if self.count(&["@{upstream}..HEAD"]).await? > 0 {
            let rules = self.0.writable_state("merge-rules")?;
            files::write_disposable(&rules, MERGE_RULES)?;
            let rules = format!("core.attributesFile={}", rules.display());
            let merge = ["-c", &rules, "merge-tree", "--write-tree", "--name-only", &head, &merged];
            let tree = self.git(&merge).await.map_err(|error| {
                let reason =
                    error.message().lines().find(|line| line.starts_with("CONFLICT")).unwrap_or(error.message());
                Error::failed(format!("this branch and its upstream cannot be merged unattended: {reason}"))
                    .with_hint("run `git pull` and settle it; memory is committed, and no file was changed")
            })?;
            retired = self.retired_facts([&head, &merged]).await?;
            let message = "Merge agent memory";
            merged = self.git(&["commit-tree", "-m", message, "-p", &head, "-p", &merged, &tree]).await?;
        }
        let no_entry_is_overwritten = self.0.lock_edits()?;
        self.git(&["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", &merged]).await?;
        for (path, texts) in &retired {
            files::edit(&self.0.root().join(path), |file| {
                let back = facts::facts(file).into_iter().rev().filter(|fact| texts.contains(fact.text));
                Vec::from_iter(back.map(|fact| fact.span)).into_iter().for_each(|line| file.replace_range(line, ""));
                Ok(())
            })?;
        }
        drop(no_entry_is_overwritten);
        if !retired.is_empty() {
            self.commit_memory().await?;
        }
        Ok(behind)
    }

    /// By file, the facts that either side has taken out since they parted. A union puts back those beside a new one.
    async fn retired_facts(&self, sides: [&str; 2]) -> Result<Vec<(String, BTreeSet<String>)>> {
        let base = self.git(&["merge-base", sides[0], sides[1]]).await?;
        let mut retired = Vec::new();
        for side in sides {
            let edited = ["diff", "--name-only", "-z", "--relative", "--diff-filter=M", &base, side, "--", FACT_FILES];
            for path in self.git(&edited).await?.split_terminator('\0') {
                let gone = &self.facts_in(&base, path).await? - &self.facts_in(side, path).await?;
                retired.extend((!gone.is_empty()).then(|| (path.to_owned(), gone)));
            }
        }
        Ok(retired)
    }

    async fn facts_in(&self, commit: &str, path: &str) -> Result<BTreeSet<String>> {
        let file = self.git(&["cat-file", "blob", &format!("{commit}:./{path}")]).await?;
        Ok(facts::facts(file.trim_start_matches('\u{feff}')).iter().map(|fact| fact.text.to_owned()).collect())
    }

    async fn push_memory(&self, remote: &str, target: &str) -> Result<usize> {
        let head = self.git(&["rev-parse", "HEAD"]).await?;
        let unpushed = format!("@{{upstream}}..{head}");
        let commits =
            self.count(&[&["--full-history", "--no-merges", &unpushed], &ALL_BUT_MEMORY[..]].concat()).await?;
        // A merge can carry changes of its own.
        let since_fork = format!("@{{upstream}}...{head}");
        let changes = self.git(&[&["diff", "--name-only", &since_fork], &ALL_BUT_MEMORY[..]].concat()).await?;
        if commits > 0 || !changes.is_empty() {
            return Err(Error::failed("memory is committed but not pushed, since other commits would go with it")
                .with_hint("run `git push` when they are ready"));
        }
        let ahead = self.count(&[&unpushed]).await?;
        if ahead > 0 {
            self.git(&["push", "--quiet", "--no-follow-tags", "--", remote, &format!("{head}:{target}")]).await?;
        }
        Ok(ahead)
    }
}
