//! Finds the scripts that a check runs, through `make` targets, `package.json` scripts and other scripts.
//!
//! A file that a check only names, as in `ruff check app.py`, or whose output it looks at, as in
//! `python app.py | grep 42`, is the work itself and stays open.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::{NoExpand, Regex};
use serde_json::Value;

use super::make::{Makefile, included};
use crate::store::files;

const INTERPRETERS: &str = "sh bash zsh dash source . python node deno tsx ts-node ruby perl php pwsh";
/// Words that come before the program.
const PREFIXES: &str = "if then else elif do while ! { env exec time timeout nice npx uv poetry pipenv run cross-env";
/// Options that name a file for a runner to load.
const LOADING: [&str; 6] = ["--config", "--require", "--import", "--rcfile", "--config-file", "--makefile"];
const SCRIPT_ENDINGS: &str = "sh bash zsh py js mjs cjs ts rb pl php ps1 bat cmd";
/// How many scripts and shells may run one inside the other.
const DEEPEST: usize = 64;

/// One simple command: how it is opened, its text, and whether its output goes into a pipe.
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$\(|`)?((?:[^;&|()`\n$]|\$[^(\n])+)(\|\|?)?").expect("it is valid"));
/// How a script speaks of the folder that it is in.
static OWN_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\$\(dirname [^()]*\)|\$\{(here|dir|script_?dir)\}|\$(here|dir|script_?dir)\b")
        .expect("it is valid")
});
static TOOLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|[^a-z])(tests?|checks?|verify|validate|lint|ci|spec)([^a-z]|$)").expect("it is valid")
});

/// Paths from `folder`. Some may not exist.
pub fn run_by(folder: &Path, checks: &[String]) -> BTreeSet<String> {
    let mut finder = Finder { folder, scripts: BTreeSet::new(), followed: BTreeSet::new(), depth: 0 };
    checks.iter().for_each(|line| finder.read("", line, true));
    finder.scripts
}

struct Finder<'a> {
    folder: &'a Path,
    scripts: BTreeSet<String>,
    followed: BTreeSet<(String, String)>,
    depth: usize,
}

impl Finder<'_> {
    /// What a `direct` line runs is a check. A script also runs the program under test.
    fn read(&mut self, place: &str, shell: &str, direct: bool) {
        if self.depth == DEEPEST || !self.followed.insert((place.to_owned(), shell.to_owned())) {
            return;
        }
        self.depth += 1;
        let mut place = place.to_owned();
        let shell: String =
            shell.lines().filter(|line| !line.trim().starts_with('#')).flat_map(|it| [it, "\n"]).collect();
        for command in COMMAND.captures_iter(&shell.replace("\\\n", " ")) {
            let is_watched = command.get(1).is_some() || command.get(3).is_some_and(|pipe| pipe.len() == 1);
            let words = command[2].split_whitespace().map(|word| word.trim_matches(['"', '\'', '@']));
            let is_prefix = |word: &&str| {
                is_in(PREFIXES, word) || word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit())
            };
            let words: Vec<&str> = words.skip_while(is_prefix).flat_map(|word| word.splitn(2, '=')).collect();
            match words[..] {
                ["cd", folder, ..] => place = joined(&place, folder).unwrap_or(place),
                // A Makefile may call `make` on every line, and each call reads all of it.
                _ if !self.followed.insert((place.clone(), format!("{direct} {is_watched} {words:?}"))) => {}
                [program, ref arguments @ ..] => self.read_call(&place, program, arguments, direct && !is_watched),
                [] => {}
            }
        }
        self.depth -= 1;
    }

    fn read_call(&mut self, place: &str, program: &str, arguments: &[&str], direct: bool) {
        let after = |option: &str| arguments.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1]);
        let name = program.rsplit('/').next().unwrap_or(program);
        let short = [("pytest", "-c"), ("node", "-r")].into_iter().filter(|it| it.0 == name).map(|it| it.1);
        let loaded: Vec<&str> = LOADING.into_iter().chain(short).filter_map(after).collect();
        self.scripts.extend(loaded.iter().filter_map(|file| joined(place, file)));
        let elsewhere = || after("-C").or(after("--prefix")).and_then(|folder| joined(place, folder));
        let inside = elsewhere().unwrap_or_else(|| place.to_owned());
        if name == "make" {
            let named = after("-f").and_then(|file| joined(&inside, file));
            self.scripts.extend(named.clone());
            let usual = ["GNUmakefile", "makefile", "Makefile"].into_iter().filter_map(|file| joined(&inside, file));
            if let Some(makefile) = named.into_iter().chain(usual).find_map(|file| self.text(&file)) {
                self.read_makefile(&inside, makefile, arguments, direct);
            }
        } else if is_in("npm pnpm yarn bun", name) {
            let package = joined(&inside, "package.json").and_then(|file| self.text(&file)).unwrap_or_default();
            let package: Value = serde_json::from_str(&package).unwrap_or_default();
            let names = arguments.iter().flat_map(|name| ["pre", "", "post"].map(|when| format!("{when}{name}")));
            names
                .filter_map(|name| package["scripts"][name].as_str())
                .for_each(|line| self.read(&inside, line, direct));
        } else if name == "." || is_in(INTERPRETERS, name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')) {
            // As in `bash -o pipefail ci.sh`.
            let is_value = |word: &str| {
                let follows_option = arguments.windows(2).any(|pair| pair[0].starts_with('-') && pair[1] == word);
                let is_script = is_in(SCRIPT_ENDINGS, ending_of(word))
                    || joined(place, word).and_then(|path| self.text(&path)).is_some();
                loaded.contains(&word) || (follows_option && !is_script)
            };
            let file = arguments.iter().find(|word| !word.starts_with('-') && **word != "run" && !is_value(word));
            match (after("-m"), after("-c")) {
                (Some(module), _) => ["{}.py", "{}/__main__.py"]
                    .iter()
                    .for_each(|form| self.add(place, &form.replace("{}", &module.replace('.', "/")), direct)),
                (None, Some(_)) if name.ends_with("sh") => self.read(place, &arguments[1..].join(" "), direct),
                _ => file.into_iter().for_each(|file| self.add(place, file, direct || is_in("source .", name))),
            }
        } else if program.contains('/') {
            self.add(place, program, direct);
        }
    }

    fn read_makefile(&mut self, place: &str, text: String, arguments: &[&str], direct: bool) {
        let (mut whole, mut pending, mut seen) = (String::new(), vec![text], BTreeSet::new());
        while let Some(text) = pending.pop() {
            let new = included(&text).filter_map(|file| joined(place, file)).filter(|file| seen.insert(file.clone()));
            pending.extend(new.filter_map(|file| self.text(&file)));
            whole += &format!("{text}\n");
        }
        self.scripts.extend(seen);
        for rule in Makefile::parse(&whole).rules_for(arguments) {
            // With a file or folder named `test`, `make test` would succeed without running anything.
            let skippable = rule.skippable().filter(|target| TOOLING.is_match(target));
            self.scripts.extend(skippable.filter_map(|target| joined(place, target)));
            self.read(place, &rule.recipe, direct);
        }
    }

    fn add(&mut self, place: &str, word: &str, direct: bool) {
        let Some(path) = joined(place, word).filter(|path| direct || TOOLING.is_match(path)) else { return };
        let (text, ending) = (self.text(&path).unwrap_or_default(), ending_of(&path));
        // A program that the build makes is no script.
        if is_in(SCRIPT_ENDINGS, ending) || text.starts_with("#!") || (ending.is_empty() && !text.is_empty()) {
            let is_shell = ending.is_empty() || ending.ends_with("sh");
            let own_folder = format!("$TOP/{}", path.rsplit_once('/').unwrap_or_default().0);
            if self.scripts.insert(path) && is_shell {
                self.read(place, &OWN_FOLDER.replace_all(&text, NoExpand(&own_folder)), false);
            }
        }
    }

    fn text(&self, path: &str) -> Option<String> {
        files::read_text(&self.folder.join(path)).ok().flatten()
    }
}

fn ending_of(path: &str) -> &str {
    path.rsplit_once('.').unwrap_or_default().1
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `path` as seen from `place`, unless it leads out of the working folder. A variable is taken for the top.
fn joined(place: &str, path: &str) -> Option<String> {
    let (place, path) =
        path.split_once('/').filter(|_| path.starts_with('$')).map_or((place, path), |(_, rest)| ("", rest));
    let mut names = Vec::new();
    for name in place.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            name => names.push(name),
        }
    }
    (!path.starts_with('/')).then(|| names.join("/"))
}
