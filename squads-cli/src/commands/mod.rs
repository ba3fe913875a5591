//! One file a command, each with its arguments and a `run` that converts.

mod approvals;
mod autopilot;
mod changes;
mod chat;
mod completions;
mod context;
mod doctor;
mod feed;
mod feedback;
mod goal;
mod goal_loop;
mod import;
mod inbox;
mod init;
mod issues;
mod kpi;
mod learn;
mod list;
mod mail;
mod map;
mod mcp;
mod memory;
mod money;
mod pipeline;
mod plan;
mod prune;
mod results;
mod run;
mod runs;
mod squad;
mod status;
mod task;
mod watch;
mod wiki;
mod worker;

use clap::Subcommand;
use squads_core::Result;

use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Start a workspace here, from a template. No file is replaced
    Init(init::Init),
    /// Bring a persona file, or a whole collection, into a squad
    Import(import::Import),
    /// List the squads and their agents
    List(list::List),
    /// Show what needs you, what was done, and what it cost
    Inbox(inbox::Inbox),
    /// Show each squad's agents, goals and memory
    Status(status::Status),
    /// Check files, memory, skills, providers, keys and git, and say how to fix what is wrong
    Doctor(doctor::Doctor),
    /// Add a squad with a lead agent
    Add(squad::Add),
    /// Keep a squad out of unattended runs
    Pause(squad::Pause),
    /// Show the order in which the squads run
    Plan(plan::Plan),
    /// Set, list and finish goals
    #[command(subcommand)]
    Goal(goal::Goal),
    /// Record and show the numbers that squads track
    #[command(subcommand)]
    Kpi(kpi::Kpi),
    /// Print the prompt that an agent would get, or explain it
    #[command(alias = "feed")]
    Context(context::ShowContext),
    /// Run a squad or an agent
    Run(run::Run),
    /// Run a squad or an agent on each task of a file, under one budget
    Map(map::Map),
    /// List runs, or show one
    #[command(aliases = ["log", "history"])]
    Runs(runs::Runs),
    /// List the runs that are going on now
    Sessions,
    /// Show the files, commits, issues and pull requests that runs produced
    Results(results::Results),
    /// Show what a run did to files
    Diff(changes::Diff),
    /// Take back what a run did to files, keeping later edits
    Undo(changes::Undo),
    /// Delete old runs, and keep what they cost
    Prune(prune::Prune),
    /// Stop a run
    #[command(alias = "kill")]
    Stop(runs::Stop),
    /// Take up a run that was killed or stopped, or unpause a squad
    Resume(runs::Resume),
    /// List the commands that agents wait to have approved
    Approvals,
    /// Let a waiting command run
    Approve(approvals::Approve),
    /// Refuse a waiting command
    Deny(approvals::Deny),
    /// Run the squads that have work, cycle after cycle, within a budget
    #[command(alias = "daemon")]
    Autopilot(autopilot::Autopilot),
    /// Run and list pipelines, whose stages pass files to each other
    #[command(subcommand)]
    Pipeline(pipeline::Pipeline),
    /// Answer questions about a request, and get a context file for `loop`
    Intake(goal_loop::Intake),
    /// Try something out in a throw-away worktree
    Prototype(goal_loop::Prototype),
    /// Have an agent work until sealed checks pass
    Loop(goal_loop::Loop),
    /// Turn labelled GitHub issues into draft pull requests
    Issues(issues::Issues),
    /// Talk with one agent, which has its context and its tools
    Chat(chat::Chat),
    /// Wake each agent when there is mail or a task for it
    Watch(watch::Watch),
    /// Send, list and read the team's mail
    #[command(subcommand)]
    Mail(mail::Mail),
    /// Add, claim and finish tasks on the board
    Task(task::Task),
    /// Write, read, search, sync and archive what agents remember
    #[command(subcommand)]
    Memory(memory::Memory),
    /// The same as `memory sync`
    #[command(hide = true)]
    Sync(memory::Sync),
    /// Add a lesson that a whole squad shares
    Learn(learn::Learn),
    /// Show and search the lessons
    #[command(subcommand)]
    Learnings(learn::Learnings),
    /// Rate a squad's work, and read what was said
    #[command(subcommand)]
    Feedback(feedback::Feedback),
    /// Keep, search and test the team's wiki
    #[command(subcommand)]
    Wiki(wiki::Wiki),
    /// Show what was spent against each cap
    #[command(visible_alias = "cost")]
    Budget(money::Budget),
    /// Add up calls, tokens and cost by squad, agent, model, tier and day
    #[command(alias = "usage")]
    Stats(money::Stats),
    /// Show open goals, KPIs and spending together
    #[command(alias = "dashboard")]
    Dash,
    /// Watch the team at work in a browser
    Board(crate::board::Board),
    /// Serve context, memory, goals and more to an MCP client on standard input and output
    Mcp(mcp::Mcp),
    /// Make the calls that other machines send through Temporal
    Worker(worker::Worker),
    /// Print a script that completes commands in your shell
    #[command(alias = "completion")]
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Init(command) => command.run(app),
            Self::Import(command) => command.run(app),
            Self::List(command) => command.run(app),
            Self::Inbox(command) => command.run(app),
            Self::Status(command) => command.run(app),
            Self::Doctor(command) => command.run(app),
            Self::Add(command) => command.run(app),
            Self::Pause(command) => command.run(app),
            Self::Plan(command) => command.run(app),
            Self::Goal(command) => command.run(app),
            Self::Kpi(command) => command.run(app),
            Self::Context(command) => command.run(app),
            Self::Run(command) => command.run(app),
            Self::Map(command) => command.run(app),
            Self::Runs(command) => command.run(app),
            Self::Sessions => runs::sessions(app),
            Self::Results(command) => command.run(app),
            Self::Diff(command) => command.run(app),
            Self::Undo(command) => command.run(app),
            Self::Prune(command) => command.run(app),
            Self::Stop(command) => command.run(app),
            Self::Resume(command) => command.run(app),
            Self::Approvals => approvals::list(app),
            Self::Approve(command) => command.run(app),
            Self::Deny(command) => command.run(app),
            Self::Autopilot(command) => command.run(app),
            Self::Pipeline(command) => command.run(app),
            Self::Intake(command) => command.run(app),
            Self::Prototype(command) => command.run(app),
            Self::Loop(command) => command.run(app),
            Self::Issues(command) => command.run(app),
            Self::Chat(command) => command.run(app),
            Self::Watch(command) => command.run(app),
            Self::Mail(command) => command.run(app),
            Self::Task(command) => command.run(app),
            Self::Memory(command) => command.run(app),
            Self::Sync(command) => command.run(app),
            Self::Learn(command) => command.run(app),
            Self::Learnings(command) => command.run(app),
            Self::Feedback(command) => command.run(app),
            Self::Wiki(command) => command.run(app),
            Self::Budget(command) => command.run(app),
            Self::Stats(command) => command.run(app),
            Self::Dash => money::dash(app),
            Self::Board(command) => command.run(app),
            Self::Mcp(command) => command.run(app),
            Self::Worker(command) => command.run(app),
            Self::Completions(command) => command.run(app),
        }
    }
}
