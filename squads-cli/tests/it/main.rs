//! The command, tested as a real process.

mod autopilot;
mod batches;
mod board;
mod budget;
mod changes;
mod commands;
mod daily;
mod docs;
mod doctor;
mod faults;
mod inbox;
mod limits;
mod loops;
mod released;
mod run;
mod same_prompt;
mod support;
mod sync;
mod teams;
mod tools;
mod wiki;
mod workers;
mod workspace;
