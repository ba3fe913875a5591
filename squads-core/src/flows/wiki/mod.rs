//! What a model does for the wiki: keeps it up, explains from it, and shows whether it helps.

mod apply;
mod eval;
mod explain;
mod html;
mod interval;
mod librarian;
mod material;
mod report;
mod update;

pub use eval::WikiEval;
pub use explain::WikiExplain;
pub use report::{EvalCase, EvalReport, EvalTurn};
pub use update::WikiUpdate;
