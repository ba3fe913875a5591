//! The command, tested as a real process.

mod doctor;
mod support;
mod workspace;
