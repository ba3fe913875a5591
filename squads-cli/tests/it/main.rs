//! The command, tested as a real process.

mod budget;
mod daily;
mod doctor;
mod run;
mod same_prompt;
mod support;
mod sync;
mod teams;
mod workspace;
mod docs;
