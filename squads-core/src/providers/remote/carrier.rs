//! The optional `squads-temporal` program, as a child that we talk to.
//!
//! Unlike other children it is not killed when we end. It sees its input close, and ends by itself:
//! that is how it tells our death, which leaves a call running, from a cancel.

use std::io::{self, PipeWriter, Write};
use std::sync::Mutex;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::ChildStdout;

use super::line::{Order, PROTOCOL, Word};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::model::Env;
use crate::process::{Command, which};
use crate::threads::locked;

const PROGRAM: &str = "squads-temporal";

/// Our end of its input. Dropping it cancels the call that is followed, if there still is one.
pub struct Orders(Mutex<PipeWriter>);

/// Our end of its output.
pub struct Words(Lines<BufReader<ChildStdout>>);

/// Starts the program on its `first` order. Of all our keys it gets only the one to Temporal.
pub fn start(env: &Env, first: &Order) -> Result<(Orders, Words)> {
    let program = which(env, PROGRAM).ok_or_else(|| {
        Error::usage(format!("workers need the optional `{PROGRAM}` program, which is not on PATH"))
            .with_hint(format!("in a checkout of squads, run `cargo install --locked --path {PROGRAM}`"))
    })?;
    let names = env.iter().map(|(name, _)| name).filter(|name| name.starts_with("TEMPORAL_"));
    let settings: Env = names.filter_map(|name| Some((name, env.key_for("TEMPORAL_ADDRESS", name)?))).collect();
    let (theirs, ours) = io::pipe().at(&program)?;
    let output = Command::new(env, program).vars(&settings).args([PROTOCOL]).start_untied(theirs)?;
    let orders = Orders(Mutex::new(ours));
    orders.give(first);
    Ok((orders, Words(BufReader::new(output).lines())))
}

impl Orders {
    /// A failure to write means that the program has ended, which its output tells too.
    pub fn give(&self, order: &Order) {
        if let Ok(line) = serde_json::to_string(order) {
            locked(&self.0).write_all((line + "\n").as_bytes()).ok();
        }
    }
}

impl Drop for Orders {
    fn drop(&mut self) {
        self.give(&Order::Cancel);
    }
}

impl Words {
    /// The next word. Safe to cancel.
    pub async fn next(&mut self) -> Result<Word> {
        let line = self.0.next_line().await.ok().flatten();
        line.and_then(|line| serde_json::from_str(&line).ok()).ok_or_else(out_of_turn)
    }
}

/// The error for a word that ends the conversation.
pub fn unexpected(word: Word) -> Error {
    let Word::Refused { why } = word else { return out_of_turn() };
    Error::usage(format!("Temporal cannot be used: {why}"))
        .with_hint("start a server with `temporal server start-dev`, or set TEMPORAL_ADDRESS to yours")
}

fn out_of_turn() -> Error {
    Error::new(ErrorKind::Io, format!("`{PROGRAM}` ended early, or said something that squads does not understand"))
        .with_hint("install it again, from the same version as squads")
}
