//! `squads chat`.

use std::io::{self, IsTerminal};

use clap::Args;
use squads_core::{Error, ErrorKind, Result, RunOptions, Workspace, flows};

use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Chat {
    /// The agent: squad/agent, or its id if that is unique
    agent: String,
    /// Chat here, even if the provider has an interactive program of its own
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Chat {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (workspace, options) = (app.workspace()?, RunOptions { interactive: true, ..self.flags.options(app)? });
        let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        if is_terminal
            && !self.plain
            && !app.console.json
            && follow::runtime()?.block_on(open_vendor_chat(app, &workspace, &self.agent, &options))?
        {
            return Ok(Exit::Done);
        }
        let result =
            follow::events(app, &workspace.start(flows::Chat { agent: self.agent }, options).untyped(), true, |_| {})?;
        // A terminal has shown the last answer already.
        app.console.show(&result, |result| if is_terminal { String::new() } else { result.output.clone() })?;
        Ok(follow::conclude(app, &result))
    }
}

/// Ctrl-C is meant for the vendor's program, so this process listens for it only to outlive it.
async fn open_vendor_chat(app: &App, workspace: &Workspace, agent: &str, options: &RunOptions) -> Result<bool> {
    tokio::spawn(tokio::signal::ctrl_c());
    tokio::select! {
        biased;
        () = terminated() => Err(Error::new(ErrorKind::Cancelled, "the chat was cancelled")),
        ended = workspace.chat_in_vendors_program(agent, options, |notice| app.console.note(notice)) => ended,
    }
}

/// A request to end, which must reach the vendor's program too.
async fn terminated() {
    #[cfg(unix)]
    if let Ok(mut signal) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        signal.recv().await;
        return;
    }
    std::future::pending().await
}
