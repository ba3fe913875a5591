//! Tries something out in a worktree, and hands back only what was learned.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::brief;
use super::mail::step_with_mail;
use crate::flow::{Flow, Outcome, Run, Step};
use crate::model::Role;
use crate::parse::markdown::{lines, section};
use crate::parse::markers;
use crate::worktree::{Remains, Repository, Worktree};
use crate::{Error, ErrorKind, Layer, Result};

const TASK: &str = "Answer the question below with the quickest prototype that settles it. This folder is a throw-away \
    copy, so change what you like and polish nothing. Do not commit. End your reply with `## Where to look` (the files \
    to open or the command to run) and `## Conclusion` (the answer and its evidence, in under 150 words).";
const REHEARSAL: &str = "## Conclusion\n\nThis is where the prototype's conclusion would be.";

/// Explores a question in a throw-away git worktree, and gives just the conclusion.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prototype {
    /// What to find out.
    pub question: String,
    /// A context file, relative to the workspace's root. The agent gets this in place of its memory.
    pub context: Option<PathBuf>,
    /// Who explores, as `squad/agent`. The default is a worker.
    pub agent: Option<String>,
}

/// What is left of a prototype.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PrototypeDetails {
    /// Its branch and its folder.
    #[serde(flatten)]
    pub remains: Remains,
    /// The files to open, or the command to run.
    pub look: Option<String>,
}

impl Flow for Prototype {
    const NAME: &'static str = "prototype";
    type Output = PrototypeDetails;

    fn target(&self) -> String {
        self.agent.clone().unwrap_or_else(|| Self::NAME.into())
    }

    async fn play(&self, run: &Run) -> Result<Outcome<PrototypeDetails>> {
        if self.question.trim().is_empty() {
            return Err(Error::usage("a prototype needs a question").with_hint("say what you want to find out"));
        }
        let agent = brief::agent_or_first(run, self.agent.as_deref(), Role::Worker)?;
        let context = self.context.as_ref().map(|path| brief::read(run, path)).transpose()?;
        let repository = Repository::around(run, &run.workdir(&agent)?).await?;
        let worktree = match &repository {
            Some(repository) => Some(repository.worktree().await?),
            None => None,
        };
        if let Some(tree) = &worktree {
            tree.prepare(&run.store().definitions().agent(&agent)?.0).await?;
        }
        let step = Step {
            layers: context.into_iter().map(|context| Layer::new("input", context.text)).collect(),
            workdir: worktree.as_ref().map(Worktree::folder),
            rehearsal: Some(REHEARSAL.into()),
            thin: true,
            reads_status: true,
            ..Step::new("prototype", &agent, format!("{TASK}\n\nQuestion: {}", self.question))
        };
        let answer = match step_with_mail(run, step).await {
            Err(stop) if stop.kind() != ErrorKind::Failed => return Err(stop),
            answer => answer,
        };
        let remains = match &worktree {
            Some(tree) => run.local_effect("leave", async || leave(tree, &self.question).await).await?,
            None => Remains::default(),
        };
        if let Remains { worktree: Some(folder), files, .. } = &remains {
            let (folder, files) = (folder.display(), [files.clone(), remains.unsaved.clone()].concat().join(", "));
            run.notice(format!("the prototype is in {folder}: {files}. `git worktree remove` throws that folder away"));
        }
        let ended = Outcome::by_status(&answer?.text, &agent);
        let text = markers::without_status(&ended.output);
        let part = |title| {
            let lines: Vec<_> = section(&lines(&text, 1), title).iter().map(|line| line.text).collect();
            Some(lines.join("\n").trim().to_owned()).filter(|part| !part.is_empty())
        };
        let look = part("where to look").inspect(|look| run.notice(format!("where to look: {look}")));
        let output = part("conclusion").unwrap_or_else(|| text.clone());
        Ok(Outcome { output, ..ended }.with(PrototypeDetails { remains, look }))
    }
}

/// The folder stays for the person to look at, unless there is nothing to see.
async fn leave(tree: &Worktree, question: &str) -> Result<Remains> {
    if tree.folder().exists() {
        tree.save(&format!("Prototype: {question}")).await?;
    }
    let remains = tree.remains().await?;
    if remains.branch.is_some() { Ok(remains) } else { tree.close(false).await }
}
