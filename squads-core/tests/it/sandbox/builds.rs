//! What builds and test suites commonly do works inside as it does outside, the second time too.

use super::git::repository;
use super::{PLANTED, assert_has, assert_went_well, lines, sandboxed};
use crate::tools::commit_all;

#[test]
fn a_clean_checkout_is_clean_inside_too() {
    let fixture = sandboxed("").file(".squads/config.yml", "programs: [make]\n").file(".gitignore", ".env\n");
    let fixture = fixture.file(".npmrc", "# Ours\nsave-prefix=~\n//registry.example/:_authToken=${NPM_TOKEN}\n");
    let fixture = fixture.file("Makefile", "all:\n\t@git diff --exit-code && ls -A .squads\n");
    commit_all(&fixture);
    assert_eq!(lines(&fixture, ["make"]), ["config.yml\n[exited with code 0]"]);
    fixture.sh(&format!("echo //a/:_authToken={PLANTED} >> .npmrc; git commit -qam In; git checkout -q HEAD~1 .npmrc; git commit -qm Out"));
    let [shown] =
        lines(&fixture, ["cat .npmrc; git cat-file -p HEAD~1:.np''mrc; git cat-file --batch --batch-all-objects"]);
    assert!(!shown.contains(PLANTED), "{shown}");
}

#[test]
fn a_suite_makes_its_keys_and_clones_again_until_someone_else_touches_them() {
    let recipe =
        "all:\n\t@rm -rf build/_deps && mkdir -p build && git init -q build/_deps/a && touch build/_deps/a/AGENTS.md
\t@echo made > build/test.pem && cat build/test.pem\n";
    let fixture = repository("programs: [make]").file("Makefile", recipe).file(".gitignore", ".env\nbuild/\n");
    for _run in 1..=2 {
        assert_eq!(lines(&fixture, ["make", "make"]), ["made\n[exited with code 0]"; 2]);
    }
    fixture.write("build/test.pem", PLANTED);
    let [read, built] = lines(&fixture, ["cat build/test.pem", "make"]);
    assert!(!read.contains(PLANTED), "{read}");
    assert_has(&built, r#"put `sandbox: {read: ["build/test.pem"]}`"#);
}

#[test]
fn a_grant_outlasts_the_usual_preamble_and_no_shell_word_is_named_for_one() {
    let fixture = sandboxed("programs: [touch]").file("notes.sh", "mkdir b");
    let [strict, looped, sourced, mixed] = lines(
        &fixture,
        [
            "set -euo pipefail; export CI=1 && touch a /var/tmp/a",
            "for n in b; do touch $n; done",
            "source notes.sh; touch b",
            "touch b; id",
        ],
    );
    assert_went_well(&strict);
    for result in [&looped, &sourced, &mixed] {
        assert_has(result, "give `touch` a line of its own");
    }
    assert!(![looped, sourced].concat().contains("programs:") && !fixture.path("b").exists());
}

#[test]
fn no_library_of_the_projects_is_loaded_before_the_sandbox_stands() {
    let fixture = sandboxed("").file("libcap.so.2", "no library").var("LD_LIBRARY_PATH", "/opt/lib:");
    assert_eq!(lines(&fixture, ["echo $LD_LIBRARY_PATH"]), ["/opt/lib:\n[exited with code 0]"]);
}

#[test]
fn keys_beside_installed_programs_are_masked() {
    let fixture = sandboxed("").file("../home/.gem/credentials", PLANTED).file("../home/scripts/.env", PLANTED);
    let path = format!("{}:/usr/bin:/bin", fixture.path("../home/scripts").display());
    let fixture = fixture.file("../home/scripts/tool", "open\n").var("PATH", &path);
    let [result] = lines(&fixture, ["cat ~/scripts/tool ~/scripts/.env ~/.gem/credentials"]);
    assert!(result.starts_with("open\n") && !result.contains(PLANTED), "{result}");
}

#[test]
fn a_persons_clone_in_a_builds_folder_stays_closed() {
    let fixture =
        repository("programs: [touch]").file(".gitignore", ".env\nvendor/\n").file("vendor/lib/old.pem", PLANTED);
    fixture.sh("cd vendor/lib; git init -q; git add .; git -c user.name=a -c user.email=a@a commit -qm A");
    let told =
        lines(&fixture, ["cd vendor/lib; git cat-file --batch --batch-all-objects", "touch vendor/lib/.git/hooks/a"]);
    assert!(!told[0].contains(PLANTED) && !fixture.path("vendor/lib/.git/hooks/a").exists(), "{told:?}");
}
