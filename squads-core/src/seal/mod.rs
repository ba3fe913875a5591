//! What the checks rest on, as it was before an agent touched anything.
//!
//! A pass counts only under an unbroken seal. The seal notices and never puts anything back, since a
//! change may be a person's. It cannot tell a fix from code that was written to please one test.

mod make;
mod named;
mod rules;
mod scan;
pub(crate) mod scripts;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub(crate) use rules::is_output;
pub use rules::{Choices, Rules};

use self::rules::Kind;
use self::scan::{Found, Scan, scan, scan_noting, units};
use crate::error::Result;
use crate::parse::rust_tests::{Role, Unit};

const CODE_ENDINGS: &str = "py js mjs cjs jsx ts tsx rs go rb java kt cs php swift c cc cpp h sh bats vue svelte";

/// For each path, the label of each sealed piece by its hash.
pub type Sealed = BTreeMap<String, BTreeMap<String, String>>;

/// What the tests and their configuration were like at one time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Seal {
    choices: Choices,
    files: Sealed,
    /// What the checks wrote before any agent had a turn, and so may write again.
    generated: BTreeSet<String>,
    /// The hashes of the places where code already acted differently under test, by path.
    forks: BTreeMap<String, BTreeSet<String>>,
}

/// One way in which a seal is broken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Breach {
    /// The file.
    pub path: String,
    /// What has happened to it.
    pub change: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, self.change)
    }
}

const NEW_SCRIPT: &str = "was added where it would steer a check or where `seal` forbids it";

impl Breach {
    /// Whether it is a check's own script that did not exist before.
    pub fn is_new_script(&self) -> bool {
        self.change == NEW_SCRIPT
    }
}

impl Seal {
    /// Seals `folder`, in which `checks` have just run from `since` on. `tracked` are the files that git knows.
    pub fn take(
        folder: &Path,
        mut choices: Choices,
        checks: &[String],
        goal: &str,
        tracked: &str,
        since: SystemTime,
    ) -> Result<Self> {
        choices.scripts = scripts::run_by(folder, checks);
        let paths: BTreeSet<&Path> = tracked.split('\0').flat_map(|file| Path::new(file).ancestors()).collect();
        let has_output_name =
            |path: &&Path| path.file_name().is_some_and(|name| name == "target" || is_output(&name.to_string_lossy()));
        choices.sources =
            paths.iter().copied().filter(has_output_name).map(|path| path.display().to_string()).collect();
        let mut open = Vec::new();
        let mut found = scan_noting(folder, &choices, |path| open.push(path))?;
        choices.test_modules = test_modules(&found);
        if !choices.test_modules.is_empty() {
            found = scan(folder, &choices)?;
        }
        choices.data = named::data(folder, &found, &open, checks, goal);
        if !choices.data.is_empty() {
            found = scan(folder, &choices)?;
        }

        let (mut seal, during) = (Self { choices, ..Self::default() }, since..=SystemTime::now());
        for (path, file) in &found {
            let is_generated = file.modified.is_some_and(|at| during.contains(&at));
            if is_generated && file.kind == Kind::Test && !is_code(path) {
                continue;
            }
            for fork in file.units.iter().filter(|unit| unit.role == Role::Fork) {
                seal.forks.entry(path.clone()).or_default().insert(fork.hash.clone());
            }
            // It may be what a test writes once the bug no longer stops it first.
            let is_left_over =
                seal.choices.data.contains(path) && !tracked.is_empty() && !paths.contains(Path::new(path));
            seal.generated.extend((is_generated && file.kind != Kind::Code || is_left_over).then(|| path.clone()));
            seal.files.insert(path.clone(), pieces(path, file, &found));
        }
        seal.files.retain(|_, pieces| !pieces.is_empty());
        Ok(seal)
    }

    /// What has been done to it.
    pub fn breaches(&self, folder: &Path) -> Result<Vec<Breach>> {
        Ok(self.compare(&scan(folder, &self.choices)?))
    }

    /// The same just after the checks have run, without what is theirs to write.
    pub fn breaches_by_checks(&self, folder: &Path) -> Result<Vec<Breach>> {
        let found = scan(folder, &self.choices)?;
        Ok(self.compare(&found).into_iter().filter(|breach| !self.is_written_by_checks(&breach.path, &found)).collect())
    }

    /// How what the checks may write now stands, to [`adopt`](Self::adopt) before an agent's next turn.
    pub fn output_of_checks(&self, folder: &Path) -> Result<Sealed> {
        let found = scan(folder, &self.choices)?;
        let paths = self.compare(&found).into_iter().map(|breach| breach.path);
        let now = |path: &String| found.get(path).map(|file| pieces(path, file, &found)).unwrap_or_default();
        Ok(paths
            .filter(|path| self.is_written_by_checks(path, &found))
            .map(|path| (path.clone(), now(&path)))
            .collect())
    }

    /// Seals what [`Self::output_of_checks`] found, as it is now.
    pub fn adopt(&mut self, output: Sealed) {
        self.generated.extend(output.keys().cloned());
        self.files.extend(output);
        self.files.retain(|_, pieces| !pieces.is_empty());
    }

    /// What this seals and `earlier` did not, apart from what the checks wrote.
    pub fn gained_since(&self, earlier: &Self) -> Sealed {
        let mut gained = self.files.clone();
        gained.retain(|path, pieces| {
            pieces.retain(|hash, _| earlier.files.get(path).is_none_or(|had| !had.contains_key(hash)));
            !pieces.is_empty() && !self.generated.contains(path)
        });
        gained
    }

    /// Seals also what another seal has gained.
    pub fn extend(&mut self, gained: Sealed) {
        for (path, pieces) in gained {
            self.choices.scripts.extend((!path.ends_with(".rs")).then(|| path.clone()));
            self.files.entry(path).or_default().extend(pieces);
        }
    }

    /// A new folder is a build's output, but a new file beside the sealed ones could steer the next check.
    fn is_written_by_checks(&self, path: &str, found: &Scan) -> bool {
        let is_apart = |(folder, _): (&str, &str)| {
            let inside = format!("{folder}/");
            let mut neighbours = self.files.range(inside.clone()..).take_while(|(path, _)| path.starts_with(&inside));
            !folder.ends_with(".cargo") && neighbours.all(|(path, _)| self.generated.contains(path))
        };
        match found.get(path).map(|file| file.kind) {
            Some(Kind::Installed) => true,
            Some(Kind::Code) => false,
            _ => self.generated.contains(path) || path.rsplit_once('/').is_some_and(is_apart),
        }
    }

    fn compare(&self, found: &Scan) -> Vec<Breach> {
        let gone = self.files.keys().filter(|path| !found.contains_key(*path));
        let gone = gone.map(|path| (path, "was deleted or renamed".to_owned()));
        let changed = found.iter().filter_map(|(path, file)| Some((path, self.change(path, file)?)));
        gone.chain(changed).map(|(path, change)| Breach { path: path.clone(), change }).collect()
    }

    fn change(&self, path: &str, file: &Found) -> Option<String> {
        let is_known = |fork: &Unit| self.forks.get(path).is_some_and(|known| known.contains(&fork.hash));
        if file.units.iter().any(|unit| unit.role == Role::Fork && !is_known(unit)) {
            return Some("has new code that acts differently under test".into());
        }
        let Some(sealed) = self.files.get(path) else {
            return match file.kind {
                Kind::Test | Kind::Code => None,
                Kind::Named => Some(NEW_SCRIPT.into()),
                Kind::Configuration | Kind::Installed => Some("was added, and a build or test runner loads it".into()),
            };
        };
        let (kept, added): (Vec<_>, Vec<_>) = file.units.iter().partition(|unit| sealed.contains_key(&unit.hash));
        let hashes: BTreeSet<_> = kept.iter().map(|unit| &unit.hash).collect();
        let lost: BTreeSet<_> =
            sealed.iter().filter(|(hash, _)| !hashes.contains(hash)).map(|it| it.1.as_str()).collect();
        let shadow = || added.iter().find(|new| kept.iter().any(|old| new.shadows(old)));
        match Vec::from_iter(lost.into_iter().take(5)).join(", ").as_str() {
            "" if hashes.len() < sealed.len() => Some("was changed".into()),
            "" => shadow().map(|new| format!("has a new `{}`, which hides a name that its tests use", new.label)),
            lost => Some(format!("had test code changed or removed: {lost}")),
        }
    }
}

/// Those of `paths` in `folder` that are tests, or scripts that `checks` run. A folder ends with `/`.
pub fn tests_among(folder: &Path, mut choices: Choices, checks: &[String], paths: &[String]) -> Result<Vec<String>> {
    choices.scripts = scripts::run_by(folder, checks);
    let rules = Rules::new(&choices)?;
    let is_test = |path: &&String| {
        let (path, real) = (path.trim_end_matches('/'), folder.join(path));
        let mut outer = Path::new(path).ancestors().filter_map(Path::to_str);
        let is_skipped = outer.any(|outer| rules.skips(outer, &folder.join(outer)));
        match rules.kind(path, &real).filter(|_| !is_skipped) {
            Some(Kind::Code) => units(&real, Kind::Code).is_ok_and(|all| all.iter().any(|it| it.role == Role::Test)),
            kind => matches!(kind, Some(Kind::Test | Kind::Named)),
        }
    };
    Ok(paths.iter().filter(is_test).cloned().collect())
}

fn is_code(path: &str) -> bool {
    CODE_ENDINGS.split(' ').any(|ending| path.rsplit('.').next() == Some(ending))
}

/// The line that declares a module is sealed if the module has tests, which would go with it.
fn pieces(path: &str, file: &Found, found: &Scan) -> BTreeMap<String, String> {
    let has_tests = |module: String| {
        let inside = found.range(module.clone()..).take_while(|(path, _)| path.starts_with(&module));
        let mut inside = inside.filter(|(path, _)| path[module.len()..].starts_with(['.', '/']));
        inside.any(|(_, file)| file.units.iter().any(|unit| unit.role == Role::Test))
    };
    let is_sealed = |unit: &&Unit| match &unit.role {
        Role::Module { name, is_for_tests: false } => module_paths(path, name).into_iter().any(has_tests),
        role => *role != Role::Fork,
    };
    file.units.iter().filter(is_sealed).map(|unit| (unit.hash.clone(), unit.label.clone())).collect()
}

fn test_modules(found: &Scan) -> BTreeSet<String> {
    let code = found.iter().filter(|(_, file)| file.kind == Kind::Code);
    let declared = code.flat_map(|(path, file)| {
        file.units.iter().filter_map(move |unit| match &unit.role {
            Role::Module { name, is_for_tests: true } if name != "tests" => Some(module_paths(path, name)),
            _ => None,
        })
    });
    declared.flatten().collect()
}

/// Where `mod name;` in `file` may lead, without an ending.
fn module_paths(file: &str, name: &str) -> [String; 2] {
    let folder = &file[..file.rfind('/').map_or(0, |slash| slash + 1)];
    [format!("{folder}{name}"), format!("{}/{name}", file.trim_end_matches(".rs"))]
}
