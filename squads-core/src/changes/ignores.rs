//! Which paths git ignores: by `.gitignore`, which also counts where there is no repository, by `info/exclude` and by the
//! person's global file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::model::Env;
use crate::process::{git, git_command, git_with};
use crate::runtime::wait_for;
use crate::seal::is_output;
use crate::store::{FileDeps, GitCheckout, Stamp, files};

const GITIGNORE: &str = ".gitignore";
/// Files that mark a folder of installed packages or of a build, whatever its name.
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const BUILT_FOLDERS: [&str; 4] = ["target", "coverage", "htmlcov", ".coverage"];
const BUILT_ENDINGS: [&str; 9] = ["o", "a", "so", "dylib", "class", "pyc", "egg-info", "tsbuildinfo", "eslintcache"];

/// Whether a package manager or a build has filled `folder`.
pub fn is_filled_by_tools(folder: &Path) -> bool {
    folder.ends_with("node_modules") || MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// Whether `inner`, an ignored path in `top`, is or lies in what a build or a test run would make again.
pub fn is_built(top: &Path, inner: &Path) -> bool {
    inner.ancestors().filter_map(|path| Some((path, path.file_name()?.to_str()?))).any(|(path, name)| {
        let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| BUILT_ENDINGS.contains(&ending));
        is_output(name) || BUILT_FOLDERS.contains(&name) || has_ending || is_filled_by_tools(&top.join(path))
    })
}

/// Reads the rules of the folders on one walk.
pub struct RuleReader<'a> {
    env: &'a Env,
    global: OnceLock<Option<PathBuf>>,
}

/// The rules that hold in one folder: those of the nearest file, then those around it.
#[derive(Clone, Default)]
pub struct Rules(Option<Arc<(Gitignore, Rules)>>);

impl<'a> RuleReader<'a> {
    pub fn new(env: &'a Env) -> Self {
        Self { env, global: OnceLock::new() }
    }

    /// One that leaves out the person's global file, and so starts no git.
    pub fn of_project(env: &'a Env) -> Self {
        Self { env, global: OnceLock::from(None) }
    }

    /// Those that `folder` gets from the folders around it, up to the top of its checkout or else to `base`.
    pub fn around(&self, folder: &Path, base: &Path) -> Rules {
        let top = GitCheckout::around(folder).map_or(base.to_owned(), |it| it.top);
        let outer = Vec::from_iter(folder.ancestors().skip(1).take_while(|outer| outer.starts_with(&top)));
        outer.iter().rfold(Rules::default(), |rules, outer| self.inside(outer, rules, |_| true))
    }

    /// Those in `folder`, which gets `outer` unless it is a checkout of its own. `may_hold` rules out names in it.
    pub fn inside(&self, folder: &Path, outer: Rules, may_hold: impl Fn(&str) -> bool) -> Rules {
        let is_top = may_hold(".git") && folder.join(".git").exists();
        let rules = match is_top.then(|| GitCheckout::around(folder)).flatten() {
            Some(checkout) => {
                let exclude = checkout.common.join("info/exclude");
                let global = self.global.get_or_init(|| self.global_file(folder));
                global.iter().chain([&exclude]).fold(Rules::default(), |rules, file| rules.with(folder, file))
            }
            None => outer,
        };
        if may_hold(GITIGNORE) { rules.with(folder, &folder.join(GITIGNORE)) } else { rules }
    }

    /// git is asked, since its settings can include other files on conditions.
    fn global_file(&self, top: &Path) -> Option<PathBuf> {
        let named = wait_for(git(self.env, top, &["config", "--path", "--get", "core.excludesFile"]));
        let config = self.env.get("XDG_CONFIG_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual = || Some(config.or_else(|| Some(self.env.home()?.join(".config")))?.join("git/ignore"));
        named.ok().map(|file| top.join(file)).or_else(usual)
    }
}

impl Rules {
    /// These, and before them those of `file`, which start at `folder`.
    fn with(self, folder: &Path, file: &Path) -> Self {
        let Ok(Some(bytes)) = files::read(file) else { return self };
        let (mut builder, text) = (GitignoreBuilder::new(folder), String::from_utf8_lossy(&bytes));
        text.trim_start_matches('\u{feff}').lines().for_each(|line| drop(builder.add_line(None, line)));
        Self(Some(Arc::new((builder.build().unwrap_or_else(|_| Gitignore::empty()), self))))
    }

    pub fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let files = std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref());
        files.map(|(file, _)| file.matched(path, is_folder)).find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
    }
}

/// The files that git tracks, which no rule ignores. git is asked only about a path that a rule excludes, and then
/// not again until its index changes. Listing that reads no file of the checkout, so it starts no filter.
#[derive(Default)]
pub struct Tracked {
    index: Option<Stamp>,
    /// Sorted, from the folder.
    files: OnceLock<Vec<String>>,
}

impl Tracked {
    pub fn refresh(&mut self, folder: &Path) {
        let file = GitCheckout::around(folder).map(|it| it.git_folder.join("index"));
        let index = file.and_then(|file| FileDeps::default().stat(&file).ok()?);
        if index != self.index {
            *self = Self { index, files: OnceLock::new() };
        }
    }

    /// Whether git tracks `inner`, a path from `folder`, or anything under it.
    pub fn reach(&self, env: &Env, folder: &Path, inner: &Path) -> bool {
        let list = || {
            let list = git_with(git_command(env, folder).var("GIT_NO_LAZY_FETCH", "1"), &["ls-files", "-z"]);
            let listed = self.index.and_then(|_| wait_for(list).ok()).unwrap_or_default();
            listed.split_terminator('\0').map(str::to_owned).collect()
        };
        let (files, name) = (self.files.get_or_init(list), inner.to_string_lossy().replace('\\', "/"));
        let first_from = |start: &str| files.get(files.partition_point(|file| **file < *start));
        let inside = format!("{name}/");
        first_from(&name) == Some(&name) || first_from(&inside).is_some_and(|file| file.starts_with(&inside))
    }
}
