//! The command, tested as a real process.

mod budget;
mod daily;
mod doctor;
mod run;
mod support;
mod sync;
mod workspace;
