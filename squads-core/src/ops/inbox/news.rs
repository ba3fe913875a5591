//! The inbox for a team's chat, which is told each thing once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{InboxView, USUAL_PERIOD, text};
use crate::error::Result;
use crate::store::{Saved, Store};

/// The ids of the items that the inbox had at the latest post.
#[derive(Default, Serialize, Deserialize)]
struct Posted(BTreeSet<String>);

impl Saved for Posted {
    const FILE: &'static str = "posted.json";
}

pub struct News {
    /// All that needs a person, and what has been produced or done outside since the latest post.
    pub text: String,
    ids: BTreeSet<String>,
}

impl News {
    /// Nothing unless the inbox has an item that no post has had. Lists are shortened until the text has `longest` bytes at most.
    pub fn of(store: &Store, longest: usize) -> Result<Option<Self>> {
        let (mut view, Posted(posted)) = (InboxView::whole(store, USUAL_PERIOD)?, Posted::read(store)?);
        let items = [&view.needs_you, &view.produced, &view.outside].into_iter().flatten();
        let ids = BTreeSet::from_iter(items.map(|item| item.id.clone()));
        if ids.is_subset(&posted) {
            // So that a trouble that has gone is news if it comes back.
            return Self { text: String::new(), ids }.mark_posted(store).map(|()| None);
        }
        view.produced.retain(|item| !posted.contains(&item.id));
        view.outside.retain(|item| !posted.contains(&item.id));
        // What is new is the last to be left out.
        view.needs_you.sort_by_key(|item| posted.contains(&item.id));
        Ok(Some(Self { text: text::within(&view, longest), ids }))
    }

    pub fn mark_posted(self, store: &Store) -> Result<()> {
        Posted::change(store, |posted| *posted = Posted(self.ids))
    }
}
