//! Lets the fuzzer reach the drivers without starting a command.

use super::{Driver, Transcript, claude, codex, gemini, opencode};
use crate::process::{Exit, Output};
use crate::provider::{Reply, Session};

/// The reply of each driver that finds one, if a command printed `text` on both streams and exited with `code`.
pub fn replies(text: &str, code: i32) -> Vec<Reply> {
    let output = Output { exit: Exit::Code(code), stdout: text.to_owned(), stderr: text.to_owned(), truncated: false };
    let (session, events) = (Session::default(), text.lines().filter_map(|line| serde_json::from_str(line).ok()));
    let events: Vec<_> = events.collect();
    let reply = |driver: &dyn Driver| {
        let mut transcript = Transcript::new("fuzz", "", &session, &|_| {});
        events.iter().for_each(|event| driver.read(event, &mut transcript));
        text.lines().for_each(|line| driver.read_log(line, &mut transcript));
        driver.finish(&output, &mut transcript);
        transcript.into_result(&output).ok()
    };
    let drivers: [&dyn Driver; 4] = [&claude::Claude, &codex::Codex, &gemini::Gemini, &opencode::Opencode];
    drivers.into_iter().filter_map(reply).collect()
}
