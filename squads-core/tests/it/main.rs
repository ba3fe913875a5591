//! The library, tested through its public interface.

mod agent_files;
mod goals;
mod memory;
mod rows;
mod settings;
mod squad_files;
mod support;
