//! `squads learn` and `squads learnings`.

use clap::{Args, Subcommand};
use squads_core::Result;
use squads_core::ops::memory::{self, LearningsShow};

use super::memory::{Query, saved, show_passages};
use crate::{App, Exit};

#[derive(Args)]
pub struct Learn {
    /// The lesson. The first line is its title
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The squad that shares it [default: general]
    #[arg(short, long)]
    squad: Option<String>,
    /// success, failure, pattern or tip
    #[arg(short, long)]
    category: Option<String>,
    /// Words to find it by, with commas between them
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Where it was learned
    #[arg(long)]
    context: Option<String>,
}

impl Learn {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { text, squad, category, tags, context } = self;
        app.console.show(&app.workspace()?.call(memory::Learn { text, squad, category, tags, context })?, saved)
    }
}

#[derive(Subcommand)]
pub enum Learnings {
    /// Show a squad's latest learnings
    Show {
        /// The squad's id
        squad: String,
        /// The most entries to show [default: 10]
        #[arg(short = 'n', long)]
        limit: Option<usize>,
    },
    /// Search the learnings of all squads
    Search(Query),
}

impl Learnings {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Show { squad, limit } => show_passages(
                app,
                &app.workspace()?.call(LearningsShow { squad, limit })?,
                "There are no learnings yet.",
            ),
            Self::Search(query) => query.run(app, true),
        }
    }
}
