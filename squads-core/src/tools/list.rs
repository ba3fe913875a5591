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
        let (mut walk, every_file) = (Walk::of(self, path.as_deref(), glob.as_deref())?, || |_: &Path| Ok(true));
        let mut walked = walk.run(every_file)?;
        // Whoever names a folder in which git ignores every file wants those files.
        if !walked.has_files && walk.top.inner.components().count() > 1 {
            walk.heeds_git = false;
            walked = walk.run(every_file)?;
        }
        let (mut lines, is_empty) = (walked.picked, walked.asked == 0);
        let left_out = walk.left_out(&lines.split_off(lines.len().min(MOST_FILES)));
        lines.extend(is_empty.then(|| "No file matches.".to_owned()));
        lines.extend(left_out.into_iter().chain(walked.passed_over.note(is_empty)));
        Ok(lines.join("\n"))
    }
}
