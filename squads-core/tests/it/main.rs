//! The library, tested through its public interface.

mod agent_files;
mod compile;
mod cycles;
mod fit;
mod goals;
#[cfg(unix)]
mod loops;
mod mail;
mod memory;
mod policy;
mod process;
mod providers;
mod rows;
mod settings;
mod squad_files;
mod squad_run;
mod step;
mod support;
#[cfg(unix)]
mod tools;
mod wiki;
mod wiki_flows;
