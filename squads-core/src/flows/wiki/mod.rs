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

pub use self::eval::WikiEval;
pub use self::explain::{ExplainDetails, WikiExplain};
pub(super) use self::material::KEY_MARK;
pub use self::report::{EvalCase, EvalReport, EvalTurn};
pub(super) use self::routine::WikiRoutine;
pub use self::update::{UpdateDetails, WikiUpdate};
