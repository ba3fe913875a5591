//! `squads loop`, and `intake` and `prototype`, which come before it.

use std::path::PathBuf;

use clap::Args;
use squads_core::{Result, RunOptions, flows};

use crate::follow::play;
use crate::run_flags::RunFlags;
use crate::{App, Exit};

#[derive(Args)]
pub struct Loop {
    /// The agent, as squad/agent. With --split, the lead
    agent: String,
    /// A text that starts with /goal and gives the goal, exit conditions and verify commands
    #[arg(conflicts_with = "goal")]
    text: Option<String>,
    /// What to achieve
    #[arg(long, allow_hyphen_values = true)]
    goal: Option<String>,
    /// A shell line that must exit with 0. Several run in order
    #[arg(long, value_name = "CMD")]
    verify: Vec<String>,
    /// A file with the goal and the checks, as `squads intake` writes it
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// How many turns the agent gets [default: 5]
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// How long the loop, or each part, may take [default: 120]
    #[arg(long, value_name = "N")]
    minutes: Option<f64>,
    /// How long one check may take [default: 30]
    #[arg(long, value_name = "N")]
    check_minutes: Option<f64>,
    /// Have the agent first write a check that fails, which is then sealed
    #[arg(long)]
    write_check: bool,
    /// Exit with 0 if the checks pass at the start
    #[arg(long, conflicts_with = "write_check")]
    if_failing: bool,
    /// Also seal the paths that match
    #[arg(long, value_name = "PATTERN")]
    seal: Vec<String>,
    /// Let the agent change the paths that match
    #[arg(long, value_name = "PATTERN")]
    unseal: Vec<String>,
    /// Split the goal into parts, which run at once and are merged on a new branch
    #[arg(long)]
    split: bool,
    /// How many parts run at once [default: 3]
    #[arg(long, value_name = "N", requires = "split")]
    max_parallel: Option<usize>,
    /// A shell line whose output goes to the agent and into the summary
    #[arg(long, value_name = "CMD")]
    gather: Option<String>,
    /// A variable that the checks may see
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Loop {
    pub fn run(self, app: &App) -> Result<Exit> {
        let flow = flows::Loop {
            agent: self.agent,
            goal: self.goal.or(self.text),
            verify: self.verify,
            context: self.context.map(|file| app.absolute(&file)).transpose()?,
            attempts: self.attempts,
            minutes: self.minutes,
            check_minutes: self.check_minutes,
            write_check: self.write_check,
            if_failing: self.if_failing,
            seal: self.seal,
            unseal: self.unseal,
            branch: false,
            split: self.split,
            max_parallel: self.max_parallel,
            gather: self.gather,
            env: self.env,
        };
        play(app, flow, self.flags.options(app)?)
    }
}

#[derive(Args)]
pub struct Intake {
    /// What you want, however vaguely
    request: Option<String>,
    /// A meeting's transcript, or dictated notes
    #[arg(long, value_name = "FILE")]
    notes: Vec<PathBuf>,
    /// Who asks, as squad/agent [default: a lead]
    #[arg(long)]
    agent: Option<String>,
    /// How many questions it may ask [default: 8]
    #[arg(long, value_name = "N")]
    questions: Option<usize>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Intake {
    pub fn run(self, app: &App) -> Result<Exit> {
        let notes = self.notes.iter().map(|file| app.absolute(file)).collect::<Result<_>>()?;
        let flow = flows::Intake { request: self.request, notes, agent: self.agent, questions: self.questions };
        // Answers may be piped in, a line each.
        play(app, flow, RunOptions { interactive: true, ..self.flags.options(app)? })
    }
}

#[derive(Args)]
pub struct Prototype {
    /// What to find out
    question: String,
    /// A file with the goal and the decisions so far, as `squads intake` writes it
    #[arg(long, value_name = "FILE")]
    context: Option<PathBuf>,
    /// Who explores, as squad/agent [default: a worker]
    #[arg(long)]
    agent: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Prototype {
    pub fn run(self, app: &App) -> Result<Exit> {
        let context = self.context.map(|file| app.absolute(&file)).transpose()?;
        play(app, flows::Prototype { question: self.question, context, agent: self.agent }, self.flags.options(app)?)
    }
}
