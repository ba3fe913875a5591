//! What a model does for the wiki: keeps it up, explains from it, and shows whether it helps.

mod apply;
mod eval;
mod explain;
pub(crate) mod html;
mod interval;
mod librarian;
mod material;
mod report;
mod routine;
mod update;

pub use eval::WikiEval;
pub use explain::WikiExplain;
pub use report::{EvalCase, EvalReport, EvalTurn};
pub(super) use routine::run_routine;
pub use update::WikiUpdate;

/// What a routine gives a flow that it plays inside a cycle's run. A flow that is a run of its own has the default.
#[derive(Default)]
struct Place<'a> {
    /// Of all its keys.
    prefix: String,
    model: Option<&'a str>,
}
