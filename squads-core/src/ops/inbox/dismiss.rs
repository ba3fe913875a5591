//! Takes an item off the inbox.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{InboxItem, InboxView, USUAL_PERIOD};
use crate::error::{Error, Result};
use crate::ops::{Operation, Scope};
use crate::store::{Saved, Store};

#[derive(Default, Serialize, Deserialize)]
struct Dismissed(BTreeSet<String>);

impl Saved for Dismissed {
    const FILE: &'static str = "dismissed.json";
}

pub fn dismissed(store: &Store) -> Result<BTreeSet<String>> {
    Dismissed::read(store).map(|Dismissed(ids)| ids)
}

/// Takes an item that needs a person off the inbox, and changes nothing else. A new trouble of the same squad is listed again.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InboxDismiss {
    /// The item, as `inbox` names it.
    pub id: String,
}

impl Operation for InboxDismiss {
    const NAME: &'static str = "inbox_dismiss";
    type Output = InboxItem;

    fn apply(self, scope: &Scope<'_>) -> Result<InboxItem> {
        let (store, id) = (scope.store, self.id);
        let item = InboxView::whole(store, USUAL_PERIOD)?.needs_you.into_iter().find(|item| item.id == id);
        let item = item.ok_or_else(|| {
            Error::usage(format!("nothing needs you under the name `{id}`")).with_hint("`squads inbox` lists what does")
        })?;
        if item.approval.is_some() {
            return Err(Error::usage("a request cannot be dismissed, since its work would wait for ever")
                .with_hint(format!("refuse it with `squads deny {id}`")));
        }
        Dismissed::change(store, |Dismissed(ids)| ids.insert(id)).map(|_| item)
    }
}
