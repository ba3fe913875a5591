//! Results go to standard output and everything else to standard error. Text from files and
//! models never reaches a terminal with its control characters.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use comfy_table::{ContentArrangement, Table, presets};
use serde::Serialize;
use serde_json::json;
use squads_core::{Error, Result};

use crate::Exit;
use crate::unseen::is_unseen;

pub struct Console {
    pub json: bool,
}

impl Console {
    /// Prints a command's result: as JSON if that was asked for, else as `describe` words it.
    pub fn show<T: Serialize, D: Display>(&self, result: &T, describe: impl FnOnce(&T) -> D) -> Result<Exit> {
        let text = match self.json {
            true => escaped(serde_json::to_string_pretty(result).map_err(|error| Error::failed(error.to_string()))?),
            false => printable(&describe(result).to_string()).into_owned(),
        };
        let text = text.trim_end();
        if text.is_empty() { Ok(Exit::Done) } else { write_out(&format!("{text}\n")) }
    }

    /// [`Self::show`], in the envelope that existing scripts read from `status`, `pause` and `resume`.
    pub fn envelope<T: Serialize, D: Display>(
        &self,
        command: &str,
        result: Result<T>,
        describe: impl FnOnce(&T) -> D,
    ) -> Result<Exit> {
        match result {
            Ok(data) => self.show(&json!({ "ok": true, "command": command, "data": data }), |_| describe(&data)),
            Err(error) if self.json => {
                self.note(format_args!("error: {error}"));
                self.show(&json!({ "ok": false, "command": command, "error": error.to_string() }), |_| "")?;
                Ok(error.kind().into())
            }
            Err(error) => Err(error),
        }
    }

    /// Prints text that a program may want byte for byte.
    pub fn verbatim(&self, text: &str) -> Result<Exit> {
        if io::stdout().is_terminal() { write_out(&printable(text)) } else { write_out(text) }
    }

    /// Says something beside the result.
    pub fn note(&self, text: impl Display) {
        writeln!(io::stderr(), "{}", printable(&text.to_string())).ok();
    }

    /// Names the broken files that a command went on without.
    pub fn skipped(&self, problems: &[Error]) {
        problems.iter().for_each(|problem| self.note(format_args!("skipped {problem}")));
    }

    pub fn error(&self, error: &Error) {
        self.note(format_args!("error: {error}"));
        self.error_for_programs(error);
    }

    pub fn error_for_programs(&self, error: &Error) {
        if self.json {
            self.show(&json!({ "ok": false, "error": error }), |_| "").ok();
        }
    }
}

fn write_out(text: &str) -> Result<Exit> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("standard output", error)),
        _ => Ok(Exit::Done),
    }
}

/// `text` without the characters that would steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_unseen) {
        text.replace("\r\n", "\n").replace(is_unseen, "\u{fffd}").into()
    } else {
        text.into()
    }
}

/// The same for JSON, which may hold some of them as they are, and loses nothing by an escape.
fn escaped(json: String) -> String {
    let escape = |c: char| if is_unseen(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    if json.contains(is_unseen) { json.chars().map(escape).collect() } else { json }
}

/// Rows in columns under a header, wrapped to the terminal's width.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}
