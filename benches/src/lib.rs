//! What the benchmarks share. `docs/benchmarks.md` has their method and their figures.

pub mod corpus;
pub mod job;
pub mod timing;
