//! What can be done to the wiki without a model.

mod add;
mod duplicates;
mod lint;
mod search;

pub use add::found_wiki;
pub use add::{AddedSource, AddedSources, WikiAdd};
pub use lint::{WikiFault, WikiFinding, WikiFindings, WikiLint};
pub use search::{WikiHit, WikiHits, WikiSearch};
