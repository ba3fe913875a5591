//! Lists files, nearest first.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::files::{Called, Files};
use super::walk::Walk;

const MOST_FILES: usize = 300;

/// List the files under a folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct ListArgs {
    path: Option<String>,
    glob: Option<String>,
}

impl Files {
    pub fn list(&self, ListArgs { path, glob }: ListArgs) -> Called {
        let walk = Walk::of(self, path.as_deref(), glob.as_deref())?;
        let walked = walk.run(|| |_: &Path| Ok(true))?;
        let (mut lines, is_empty) = (walked.picked, walked.asked == 0);
        let left_out = walk.left_out(&lines.split_off(lines.len().min(MOST_FILES)));
        lines.extend(is_empty.then(|| "No file matches.".to_owned()));
        lines.extend(left_out.into_iter().chain(walked.passed_over.note(is_empty)));
        Ok(lines.join("\n"))
    }
}
