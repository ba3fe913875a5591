//! What is said when the arguments name no command to run: help, the version, or what is wrong with them.

use std::ffi::OsString;

use clap::error::ErrorKind;
use squads_core::Error;

use crate::console::Console;
use crate::{Exit, elsewhere};

pub fn explain(usage: &clap::Error, line: &[OsString]) -> Exit {
    if !usage.use_stderr() {
        usage.print().ok();
        return Exit::Done;
    }
    // The parser stops at the first mistake, which may come before this flag.
    let json = line.iter().take_while(|word| *word != "--").any(|word| word == "--json" || word == "-j");
    let console = Console { json };
    match elsewhere::instead(usage) {
        Some(error) => console.error(&error),
        None => {
            let text = usage.render().to_string();
            console.note(text.trim_end());
            console.error_for_programs(&as_error(usage.kind(), &text));
        }
    }
    Exit::BadInput
}

/// The parser's first paragraph says what is wrong, and the second has a tip or the command's form.
fn as_error(kind: ErrorKind, text: &str) -> Error {
    if kind == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return Error::usage("a command is missing").with_hint("`--help` lists them");
    }
    let mut paragraphs = text.split("\n\n").map(|lines| lines.split_whitespace().collect::<Vec<_>>().join(" "));
    let error = Error::usage(paragraphs.next().unwrap_or_default().trim_start_matches("error: "));
    error.with_hint(paragraphs.next().unwrap_or_default().trim_start_matches("tip: "))
}
