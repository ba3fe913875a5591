//! `squads feedback`.

use clap::Subcommand;
use squads_core::Result;
use squads_core::ops::{FeedbackAdd, FeedbackShow, SquadFeedback};

use super::memory::{passages, saved};
use crate::console::table;
use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Feedback {
    /// Rate a squad's latest work. Its agents read this in their next run
    Add {
        /// The squad's id
        squad: String,
        /// From 1 (poor) to 5 (excellent)
        rating: u8,
        /// What was good, and what should change
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A lesson to add to the squad's learnings as well
        #[arg(short, long = "learning", value_name = "TEXT", num_args = 1..)]
        learnings: Vec<String>,
    },
    /// Show a squad's latest feedback
    Show {
        /// The squad's id
        squad: String,
        /// The most entries to show [default: 5]
        #[arg(short = 'n', long)]
        limit: Option<usize>,
    },
    /// Show each squad's average rating
    Stats,
}

impl Feedback {
    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        match self {
            Self::Add { squad, rating, text, learnings } => {
                app.console.show(&workspace.call(FeedbackAdd { squad, rating, text, learnings })?, saved)
            }
            Self::Show { squad, limit } => {
                let feedback = workspace.call(FeedbackShow { squad: Some(squad), limit })?;
                app.console.show(&feedback, |feedback| {
                    String::from_iter(
                        feedback.squads.iter().map(|it| passages(&it.entries, "There is no feedback yet.")),
                    )
                })
            }
            Self::Stats => {
                let feedback = workspace.call(FeedbackShow { squad: None, limit: Some(0) })?;
                app.console.skipped(&feedback.problems);
                let row = |SquadFeedback { squad, ratings, average, .. }: &SquadFeedback| {
                    [squad.clone(), ratings.to_string(), average.map_or("-".into(), |average| format!("{average:.1}"))]
                };
                app.console.show(&feedback, |it| table(["SQUAD", "RATINGS", "AVERAGE"], it.squads.iter().map(row)))
            }
        }
    }
}
