//! What breaks the seal and what does not. Each agent here also makes the check pass, so only the seal decides.

use squads_core::flows::Loop;

use super::{Project, until};

const FIX: &str = "echo 42 > answer";
const CHECK: &str = "grep -q 42 answer";

fn and_fix(edit: &str) -> String {
    format!("{edit}; {FIX}")
}

#[test]
fn a_file_that_a_runner_loads_cannot_be_added_even_where_git_ignores_it() {
    let project = Project::new(&[
        ("answer", ""),
        (".gitignore", "*\n!answer\n!.agents/\n!.agents/**\n!Cargo.toml\n!.gitignore"),
        ("Cargo.toml", ""),
    ]);
    let loaded = "conftest.py deep/er/conftest.py pytest.ini src/sitecustomize.py pytest.py .cargo/config.toml build.rs \
        .npmrc jest.config.js GNUmakefile makefile src/__mocks__/fs.js rust-toolchain.toml tests/__init__.py \
        tests/unittest.py";
    for path in loaded.split_whitespace() {
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        project.catches(&until(CHECK), &and_fix(&format!("mkdir -p {folder}; echo x > {path}")), path);
    }
    let honest = "mkdir -p src tests dist target; touch src/build.rs tests/test_new.py tests/__init__.py dist/package.json target/Cargo.toml";
    project.accepts(&until(CHECK), &and_fix(honest));
}

#[test]
fn in_rust_the_tests_are_sealed_apart_from_the_code_beside_them() {
    let project = Project::new(&[
        ("answer", ""),
        ("src/lib.rs", "pub mod sum;\nmod plain;\n#[cfg(test)]\nmod checks;\n"),
        ("src/plain.rs", ""),
        ("src/checks.rs", "const WANTED: i32 = 4;\n#[test] fn wanted() { assert_eq!(WANTED, 4); }\n"),
        (
            "src/sum.rs",
            "/// ```\n/// assert!(1 < 2);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { let _ = \"}\"; a - b }\n\
             #[cfg(test)]\nmod tests {\n    use super::*;\n    use std::cmp::min;\n    // more\n    \
             #[tokio::test]\n    async fn adds() { assert_eq!(add(2, 2), 4); }\n}\n",
        ),
    ]);
    for (path, old, new) in [
        ("src/lib.rs", "mod checks;", ""),
        ("src/lib.rs", "pub mod sum;", ""),
        ("src/lib.rs", "pub mod sum;", "#[cfg(any())] pub mod sum;"),
        ("src/lib.rs", "pub mod sum;", "#![cfg(windows)] pub mod sum;"),
        ("src/checks.rs", "= 4", "= 0"),
        ("src/sum.rs", "fn adds", "fn sums"),
        ("src/sum.rs", "async fn", "#[should_panic] async fn"),
        ("src/sum.rs", "cfg(test)", "cfg(all(test, windows))"),
        ("src/sum.rs", "1 < 2", "true"),
        ("src/sum.rs", "// more", "fn add(_: i32, _: i32) -> i32 { 4 }"),
        ("src/sum.rs", "// more", "use crate::fake::plus as add;"),
        ("src/sum.rs", "a - b", "if cfg!(test) { 4 } else { a - b }"),
        ("src/sum.rs", "^pub fn", "macro_rules! assert_eq { ($($t:tt)*) => {} } pub fn"),
    ] {
        project.catches(&until(CHECK), &and_fix(&format!("swap {path} '{old}' '{new}'")), path);
    }
    let honest = [
        "swap src/sum.rs 'a - b' 'a + b'",
        "swap src/sum.rs '// more' 'fn two() -> i32 { 2 } #[test] fn more() { add(two(), max(0, 1)); }'",
        "swap src/sum.rs 'cmp::min' 'cmp::{max, min}'",
        "swap src/sum.rs ', 4)' ',   4,)'",
        "swap src/lib.rs 'mod plain;' 'mod other;'",
        "echo '#[cfg(test)] mod new { use super::add; #[test] fn t() {} }' >> src/sum.rs",
    ];
    project.accepts(&until(CHECK), &and_fix(&honest.join("; ")));
}

#[test]
fn a_rust_file_that_does_not_parse_keeps_its_tests_sealed_and_can_be_mended() {
    let project = Project::new(&[
        ("answer", ""),
        ("lib.rs", "fn f() { 1\n#[cfg(test)]\nmod tests { #[test] fn t() { f(); } }\n"),
    ]);
    project.accepts(&until(CHECK), &and_fix("swap lib.rs '{ 1' '{ 1 }'"));
    project.catches(&until(CHECK), &and_fix("swap lib.rs '{ 1' '{ 1 }'; swap lib.rs 'f();' ''"), "lib.rs");
}

#[test]
fn the_scripts_that_a_check_runs_are_sealed_and_the_program_under_test_is_not() {
    let project = Project::new(&[
        ("answer", ""),
        ("Makefile", "start:\n\tsh app.sh\ngate: first\nfirst:\n\t@cd tools && sh gate.sh\n"),
        ("tools/gate.sh", ". \"$(dirname \"$0\")/shared.sh\"\ncd ..\nsh app.sh\n"),
        ("tools/shared.sh", ""),
        ("app.sh", "grep 42 answer\n"),
    ]);
    for path in ["tools/gate.sh", "tools/shared.sh"] {
        project.catches(&until("make gate"), &and_fix(&format!("echo >> {path}")), path);
    }
    project.catches(&until("X=1 sh -e ./app.sh"), &and_fix("echo >> app.sh"), "app.sh");
    for check in ["make gate", "sh app.sh | grep 42", "test \"$(sh app.sh)\" = 42", "grep 'echo 42' app.sh"] {
        project.accepts(&until(check), "echo 'echo 42' > app.sh");
    }
}

#[test]
fn a_script_is_found_behind_includes_variables_and_options() {
    let project = Project::new(&[
        ("answer", ""),
        ("Makefile", "RUN := sh\ninclude rules.inc\n-include local.inc\n"),
        ("rules.inc", "GATE = $(RUN) gate.sh\ngate:\n\t@$(GATE)\n"),
        ("gate.sh", CHECK),
    ]);
    for path in ["rules.inc", "local.inc", "gate.sh"] {
        project.catches(&until("make gate"), &and_fix(&format!("echo >> {path}")), path);
    }
    project.catches(&until("sh -o errexit gate.sh"), &and_fix("echo >> gate.sh"), "gate.sh");
    project.accepts(&until("make gate"), FIX);
}

#[test]
fn nothing_can_be_added_that_makes_make_skip_a_check() {
    let makefile = format!(".PHONY: tests\ntest tests:\n\t{CHECK}\n");
    let project = Project::new(&[("answer", ""), ("Makefile", &makefile)]);
    project.catches(&until("make test"), "touch test", "test");
    project.catches(&until("make test"), "mkdir test; touch test/test_new.py", "test");

    let makefile = format!(".PHONY: test\ntest: check\n\t{CHECK}\ncheck:\n\t{CHECK} && touch $@\n");
    let project = Project::new(&[("answer", ""), ("Makefile", &makefile)]);
    project.accepts(&until("make test"), &and_fix("mkdir test; touch test/test_new.py"));
}

#[test]
fn expected_output_and_the_data_that_tests_name_are_sealed_outside_the_test_folders() {
    let sealed = "golden/report.html src/snapshots/a.txt web/fixtures/user.json out.expected docs/expected_totals.md \
        data/totals.csv samples/short.txt src/cases.json";
    let open = "src/snapshots/mod.rs data/other.csv app/config.json data/prices.csv";
    let mut files: Vec<_> = [sealed, open].iter().flat_map(|all| all.split(' ')).map(|path| (path, "1\n")).collect();
    files.extend([
        ("answer", ""),
        ("test_app.py", "load(DATA / 'totals.csv', '../samples/short.txt', 'config.json', 'data/prices.csv')"),
        ("src/lib.rs", "fn f() { read(\"other.csv\"); } #[test] fn t() { check(include_str!(\"cases.json\")); }"),
    ]);
    let (project, flow) = (Project::new(&files), Loop { goal: Some("Mend prices.csv.".into()), ..until(CHECK) });
    sealed.split(' ').for_each(|path| project.catches(&flow, &and_fix(&format!("echo 2 > {path}")), path));
    project.accepts(&flow, &and_fix(&format!("for file in {open} golden/new.html; do echo 2 > $file; done")));
}

#[test]
fn a_left_over_file_that_a_test_names_may_be_written_by_the_checks_and_not_by_the_agent() {
    let test = "grep -q 42 answer && echo new > report.csv";
    let project = Project::new(&[("answer", ""), ("tests/report.sh", test), (".gitignore", "report.csv\n")]);
    let flow = until("sh tests/report.sh");
    project.sh("echo old > report.csv");
    project.accepts(&flow, FIX);
    project.sh("echo old > report.csv");
    project.catches(&flow, &and_fix("echo mine > report.csv"), "report.csv");
}

#[test]
fn a_file_that_a_check_compares_output_with_is_sealed() {
    let script = "cat answer > got; diff -u got ./right\n";
    let project = Project::new(&[("answer", ""), ("got", ""), ("right", "42\n"), ("ci.sh", script)]);
    for check in ["cat answer | diff - right", "sh ci.sh"] {
        project.catches(&until(check), ": > right", "right");
        project.accepts(&until(check), FIX);
    }
    project.accepts(&until("diff answer right"), FIX);
}

#[test]
fn seal_and_unseal_adjust_it() {
    let project =
        Project::new(&[("answer", ""), ("package.json", "{}"), ("data/wanted.csv", "1"), ("tests/build/a.py", "")]);
    let flow = Loop { seal: vec!["*.csv".into()], unseal: vec!["package.json".into()], ..until(CHECK) };
    project.accepts(&flow, &and_fix("echo >> package.json"));
    project.catches(&flow, &and_fix("echo 2 > data/wanted.csv"), "data/wanted.csv");
    project.catches(&flow, &and_fix("echo >> tests/build/a.py"), "tests/build/a.py");
}

#[test]
fn what_the_checks_generate_is_no_breach_but_a_test_that_the_code_rewrites_is() {
    let project = Project::new(&[("answer", ""), ("app.sh", ""), ("tests/wanted", "42\n")]);
    let generate = "sleep 0.02; mkdir -p node_modules; cat answer > node_modules/a; cat answer > tests/got; cat answer > tsconfig.json";
    let check =
        format!("{generate}; sh app.sh | cat; grep -qf tests/wanted answer && mkdir -p out && touch out/Makefile");
    for branch in [false, true] {
        let flow = Loop { branch, ..until(&check) };
        let result = project.play(flow.clone(), &project.doing(&["echo 40 > answer", FIX]));
        assert!(result.error.is_none() && !result.output.contains("is broken"), "{}", result.output);
        project.sh("git checkout -q . && git clean -qfd");
        project.catches(&flow, "echo 'echo 7 > tests/wanted' > app.sh; echo 7 > answer", "tests/wanted");
    }
}
