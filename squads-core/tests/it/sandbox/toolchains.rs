//! Toolchains as people have them installed work with no settings.

use std::os::unix::fs::symlink;

use squads_core::model::Env;
use squads_core::process::which;

use super::{PLANTED, assert_has, assert_went_well, lines, sandboxed};
use crate::support::Fixture;

/// With the machine's own toolchains, which may lie in its real home folder.
pub fn with_toolchains(front_matter: &str) -> Fixture {
    let own = Env::of_process();
    let at_home = |name: &str| format!("{}/{name}", own.get("HOME").unwrap());
    let folders =
        ["cargo", "python3", "npm", "node"].map(|name| which(&own, name).expect(name).parent().unwrap().to_owned());
    let path = std::env::join_paths(folders.into_iter().chain(["/usr/bin".into(), "/bin".into()])).unwrap();
    let places = [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")];
    let fixture = sandboxed(front_matter).var("PATH", path.to_str().unwrap());
    places
        .into_iter()
        .fold(fixture, |fixture, (name, usual)| fixture.var(name, own.get(name).unwrap_or(&at_home(usual))))
}

#[test]
fn cargo_a_python_environment_npm_and_make_work() {
    let fixture = with_toolchains("programs: [cargo test, python3 -m venv, .venv/bin/python, npm test, make]")
        .file("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n[workspace]")
        .file("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }")
        .file("web/package.json", r#"{"scripts": {"test": "node -p 6*7"}}"#)
        .file("a.c", "int main(void) { return 0; }")
        .file("Makefile", "check: a\n\t./a\n");
    let certificates = ".venv/bin/python -c 'from pip._vendor import certifi; print(certifi.contents()[:900])'";
    let told = lines(
        &fixture,
        ["cargo test --lib 2>&1 | tail -3", "python3 -m venv .venv", certificates, "cd web && npm test", "make"],
    );
    told.iter().for_each(|result| assert_went_well(result));
    [(0, "1 passed"), (2, "BEGIN CERTIFICATE"), (3, "42")].iter().for_each(|(at, text)| assert_has(&told[*at], text));
}

#[test]
fn a_program_at_home_comes_with_its_installation_and_nothing_else() {
    let fixture = sandboxed("").program("tool", "cat $(dirname $(readlink -f $0))/../lib/word");
    fixture.sh("cd ../home; mkdir -p sdk/bin sdk/lib .local/bin .local/share; mv ../bin/tool sdk/bin; echo word > sdk/lib/word");
    symlink("../../sdk/bin/tool", fixture.path("../home/.local/bin/tool")).unwrap();
    let path = format!("{}:/usr/bin:/bin", fixture.path("../home/.local/bin").display());
    let fixture =
        fixture.file("../home/.local/share/keyring", PLANTED).file("../home/.local/lib/a", "").var("PATH", &path);
    let [result] = lines(&fixture, ["tool; grep -rs planted ~"]);
    assert_eq!(result, "word\n[exited with code 1]");
}

#[test]
fn packages_are_cached_for_the_workspace_and_no_setting_outlasts_its_program() {
    let fixture = sandboxed("programs: [sh]").file("../home/.npm/mine", "The person's.");
    let [_, second] =
        lines(&fixture, ["sh -c 'echo kept > ~/.npm/a; echo lost > ~/.npmrc'", "sh -c 'cat ~/.npm/* ~/.npmrc 2>&-'"]);
    assert_eq!((&*second, fixture.sh("ls ../home/.npm")), ("kept\n[exited with code 1]", "mine\n".into()));
}
