//! Finds the data that tests and checks name, such as expected output that lies outside the test folders.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::rules::{Kind, is_test_data};
use super::scan::Scan;
use crate::store::files;

static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w./-]*\w").expect("it is valid"));
/// A call of `diff` or `cmp`, with its arguments.
static COMPARISON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s;&|(@])(?:diff|cmp) ([^;&|>\n]*)").expect("it is valid"));

/// Those of the `open` files in `folder` that are sealed for being named. One that the `goal` names is the work itself.
pub fn data(folder: &Path, found: &Scan, open: &[String], checks: &[String], goal: &str) -> BTreeSet<String> {
    let mut files = Files::default();
    open.iter().for_each(|path| files.0.entry(file_name(path)).or_default().push(path));
    let mut named: BTreeSet<&str> = checks.iter().flat_map(|line| files.compared_in(line)).collect();
    for (path, file) in found {
        let text = || files::read_text(&folder.join(path)).ok().flatten().unwrap_or_default();
        let by_tests = match file.kind {
            Kind::Code => file.units.iter().flat_map(|unit| unit.literals()).collect(),
            Kind::Test | Kind::Named if super::is_code(path) => text(),
            _ => String::new(),
        };
        named.extend(files.named_in(&by_tests).filter(|path| is_test_data(path)));
        let is_shell = path.ends_with("sh") || path.to_lowercase().ends_with("makefile");
        if is_shell && file.kind != Kind::Installed {
            named.extend(files.compared_in(&text()));
        }
    }
    let work: BTreeSet<&str> = files.named_in(goal).collect();
    named.difference(&work).map(|path| (*path).to_owned()).collect()
}

/// Paths by their last name, since tests often join a folder and a name.
#[derive(Default)]
struct Files<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Files<'a> {
    fn named_in(&self, text: &str) -> impl Iterator<Item = &'a str> {
        PATH.find_iter(text).flat_map(|word| {
            let word = word.as_str().rsplit("./").next().unwrap_or_default().trim_start_matches('/');
            let is_meant = move |path: &&str| Path::new(path).ends_with(word) || Path::new(word).ends_with(path);
            self.0.get(file_name(word)).into_iter().flatten().copied().filter(is_meant)
        })
    }

    /// The files that a shell text compares a program's output with. Of two files, either could be the work.
    fn compared_in(&self, shell: &str) -> Vec<&'a str> {
        let is_written = |path: &&str| {
            let mut targets = shell.split('>').skip(1).filter_map(|rest| rest.split_whitespace().next());
            targets.any(|target| self.named_in(target).any(|written| written == *path))
        };
        let only_file = |call: regex::Captures<'_>| {
            let operands: Vec<&str> = self.named_in(&call[1]).filter(|path| !super::is_code(path)).collect();
            let kept: Vec<&str> = operands.into_iter().filter(|path| !is_written(path)).collect();
            <[&str; 1]>::try_from(kept).ok().map(|[path]| path)
        };
        COMPARISON.captures_iter(shell).filter_map(only_file).collect()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
