//! Splits a line that has calls of git or `gh`, so that each can run outside the sandbox and be approved by itself.

use crate::parse::shell::{Line, Pipeline, When, WordKind};
use crate::policy::lines::{suits_outside, without_folder};

/// These only set up the shell, so they are said again before each later part.
const SETTING_UP: [&str; 6] = ["", "cd", "export", "set", "source", "."];
/// After one of these, the rest of the line needs the same shell.
const BINDING: &str = "exit return exec eval read unset alias trap pushd popd shopt umask declare local wait";

/// One pipeline of a line, as a line of its own.
pub struct Part {
    pub when: When,
    pub line: String,
}

/// Nothing if the line runs as a whole.
pub fn parts(text: &str) -> Option<Vec<Part>> {
    let line = Line::read(text).filter(|line| line.is_flat)?;
    let is_outside = |pipeline: &Pipeline| suits_outside(&without_folder(&pipeline.calls[0].texts()).1);
    let sets_up = |pipeline: &Pipeline| matches!(&pipeline.calls[..], [call] if SETTING_UP.contains(&call.name()));
    let binds = |pipeline: &Pipeline| {
        pipeline.calls.iter().any(|call| BINDING.split(' ').any(|name| name == call.name()))
            || sets_up(pipeline) && (pipeline.when == When::Failure || pipeline.calls[0].kind() == WordKind::Code)
    };
    if !line.pipelines.iter().any(is_outside) || line.pipelines.iter().any(binds) || text.contains("$?") {
        return None;
    }
    let (mut parts, mut setup, mut stops_at_failure) = (Vec::new(), Vec::<&Pipeline>::new(), false);
    for pipeline in &line.pipelines {
        if sets_up(pipeline) {
            stops_at_failure |= matches!(pipeline.calls[0].texts()[..], ["set", flags, ..] if flags.starts_with("-e"));
            setup.push(pipeline);
            continue;
        }
        // git and `gh` get no variables of the line's, and their arguments use none.
        let is_plain = is_outside(pipeline) && pipeline.calls.iter().all(|call| call.kind() == WordKind::Literal);
        let needed = setup.iter().filter(|it| !is_plain || it.calls[0].name() == "cd");
        let line =
            needed.map(|it| it.to_string().trim_end().to_owned() + " && ").chain([pipeline.to_string()]).collect();
        parts.push(Part {
            when: if stops_at_failure && pipeline.when == When::Always { When::Success } else { pipeline.when },
            line,
        });
    }
    Some(parts)
}
