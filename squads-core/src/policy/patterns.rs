//! Patterns for paths, in the syntax of `.gitignore` with `{a,b}`. Letter case never matters, as on macOS and Windows.

use std::fmt;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MOST_ALTERNATIVES: usize = 1_000;

/// Patterns as lines of a `.gitignore`. They are compiled on first use, since most steps ask about no path.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PathPatterns {
    /// As they were written. An exception counts only within its own list.
    lists: Vec<Vec<String>>,
    #[serde(skip)]
    compiled: OnceLock<Vec<Gitignore>>,
}

impl PathPatterns {
    /// Patterns as git reads them: one with a slash before its end starts at the top folder.
    pub fn as_in_git(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::of(patterns, |pattern| pattern.strip_prefix("./").map_or(pattern.to_owned(), |rest| format!("/{rest}")))
    }

    /// Patterns that close paths, and so match at any depth unless they start with `/`.
    pub fn at_any_depth(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::of(patterns, |pattern| match pattern.trim_start_matches("./") {
            placed if placed.starts_with('/') || placed.starts_with("**/") => placed.to_owned(),
            loose => format!("**/{loose}"),
        })
    }

    fn of(patterns: impl IntoIterator<Item = impl AsRef<str>>, place: impl Fn(&str) -> String) -> Self {
        let mut lines = Vec::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim();
            let (sign, glob) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
            let globs = alternatives(glob).unwrap_or_default().into_iter().filter(|glob| !glob.is_empty());
            // `pages/[id].tsx` is a file's own name, and `vault\keys` a path as Windows spells it.
            let literal = pattern.contains(['[', '{', '!', '#', '\\']).then(|| place(&escaped(pattern)));
            lines.extend(literal.into_iter().chain(globs.map(|glob| format!("{sign}{}", place(&glob)))));
        }
        Self { lists: Vec::from_iter((!lines.is_empty()).then_some(lines)), compiled: OnceLock::new() }
    }

    /// Patterns that match whatever any of `all` does.
    pub fn any_of(all: impl IntoIterator<Item = Self>) -> Self {
        Self { lists: all.into_iter().flat_map(|patterns| patterns.lists).collect(), compiled: OnceLock::new() }
    }

    /// Refuses a pattern that would match nothing of what was meant.
    pub fn check(pattern: &str) -> Result<()> {
        let is_sound = |glob: &String| builder().add_line(None, glob.trim_end_matches('\\')).is_ok();
        if alternatives(pattern).is_some_and(|globs| globs.iter().all(is_sound)) {
            return Ok(());
        }
        Err(Error::usage(format!("`{pattern}` is not a pattern for paths"))
            .with_hint("close each brace and bracket, as in `*.{csv,json}`"))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// Whether `path`, with `/` between its parts, or a folder above it matches.
    pub fn matches(&self, path: &str) -> bool {
        if self.is_empty() || path.is_empty() {
            return false;
        }
        let path = fold(path);
        self.compiled().iter().any(|list| {
            // The last name may be either a file's or a folder's.
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([&*path]);
            folders.any(|folder| list.matched(folder, true).is_ignore()) || list.matched(&path, false).is_ignore()
        })
    }

    /// Whether the file `path` itself matches.
    pub fn matches_file(&self, path: &str) -> bool {
        self.compiled().iter().any(|list| list.matched(fold(path), false).is_ignore())
    }

    fn compiled(&self) -> &[Gitignore] {
        let compile = |lines: &Vec<String>| {
            let mut builder = builder();
            lines.iter().for_each(|line| drop(builder.add_line(None, &fold(line))));
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        };
        self.compiled.get_or_init(|| self.lists.iter().map(compile).collect())
    }

    /// The globs without their exceptions, each starting with `/` or `**/`.
    ///
    /// They are for programs that may mind letter case, so each comes as it was written and in small letters.
    pub fn globs(&self) -> impl Iterator<Item = String> {
        let closing = self.lists.iter().flatten().filter(|line| !line.starts_with('!'));
        closing.map(|line| line.trim_end_matches('/')).flat_map(|glob| {
            Some(glob.to_lowercase()).filter(|small| small != glob).into_iter().chain([glob.to_owned()])
        })
    }

    /// The same for a program that knows only `*` and `**`, and matches at any depth. They cover no less.
    pub fn widened(&self) -> impl Iterator<Item = String> {
        static ONE_CHARACTER: OnceLock<regex::Regex> = OnceLock::new();
        let one = ONE_CHARACTER
            .get_or_init(|| regex::Regex::new(r"\*?(?:(?:\\.|\?|\[[^]/]*\]|[{}])\*?)+").expect("it is valid"));
        self.globs().map(|glob| {
            let name = glob.trim_start_matches('/').trim_start_matches("**/").trim_end_matches("/**");
            one.replace_all(name, "*").into_owned()
        })
    }
}

impl PartialEq for PathPatterns {
    fn eq(&self, other: &Self) -> bool {
        self.lists == other.lists
    }
}

impl Eq for PathPatterns {}

impl fmt::Debug for PathPatterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lists.fmt(f)
    }
}

fn builder() -> GitignoreBuilder {
    GitignoreBuilder::new(".")
}

/// As the least strict disk reads a name: `ſ` is an `s` there, and unseen characters are not there at all.
pub fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let is_unseen =
        |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let composed = unicode_normalization::UnicodeNormalization::nfc(name).filter(|c| !is_unseen(*c));
    composed.collect::<String>().to_uppercase().to_lowercase()
}

/// With only `*` left as a wildcard.
fn escaped(pattern: &str) -> String {
    let spelled = |c: char| match c {
        '\\' => "/".to_owned(),
        '[' | ']' | '{' | '}' | '?' | '!' | '#' => format!("\\{c}"),
        _ => c.to_string(),
    };
    pattern.chars().map(spelled).collect()
}

/// `a.{b,c}` as `a.b` and `a.c`, since git and the vendors' commands know no braces. Nothing if one lacks its mate.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let (mut pending, mut plain) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        match pattern.split_once('}') {
            _ if pending.len() + plain.len() > MOST_ALTERNATIVES => return None,
            None if pattern.contains('{') => return None,
            None => plain.push(pattern),
            Some((start, after)) => {
                let (before, choices) = start.rsplit_once('{')?;
                pending.extend(choices.rsplit(',').map(|choice| [before, choice, after].concat()));
            }
        }
    }
    Some(plain)
}
