//! The command, tested as a real process.

mod support;
mod workspace;
