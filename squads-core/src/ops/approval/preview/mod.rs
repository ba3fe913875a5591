//! What a call of git would stage, commit or push, found out without making it.
//!
//! git works on a copy of the index and writes its objects to a temporary folder. No remote is asked, since the
//! address and the program at its other end are the agent's choice.

mod push;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::error::{AtPath, Error, Result};
use crate::model::{Agent, Squad};
use crate::policy::{Policy, has_flag};
use crate::process::{Command, Output, git, git_command};
use crate::store::{Store, files};

const SETTINGS: &str = "core.abbrev=no color.ui=false color.status=false color.diff=false diff.noprefix=false \
    diff.mnemonicPrefix=false diff.relative=false diff.ignoreSubmodules=none core.splitIndex=false core.hooksPath=/dev/null";
const LARGEST_CHANGE: usize = 256 << 20;
const LONGEST_SHOWN: usize = 256 << 10;
const FILE_START: &str = "diff --git ";
/// Each takes two more calls of git.
const MOST_REVEALED: usize = 200;

pub struct Preview {
    pub branch: Option<String>,
    pub diff: Option<String>,
    /// Changes whenever what would be done does.
    pub fingerprint: String,
}

/// Of files that are to be passed on, given from the root. Saving one again with other line ends is no change.
pub fn of_files<'a>(store: &Store, names: impl Iterator<Item = &'a str>) -> Result<Preview> {
    let read = |name| Ok(files::read_text(&store.root().join(name))?.unwrap_or_default().trim().to_owned());
    Ok(Preview { branch: None, diff: None, fingerprint: fingerprint(&names.map(read).collect::<Result<Vec<_>>>()?) })
}

pub async fn of_call(store: &Store, folder: &Path, call: &[String]) -> Result<Preview> {
    let Some(trial) = Trial::in_folder(store, folder).await? else {
        return Ok(Preview { branch: None, diff: None, fingerprint: fingerprint(&[]) });
    };
    let words: Vec<&str> =
        call.iter().map(String::as_str).filter(|word| !matches!(*word, "--no-pager" | "-P")).collect();
    let current = trial.ask(&["symbolic-ref", "--short", "HEAD"]).await?;
    let current = Some(current).filter(|name| !name.is_empty()).unwrap_or_else(|| "a detached HEAD".to_owned());
    let Found { branch, text, exact } = match words[..] {
        ["git", "add", ref arguments @ ..] => Found::on(current, trial.add(arguments).await?),
        ["git", "commit", ref arguments @ ..] if !has_flag(arguments, "", "--no-dry-run") => {
            trial.commit(current, arguments).await?
        }
        ["git", "push", ref arguments @ ..] => trial.push(current, arguments).await?,
        // A program that starts git could do any of these.
        _ => {
            let unpushed = trial.push(current.clone(), &["--mirror"]).await?;
            let staged = trial.staged().await?;
            let changes = [staged, trial.add(&["--all"]).await?].concat();
            Found { branch: current, text: changes.clone() + &unpushed.text, exact: changes + &unpushed.exact }
        }
    };
    let policy = Policy::of(&store.settings, &Squad::default(), &Agent::default());
    let diff = Some(shown(&trial.with_hidden_text(text).await?, &policy))
        .filter(|diff| !diff.is_empty())
        .map(|diff| store.secrets.redact(diff).into_owned());
    Ok(Preview { fingerprint: fingerprint(&[branch.clone(), exact]), branch: Some(branch), diff })
}

fn fingerprint(parts: &[String]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..32].to_owned()
}

struct Found {
    branch: String,
    /// For the person.
    text: String,
    /// All that the approval rests on.
    exact: String,
}

impl Found {
    /// A diff names each file's content by its hash, so it is exact for binary files too.
    fn on(branch: String, diff: String) -> Self {
        Self { branch, exact: diff.clone(), text: diff }
    }
}

/// A repository in which nothing that git does lasts.
struct Trial<'a> {
    git: Command,
    folder: &'a Path,
    _scratch: TempDir,
}

impl<'a> Trial<'a> {
    /// Nothing if `folder` is in no repository.
    async fn in_folder(store: &Store, folder: &'a Path) -> Result<Option<Self>> {
        let asked = ["rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects"];
        let paths = git(&store.env, folder, &asked).await.unwrap_or_default();
        let Some((index, objects)) = paths.split_once('\n') else { return Ok(None) };
        let scratch = files::private_temporary_folder("squads-preview-")?;
        let copy = scratch.path().join("index");
        if let Ok(written) = fs::metadata(index).and_then(|file| file.modified()) {
            // git tells by this time which files it cannot trust to be unchanged.
            let copied = fs::copy(index, &copy).and_then(|_| fs::File::options().write(true).open(&copy));
            copied.and_then(|file| file.set_modified(written)).at(index)?;
        }
        files::write_disposable(&scratch.path().join("objects/info/alternates"), format!("{objects}\n"))?;
        let git = git_command(&store.env, folder)
            .args(SETTINGS.split_whitespace().flat_map(|setting| ["-c", setting]))
            .var("GIT_INDEX_FILE", copy.to_string_lossy())
            .var("GIT_OBJECT_DIRECTORY", scratch.path().join("objects").to_string_lossy())
            .var("GIT_EDITOR", "true")
            .capture(LARGEST_CHANGE);
        Ok(Some(Self { git, folder, _scratch: scratch }))
    }

    async fn run(&self, arguments: &[&str]) -> Result<Output> {
        match self.git.clone().args(arguments).run().await? {
            output if output.truncated => {
                Err(Error::failed(format!("a change of over {} MB cannot be shown for approval", LARGEST_CHANGE >> 20)))
            }
            output => Ok(output),
        }
    }

    /// What git prints, which is nothing if there is nothing of the kind.
    async fn ask(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.run(arguments).await?.stdout.trim_end().to_owned())
    }

    async fn staged(&self) -> Result<String> {
        Ok(self.run(&["diff", "--cached", "--no-ext-diff", "--no-textconv", "--no-renames"]).await?.stdout)
    }

    async fn add(&self, arguments: &[&str]) -> Result<String> {
        let before = self.staged().await?;
        let complaint = self.run(&[&["add"], arguments].concat()).await?.stderr;
        let (before, after): (HashSet<&str>, _) = (sections(&before).collect(), self.staged().await?);
        let added: String = sections(&after).filter(|section| !before.contains(section)).collect();
        Ok(if added.is_empty() { complaint } else { added })
    }

    async fn commit(&self, branch: String, arguments: &[&str]) -> Result<Found> {
        let options = arguments.iter().take_while(|it| !matches!(**it, "--" | "--end-of-options")).count();
        // Ours come last, and so win. The first is twice there, since an option that lacks its value takes one.
        let ours = ["--long", "--long", "--no-null", "--no-verbose", "--verbose", "--untracked-files=no"];
        let output =
            self.run(&[&["commit", "--dry-run"], &arguments[..options], &ours, &arguments[options..]].concat()).await?;
        let diff: String = sections(&output.stdout).filter(|section| section.starts_with(FILE_START)).collect();
        let mut found =
            Found::on(branch, self.message(arguments) + if diff.is_empty() { &output.stderr } else { &diff });
        let replaced = if has_flag(arguments, "", "--amend") { "HEAD" } else { "MERGE_HEAD" };
        found.exact += &self.ask(&["rev-parse", "--quiet", "--verify", replaced]).await?;
        Ok(found)
    }

    /// The message of a commit that takes it from a file.
    fn message(&self, arguments: &[&str]) -> String {
        let named = |(at, argument): (usize, &&str)| match argument.split_once(if argument.starts_with("--") {
            '='
        } else {
            'F'
        }) {
            _ if !has_flag(&[argument], "F", "--file") => None,
            Some((_, name)) if !name.is_empty() => Some(name.to_owned()),
            _ => arguments.get(at + 1).map(|name| (*name).to_owned()),
        };
        let read = |name: String| match crate::policy::is_secret(name.as_ref()) {
            true => Some(format!("Its message is {name}, which may hold keys.\n\n")),
            false => {
                Some(format!("Its message, from {name}:\n{}\n\n", files::read_text(&self.folder.join(&name)).ok()??))
            }
        };
        arguments.iter().enumerate().filter_map(named).filter_map(read).collect()
    }

    /// `diff` with the lines of each text file that an attribute had git call binary.
    async fn with_hidden_text(&self, diff: String) -> Result<String> {
        let (mut whole, mut left) = (String::new(), MOST_REVEALED);
        for section in sections(&diff) {
            let blobs =
                section.lines().find_map(|line| line.strip_prefix("index ")?.split(' ').next()?.split_once(".."));
            let (Some((old, new)), Some(at), 1..) = (blobs, section.rfind("\nBinary files "), left) else {
                whole += section;
                continue;
            };
            left -= 1;
            let empty = self.ask(&["hash-object", "-w", "--stdin"]).await?;
            let [old, new] = [old, new].map(|blob| if blob.bytes().all(|digit| digit == b'0') { &empty } else { blob });
            let plain = self.run(&["diff", "--no-ext-diff", "--no-textconv", old, new]).await?.stdout;
            whole += &plain.find("\n@@").map_or(section.to_owned(), |lines| [&section[..at], &plain[lines..]].concat());
        }
        Ok(whole)
    }
}

/// The parts of git's output: one for each file of a diff, and one for each commit's heading.
fn sections(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices('\n').map(|(at, _)| at + 1);
    let starts = starts.filter(|at| text[*at..].starts_with(FILE_START) || text[*at..].starts_with("commit"));
    let mut from = 0;
    starts.chain([text.len()]).map(move |to| &text[std::mem::replace(&mut from, to)..to])
}

/// `text` without the content of files that may hold keys. If it is too long, later files keep only their names.
fn shown(text: &str, policy: &Policy) -> String {
    let mut shown = String::new();
    for section in sections(text) {
        let heading = section.lines().next().unwrap_or_default();
        let file =
            heading.strip_prefix(FILE_START).and_then(|names| names.rsplit_once(" b/").or(names.rsplit_once(" \"b/")));
        match file.map(|(_, name)| name.trim_end_matches('"')) {
            Some(name) if policy.hides(name.as_ref()) => {
                shown += &format!("{heading}\n(This file may hold keys, so it is not shown.)\n")
            }
            Some(_) if shown.len() + section.len() > LONGEST_SHOWN => {
                shown += &format!("{heading}\n({} lines, too many to show.)\n", section.lines().count())
            }
            _ => shown += section,
        }
    }
    shown.trim_end().to_owned()
}
