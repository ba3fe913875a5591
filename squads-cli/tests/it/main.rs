//! The command, tested as a real process.

mod budget;
mod daily;
mod doctor;
mod support;
mod sync;
mod workspace;
