//! The library, tested through its public interface.

mod rows;
mod support;
