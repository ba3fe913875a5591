//! `squads memory`.

use clap::{Args, Subcommand, ValueEnum};
use squads_core::Result;
use squads_core::ops::memory::{
    Archived, FactKeep, FactRetire, MemoryArchive, MemoryErase, MemoryFile, MemoryKind, MemoryList, MemoryQuery,
    MemoryRead, MemorySync, MemoryWrite, Passage, Passages, Synced, Written,
};

use crate::console::table;
use crate::{App, Exit};

const EMPTY: &str = "Nothing is remembered here yet.";

#[derive(Subcommand)]
pub enum Memory {
    /// Add a dated entry to an agent's memory
    #[command(alias = "update")]
    Write {
        /// The squad, or squad/agent
        squad: String,
        /// What to remember. The first line is the title
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Whose memory [default: the squad's lead]
        #[arg(short, long)]
        agent: Option<String>,
        /// Which log
        #[arg(short = 't', long = "type", value_name = "TYPE", default_value = "learnings")]
        kind: Kind,
    },
    /// Keep a lasting fact in every prompt of an agent
    Fact {
        /// The agent, as squad/agent, or a squad for its lead
        agent: String,
        /// The fact, in a sentence or two
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Some words of an earlier fact that this one corrects
        #[arg(long, value_name = "WORDS")]
        replaces: Option<String>,
    },
    /// Move a fact to the archive
    Retire {
        /// The agent, as squad/agent, or a squad for its lead
        agent: String,
        /// Some words of the fact, which no other has
        #[arg(allow_hyphen_values = true)]
        words: String,
    },
    /// Print a squad's memory
    #[command(alias = "show")]
    Read {
        /// The squad, or squad/agent
        squad: String,
        /// Only this agent
        #[arg(short, long)]
        agent: Option<String>,
    },
    /// Search memory, the archive included
    #[command(alias = "search")]
    Query(Query),
    /// List the files in memory
    List {
        /// Only this squad
        squad: Option<String>,
    },
    /// Erase what is kept under a key of --memory, with every run that had that key
    Erase {
        /// The key
        key: String,
    },
    /// Commit memory and pull
    Sync(Sync),
    /// Move old entries to an archive folder beside each log
    Archive {
        /// Only this squad, or this squad/agent
        squad: Option<String>,
        /// How many entries stay in each log [default: 20]
        #[arg(short, long, value_name = "N")]
        keep: Option<usize>,
        /// Only say what would move
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Learnings,
    State,
    Feedback,
}

impl Memory {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Write { squad, text, agent, kind } => {
                let kind = match kind {
                    Kind::Learnings => MemoryKind::Learnings,
                    Kind::State => MemoryKind::State,
                    Kind::Feedback => MemoryKind::Feedback,
                };
                app.console.show(&app.workspace()?.call(MemoryWrite { text, squad: Some(squad), agent, kind })?, saved)
            }
            Self::Fact { agent, text, replaces } => {
                let fact = FactKeep { text, replaces, squad: Some(agent), agent: None };
                app.console.show(&app.workspace()?.call(fact)?, saved)
            }
            Self::Retire { agent, words } => {
                let retired = app.workspace()?.call(FactRetire { text: words, squad: Some(agent), agent: None })?;
                app.console.show(&retired, |retired| format!("Moved from {} to the archive", retired.path))
            }
            Self::Read { squad, agent } => {
                let read = app.workspace()?.call(MemoryRead { squad, agent })?;
                app.console.skipped(&read.problems);
                app.console.show(&read, |read| match &read.files[..] {
                    [] => EMPTY.to_owned(),
                    files => {
                        files.iter().map(|file| format!("==> {}\n{}\n\n", file.path, file.text.trim_end())).collect()
                    }
                })
            }
            Self::Query(query) => query.run(app, false),
            Self::List { squad } => app.console.show(&app.workspace()?.call(MemoryList { squad })?, |list| {
                let row = |MemoryFile { path, bytes, modified, .. }| [path, bytes.to_string(), modified];
                match &list.files[..] {
                    [] => EMPTY.to_owned(),
                    files => table(["FILE", "BYTES", "CHANGED"], files.iter().cloned().map(row)),
                }
            }),
            Self::Erase { key } => app.console.show(&app.workspace()?.call(MemoryErase { key })?, |erased| {
                format!("Files erased: {}. Runs erased: {}.", erased.files, erased.runs.len())
            }),
            Self::Sync(sync) => sync.run(app),
            Self::Archive { squad, keep, dry_run } => {
                let archived = app.workspace()?.call(MemoryArchive { squad, keep, dry_run })?;
                app.console.skipped(&archived.problems);
                app.console.show(&archived, |archived| moves(archived, dry_run))?;
                Ok(archived.problems.first().map_or(Exit::Done, |problem| problem.kind().into()))
            }
        }
    }
}

#[derive(Args)]
pub struct Query {
    /// The words to look for
    #[arg(required = true)]
    words: Vec<String>,
    /// Only this squad
    #[arg(short, long)]
    squad: Option<String>,
    /// Only this agent
    #[arg(short, long)]
    agent: Option<String>,
    /// The most entries to show [default: 10]
    #[arg(short = 'n', long)]
    limit: Option<usize>,
}

impl Query {
    pub fn run(self, app: &App, learnings: bool) -> Result<Exit> {
        let Self { words, squad, agent, limit } = self;
        let found = app.workspace()?.call(MemoryQuery { text: words.join(" "), squad, agent, learnings, limit })?;
        show_passages(app, &found, "Nothing matches.")
    }
}

#[derive(Args)]
pub struct Sync {
    /// Push afterwards
    #[arg(short, long, overrides_with = "no_push")]
    push: bool,
    /// Do not push, which is the default
    #[arg(long)]
    no_push: bool,
    /// Do not pull
    #[arg(long)]
    no_pull: bool,
    #[arg(short = 'v', long = "verbose", hide = true)]
    _verbose: bool,
}

impl Sync {
    pub fn run(self, app: &App) -> Result<Exit> {
        let synced = app.workspace()?.call(MemorySync { push: self.push && !self.no_push, no_pull: self.no_pull })?;
        app.console.show(&synced, |Synced { committed, pulled, pushed, note, .. }| {
            let note = note.as_ref().map(|note| format!("\nnote: {note}")).unwrap_or_default();
            format!("Files committed: {committed}. Commits pulled: {pulled}. Commits pushed: {pushed}.{note}")
        })
    }
}

fn moves(archived: &Archived, dry_run: bool) -> String {
    let rows = archived.logs.iter().map(|log| [log.path.clone(), log.entries.to_string(), log.archive.clone()]);
    match archived.logs.is_empty() {
        true => "No log has more entries than it keeps. --keep sets how many that is.".to_owned(),
        false => table(["LOG", if dry_run { "WOULD MOVE" } else { "MOVED" }, "TO"], rows),
    }
}

pub fn saved(written: &Written) -> String {
    format!("Saved in {}", written.path)
}

pub fn show_passages(app: &App, found: &Passages, none: &str) -> Result<Exit> {
    app.console.skipped(&found.problems);
    app.console.show(found, |found| match found.total - found.passages.len() {
        0 => passages(&found.passages, none),
        more => format!("{}There are {more} more, which --limit shows.", passages(&found.passages, "")),
    })
}

pub fn passages(passages: &[Passage], none: &str) -> String {
    match passages {
        [] => none.to_owned(),
        _ => passages.iter().map(|Passage { path, line, text, .. }| format!("==> {path}:{line}\n{text}\n\n")).collect(),
    }
}
