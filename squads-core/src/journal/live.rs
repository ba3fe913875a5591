//! What other processes may show of a run that is going on: its caps, and the end of what each agent is writing.
//! It is no part of the record.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::{History, Journal, locked};
use crate::model::Money;
use crate::store::files;

const FILE: &str = "live.json";
const KEPT_BYTES: usize = 1_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Live {
    /// The latest text of each step that is under way, by key.
    pub by_step: BTreeMap<String, String>,
    /// For the run and for the day. A resume may have changed them, and the settings may say otherwise by now.
    pub caps: Option<(Money, Money)>,
    #[serde(skip)]
    is_unsaved: bool,
}

impl Journal {
    pub fn set_live_caps(&self, run: Money, daily: Money) {
        let mut live = locked(&self.live);
        (live.caps, live.is_unsaved) = (Some((run, daily)), true);
    }

    pub fn add_live(&self, step: &str, more: &str) {
        let mut live = locked(&self.live);
        live.is_unsaved = true;
        let text = live.by_step.entry(step.to_owned()).or_default();
        text.push_str(more);
        text.drain(..text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES)));
    }

    /// Lets other processes see what is new. If that fails they see a little less, and the run goes on.
    pub fn show_live(&self) {
        let mut live = locked(&self.live);
        if std::mem::take(&mut live.is_unsaved) {
            let draft = self.folder.join(FILE).with_extension("new");
            let json = serde_json::to_vec(&*live).unwrap_or_default();
            if files::write_disposable(&draft, json).is_ok() {
                fs::rename(draft, self.folder.join(FILE)).ok();
            }
        }
    }

    pub fn hide_live(&self) {
        fs::remove_file(self.folder.join(FILE)).ok();
    }
}

impl History {
    pub fn live(&self) -> Live {
        let json = files::read(&self.folder.join(FILE)).ok().flatten();
        json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }
}
