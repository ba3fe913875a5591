//! Ranks text against a query, with no model. Memory, the wiki and `fit` all use it.
//!
//! `terms` turns words into numbers and `bm25` weighs them, which is all that whole pages need. A log
//! is finer: `blocks` divides it, a `segment` indexes a stretch of it, an `index` joins the segments,
//! and a `ranking` scores each block by its own words and by those around it, as far as the log has `cohesion`.
//! `best_first` puts them in order.

mod best_first;
mod blocks;
pub mod bm25;
mod cohesion;
mod index;
mod ranking;
mod recent;
mod segment;
pub mod terms;
pub mod varint;

pub use blocks::{LOWEST_HEADING, blocks, stretches};
pub use index::{Index, Indexed, IndexedText};
pub use ranking::{Place, Ranking};
pub use recent::Recent;
pub use segment::Segment;
pub use terms::Query;
