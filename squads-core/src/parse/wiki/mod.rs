//! The texts of the wiki: its pages, the words they are found by, a model's changes to them, and the cases of an eval.

pub mod cases;
pub mod changes;
pub mod page;
pub mod words;
