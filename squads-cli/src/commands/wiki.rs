//! `squads wiki`.

use std::io;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use squads_core::flows::{WikiEval, WikiExplain, WikiUpdate};
use squads_core::ops::wiki::{AddedSource, WikiAdd, WikiFinding, WikiFindings, WikiHit, WikiLint, WikiSearch};
use squads_core::{Error, Result};

use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

const SHOWN_LINES: usize = 6;

#[derive(Subcommand)]
pub enum Wiki {
    /// Keep files or transcripts as sources, which never change afterwards
    Add {
        /// Text files, or - for standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// What to call the text from standard input
        #[arg(long)]
        name: Option<String>,
    },
    /// Have a model read what is new in sources, tasks, runs and git history, and add it to the pages
    Update(RunFlags),
    /// Find pages, in English or Chinese
    Search {
        /// The words to look for
        #[arg(required = true)]
        words: Vec<String>,
        /// The most pages to show [default: 5]
        #[arg(short = 'n', long)]
        limit: Option<usize>,
    },
    /// Find dead links, uncited pages, altered sources and duplicates
    Lint,
    /// Have a model explain a topic on one HTML page, with citations
    Explain {
        /// What to explain
        #[arg(required = true)]
        topic: Vec<String>,
        /// The file to write [default: .agents/wiki/explained/TOPIC.html]
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Run cases with and without the wiki, to see whether it helps
    Eval {
        /// The file of cases [default: .agents/governance/cases.yml]
        cases: Option<PathBuf>,
        /// The agent for every case, as squad/agent
        #[arg(short, long)]
        agent: Option<String>,
        #[command(flatten)]
        flags: RunFlags,
    },
}

impl Wiki {
    pub fn run(self, app: &App) -> Result<Exit> {
        let absolute = |path: Option<PathBuf>| path.map(|path| app.absolute(&path)).transpose();
        match self {
            Self::Add { files, name } => add(app, &files, name),
            Self::Update(flags) => follow::play(app, WikiUpdate {}, flags.options(app)?),
            Self::Search { words, limit } => {
                let found = app.workspace()?.call(WikiSearch { query: words.join(" "), limit })?;
                app.console.skipped(&found.problems);
                app.console.show(&found, |found| match &found.pages[..] {
                    [] => "No page matches.".to_owned(),
                    pages => pages.iter().map(hit).collect(),
                })
            }
            Self::Lint => {
                let found = app.workspace()?.call(WikiLint {})?;
                app.console.show(&found, findings)?;
                Ok(if found.findings.is_empty() { Exit::Done } else { Exit::Failed })
            }
            Self::Explain { topic, out, flags } => {
                follow::play(app, WikiExplain { topic: topic.join(" "), out: absolute(out)? }, flags.options(app)?)
            }
            Self::Eval { cases, agent, flags } => {
                follow::play(app, WikiEval { cases: absolute(cases)?, agent }, flags.options(app)?)
            }
        }
    }
}

fn add(app: &App, files: &[PathBuf], name: Option<String>) -> Result<Exit> {
    let (piped, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| *file == Path::new("-"));
    if name.is_some() && piped.is_empty() {
        return Err(Error::usage("--name is for text from standard input").with_hint("give `-` as the file"));
    }
    let workspace = app.workspace()?;
    let text =
        piped.first().map(|_| io::read_to_string(io::stdin()).map_err(|error| Error::io("standard input", error)));
    let files = files.into_iter().map(|file| app.absolute(file)).collect::<Result<_>>()?;
    let added = workspace.call(WikiAdd { files, text: text.transpose()?, name })?;
    let line =
        |source: &AddedSource| format!("{} {}\n", if source.is_new { "added" } else { "already in" }, source.path);
    app.console.show(&added, |added| added.sources.iter().map(line).collect::<String>())
}

fn hit(page: &WikiHit) -> String {
    let lines =
        page.text.lines().filter(|line| !line.trim().is_empty() && line.strip_prefix("# ") != Some(&page.title));
    let shown: String = lines.take(SHOWN_LINES).flat_map(|line| ["  ", line, "\n"]).collect();
    format!("{} ({})\n{shown}\n", page.title, page.path)
}

fn findings(found: &WikiFindings) -> String {
    let line = |WikiFinding { kind, path, line, message, .. }: &WikiFinding| {
        format!("{path}{}: {kind}: {message}\n", line.map(|line| format!(":{line}")).unwrap_or_default())
    };
    let WikiFindings { pages, sources, findings, marks, .. } = found;
    let lines: String = findings.iter().chain(marks).map(line).collect();
    format!("{lines}Pages: {pages}. Sources: {sources}. Problems: {}. Marked claims: {}.", findings.len(), marks.len())
}
