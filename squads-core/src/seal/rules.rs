//! Which files are sealed, by name. Letter case never matters, as on macOS and Windows.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::policy::{PathPatterns, fold};

static TESTS: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in(
        "test tests __tests__ spec testdata __snapshots__ *.snap *.bats {test,tests}.{py,js,mjs,cjs,ts,rs,sh} \
         test_*.{py,rb,sh,c,cpp} test-*.{js,mjs,cjs,ts,sh} *-test.{js,mjs,cjs,ts} *_{test,spec}.* *.{test,spec}.* \
         *{Test,Tests}.{java,kt,cs,php,swift}",
    )
});

/// Expected output and fixtures, wherever they lie. Code is not meant, since a module may have such a name.
static EXPECTED: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in(
        "golden goldens snapshots *-snapshots __image_snapshots__ fixtures __fixtures__ expected baselines cassettes \
         test{-,_}data *.{golden,expected,approved,snapshot,ambr,stdout,stderr} *.{golden,expected,approved,verified}.* \
         {expected,golden}{.,_,-}* *{_,-}{expected,golden}.*",
    )
});

/// What is test data if a test names it.
static DATA: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in("*.{txt,out,csv,tsv,json,jsonl,ndjson,xml,yaml,yml,dat,bin,parquet,png,jpg,svg,pdf,wav,diff,patch}")
});

/// What a test names because it is under test, and may need mending.
static PRODUCT: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in("*{config,settings,schema,manifest}* {requirements,version,openapi}* locale locales i18n templates")
});

/// What a build or a test runner loads without being told to.
static CONFIGURATION: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in(
        "Makefile GNUmakefile *.mk justfile .justfile Taskfile.{yml,yaml} CMakeLists.txt \
         Cargo.toml **/.cargo/config **/.cargo/config.toml rust-toolchain rust-toolchain.toml nextest.toml \
         {clippy,.clippy,rustfmt,.rustfmt}.toml \
         conftest.py {pytest,.pytest}.{ini,toml} pyproject.toml setup.cfg tox.{ini,toml} noxfile.py *.pth \
         {site,user}customize {site,user}customize.{py,pyc} **/*-info/entry_points.txt .coveragerc .python-version \
         /{,src/}{pytest,_pytest,unittest} /{,src/}{pytest,unittest}.{py,pyc} \
         **/{test,tests}/**/{pytest,unittest}.py \
         {mypy,.mypy}.ini {ruff,.ruff}.toml .flake8 .pylintrc \
         package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs pnpm-workspace.yaml bunfig.toml deno.{json,jsonc} \
         {jest,vitest,vite,babel,ava,playwright,cypress,eslint}.config.* {jest,vitest}.{setup,workspace}.* \
         setupTests.* karma.conf.* .mocharc* .babelrc* .swcrc .nycrc* .c8rc* .taprc .eslintrc* .eslintignore \
         tsconfig*.json __mocks__ \
         go.mod go.work pom.xml {build,settings}.{gradle,gradle.kts} Gemfile Rakefile .rspec phpunit.xml*",
    )
});

/// What builds and runners write, and no runner reads its configuration from.
static OUTPUT: LazyLock<PathPatterns> = LazyLock::new(|| {
    built_in(
        "build dist __pycache__ .{pytest,mypy,ruff}_cache .hypothesis .tox .nox .cache .vite .vite-temp .tmp .next \
         .gradle .turbo *.log *.snap.new .DS_Store *.swp",
    )
});

/// How a file is sealed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It may not change or go, but more may come.
    Test,
    /// It may not change, go or come.
    Configuration,
    /// The same, because a check runs it or the person said so.
    Named,
    /// Rust code, of which only the tests are sealed.
    Code,
    /// A folder of installed packages, which only the checks may change.
    Installed,
}

/// What one loop seals besides the usual.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Choices {
    /// More to seal.
    pub seal: Vec<String>,
    /// What to leave open.
    pub unseal: Vec<String>,
    /// The scripts that the checks run, and those that they would run if they existed.
    pub scripts: BTreeSet<String>,
    /// The data that tests and checks name.
    pub data: BTreeSet<String>,
    /// The Rust modules that are compiled only for tests, as paths without an ending.
    pub test_modules: BTreeSet<String>,
    /// The paths that have the name of a build's output, but are in git.
    pub sources: BTreeSet<String>,
}

/// Says which paths are sealed.
pub struct Rules<'a> {
    choices: &'a Choices,
    seal: PathPatterns,
    unseal: PathPatterns,
}

impl<'a> Rules<'a> {
    /// An error names a pattern that cannot be read.
    pub fn new(choices: &'a Choices) -> Result<Self> {
        choices.seal.iter().chain(&choices.unseal).try_for_each(|pattern| PathPatterns::check(pattern))?;
        // What closes is read widely, and what opens as narrowly as git reads it.
        Ok(Self {
            choices,
            seal: PathPatterns::at_any_depth(&choices.seal),
            unseal: PathPatterns::as_in_git(&choices.unseal),
        })
    }

    /// Whether nothing at or under `path` is sealed. `real` is where it is on disk.
    pub(crate) fn skips(&self, path: &str, real: &Path) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_built = is_output(name) || (name == "target" && is_beside(real, &["Cargo.toml", "pom.xml"]));
        let is_wanted = || {
            let is_inside = |glob: String| {
                glob.trim_start_matches("**").trim_start_matches('/').starts_with(&format!("{}/", fold(path)))
            };
            self.choices.sources.contains(path) || self.seal.matches(path) || self.seal.globs().any(is_inside)
        };
        matches!(name, ".git" | ".squads" | ".agents") || self.unseal.matches(path) || (is_built && !is_wanted())
    }

    pub(crate) fn kind(&self, path: &str, real: &Path) -> Option<Kind> {
        let is_test = || {
            let mut modules = Path::new(path.trim_end_matches(".rs")).ancestors().filter_map(Path::to_str);
            TESTS.matches(path) || modules.any(|module| self.choices.test_modules.contains(module))
        };
        let is_loaded = match path.rsplit('/').next().unwrap_or(path) {
            "build.rs" => is_beside(real, &["Cargo.toml"]),
            "setup.py" => !is_beside(real, &["__init__.py"]),
            "__init__.py" => is_test() && real.metadata().is_ok_and(|file| file.len() > 0),
            // As a link, which the scan does not follow.
            ".cargo" => true,
            name if name.ends_with(".py") && is_test() && hides_module(path, real) => true,
            _ => CONFIGURATION.matches(path),
        };
        match () {
            () if is_loaded => Some(Kind::Configuration),
            () if self.choices.scripts.contains(path) || self.seal.matches(path) => Some(Kind::Named),
            () if is_test() || self.choices.data.contains(path) => Some(Kind::Test),
            () if EXPECTED.matches(path) && !super::is_code(path) => Some(Kind::Test),
            () => path.ends_with(".rs").then_some(Kind::Code),
        }
    }
}

/// Whether a file or folder of this name is usually written by a build or a runner.
pub(crate) fn is_output(name: &str) -> bool {
    OUTPUT.matches(name)
}

/// Whether a test that names this file is likely to rest on it.
pub(crate) fn is_test_data(path: &str) -> bool {
    DATA.matches(path) && !PRODUCT.matches(path)
}

/// Python looks in a test's own folder first, so `tests/calc.py` would be imported in place of `calc.py`.
fn hides_module(path: &str, real: &Path) -> bool {
    let (Some(top), Some(name)) = (real.ancestors().nth(path.split('/').count()), real.file_name()) else {
        return false;
    };
    let modules = [top.join(name), top.join("src").join(name)];
    modules
        .iter()
        .any(|module| module != real && (module.is_file() || module.with_extension("").join("__init__.py").is_file()))
}

fn is_beside(real: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| real.with_file_name(name).is_file())
}

fn built_in(list: &str) -> PathPatterns {
    PathPatterns::as_in_git(list.split_whitespace())
}
