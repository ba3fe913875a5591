//! Keeps `git diff`, `git log` and `git show` to the files that the agent may read.
//!
//! git itself leaves the rest out, by pathspecs, so no format of its output can carry it past a filter.

use std::collections::BTreeSet;

use super::arguments::{has_flag, without_pager};
use super::paths::TEMPLATES;
use super::{Policy, SECRET};

/// With no others, `git log` shows commits and no file.
const PLAIN_LOG_OPTIONS: &str = "--oneline --format --pretty --graph --decorate --no-decorate --date --abbrev-commit \
    --no-color --color --all --branches --tags --remotes --max-count --skip --since --after --until --before --author \
    --committer --grep --no-merges --merges --first-parent --reverse --follow -i --";
/// Each would bring back what the pathspecs leave out.
const WIDENING_OPTIONS: [&str; 6] =
    ["--full-diff", "--relative", "--no-relative", "--submodule", "--follow", "--no-index"];

/// What a call of git could show of files.
#[derive(PartialEq, Eq)]
pub(super) enum View {
    Nothing,
    /// Whatever its pathspecs allow.
    Confinable,
    /// Files that pathspecs do not hold back.
    Open,
}

pub(super) fn view(arguments: &[&str]) -> View {
    let Some((command, rest)) = without_pager(arguments).split_first() else { return View::Nothing };
    let before_paths = rest.split(|argument| *argument == "--").next().unwrap_or_default();
    let is_plain = |argument: &&str| {
        let name = argument.split('=').next().unwrap_or(argument);
        let is_count = name.trim_start_matches("-n").trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        !name.starts_with('-') || is_count || PLAIN_LOG_OPTIONS.split_whitespace().any(|option| option == name)
    };
    // `-L` shows only the file that it names, unless it is another option's value.
    let follows_lines =
        |pair: &[&str]| pair[1].starts_with("-L") && (!pair[0].starts_with('-') || pair[0].contains('='));
    let names_a_blob = || before_paths.iter().any(|argument| !argument.starts_with('-') && argument.contains(':'));
    match *command {
        "status" if has_flag(before_paths, "v", "--verbose") => View::Open,
        "log" if before_paths.iter().all(is_plain) => View::Nothing,
        "log" if without_pager(arguments)[..=before_paths.len()].windows(2).any(follows_lines) => View::Nothing,
        "diff" | "show" if names_a_blob() => View::Open,
        "diff" | "log" | "show" if WIDENING_OPTIONS.iter().any(|option| has_flag(before_paths, "", option)) => {
            View::Open
        }
        "diff" | "log" | "show" => View::Confinable,
        _ => View::Nothing,
    }
}

impl Policy {
    /// The arguments of git with all closed files left out, if it is a call that shows files.
    pub(crate) fn confined_git(
        &self,
        arguments: &[String],
        has_closed_blobs: bool,
        is_path: impl Fn(&str) -> bool,
    ) -> Option<Vec<String>> {
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let (command, rest) =
            without_pager(&arguments).split_first().filter(|_| view(&arguments) == View::Confinable)?;
        // Any pathspec makes git leave out merges and other commits that the caller, with none, would have seen.
        let has_paths = rest.iter().rev().skip(1).any(|it| *it == "--") || rest.iter().any(|it| is_path(it));
        let whole_history = ["--full-history", "--sparse"].into_iter().filter(|_| *command != "diff" && !has_paths);
        // `show` would print any file by the id of its content, where `log` takes only commits.
        let command = if *command == "show" && has_closed_blobs {
            &["log", "--no-walk=unsorted", "--cc"][..]
        } else {
            &[*command]
        };
        let start = command.iter().copied().chain(["--relative", "--submodule=short"]);
        let start = start.chain(whole_history).chain(rest.iter().copied());
        // An option that lacks its value takes the first pathspec, so that one excludes nothing of note.
        let excluded = [":(exclude).git".to_owned()].into_iter().chain(self.secret_pathspecs("exclude,"));
        Some(start.map(str::to_owned).chain(excluded).collect())
    }

    /// Pathspecs for all that may not be read, each with the `magic` words.
    pub(crate) fn secret_pathspecs(&self, magic: &str) -> Vec<String> {
        let in_and_under =
            |top: &str, glob: &str| ["", "/**"].map(|end| format!(":({magic}{top}icase,glob){glob}{end}"));
        let is_env = |name: &&&str| name.starts_with(".env") && name.ends_with('*');
        let built_in =
            SECRET.iter().filter(|name| !is_env(name)).flat_map(|name| in_and_under("top,", &format!("**/{name}")));
        let env = all_but(&TEMPLATES)
            .chain(["*/**".to_owned()])
            .map(|end| format!(":({magic}top,icase,glob)**/.env[._-]{end}"));
        let own = self.secret.globs().flat_map(|glob| match glob.strip_prefix('/') {
            Some(placed) if self.base.is_empty() => in_and_under("", placed),
            Some(placed) => in_and_under("top,", &format!("**/{placed}")),
            None => in_and_under("top,", &glob),
        });
        built_in.chain(env).chain(own).collect()
    }
}

/// Globs for every name but these, since a pathspec cannot take back what another excludes.
fn all_but(words: &[&'static str]) -> impl Iterator<Item = String> {
    let starts: BTreeSet<&str> = words.iter().flat_map(|word| (0..=word.len()).map(|end| &word[..end])).collect();
    starts.into_iter().flat_map(move |start| {
        let next: String = words.iter().filter_map(|word| word.strip_prefix(start)?.chars().next()).collect();
        let longer = if next.is_empty() { format!("{start}?*") } else { format!("{start}[!{next}]*") };
        (!words.contains(&start)).then(|| start.to_owned()).into_iter().chain([longer])
    })
}
