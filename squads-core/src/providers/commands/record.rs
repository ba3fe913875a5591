//! Reads the file in which a command saves a session, for what its output leaves out.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::transcript::Transcript;
use crate::model::Usage;

#[derive(Default)]
pub struct SessionFile {
    /// What all calls in the session have used.
    pub usage: Usage,
    /// What the model said, with the id of each message.
    pub messages: Vec<(String, String)>,
}

impl SessionFile {
    /// Adds to `transcript` what the command did not report.
    pub fn complete(self, transcript: &mut Transcript<'_>) {
        // After any other ending, a request may have been under way that the file does not count.
        if transcript.usage().is_none() && transcript.was_refused() {
            transcript.count_session(self.usage);
        }
        // A command that retries a broken stream has printed the start of it too, but has not saved that.
        transcript.compare_with(self.messages.iter().map(|(_, message)| &**message));
        let printed = transcript.text.trim_end();
        let mut unsaved = printed;
        for (_, message) in self.messages.iter().rev() {
            let Some(before) = unsaved.strip_suffix(message.trim()) else { break };
            unsaved = before.trim_end();
        }
        if !unsaved.is_empty() && unsaved != printed {
            transcript.text = printed[unsaved.len()..].trim_start().to_owned();
        }
    }
}

/// What lies exactly `depth` levels under `folder` and has a name that ends with `ending`, in order.
pub fn find(folder: &Path, depth: usize, ending: &str) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths = (0..depth).fold(vec![folder.to_owned()], |paths, _| paths.into_iter().flat_map(inside).collect());
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    paths
}

/// The lines of JSON in `paths` that mention `word`. The others, which may be large, are not parsed.
pub fn entries(paths: Vec<PathBuf>, word: &str) -> impl Iterator<Item = Value> {
    let lines =
        paths.into_iter().flat_map(File::open).flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    lines.filter(move |line| line.contains(word)).filter_map(|line| serde_json::from_str(&line).ok())
}
