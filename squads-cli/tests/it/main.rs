//! The command, tested as a real process.

mod daily;
mod doctor;
mod support;
mod sync;
mod workspace;
