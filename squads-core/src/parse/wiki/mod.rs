//! The texts of the wiki: its pages, a model's changes to them, and the cases of an eval.

pub mod cases;
pub mod changes;
pub mod page;
