//! The manual's examples work, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Each page with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let folders =
        ["", "docs", "docs/guides"].into_iter().filter_map(|folder| fs::read_dir(repository().join(folder)).ok());
    let files = folders.flatten().map(|entry| entry.unwrap().path());
    let pages = files.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_shell_examples_of_each_page_run_in_a_new_workspace() {
    let mut examples = 0;
    for (page, text) in pages() {
        let blocks: Vec<&str> = text.split("\n```sh\n").skip(1).filter_map(|rest| rest.split("\n```").next()).collect();
        if blocks.is_empty() {
            continue;
        }
        examples += blocks.len();
        let sandbox = Sandbox::initialised();
        ["cp", "mkdir", "ls", "grep", "head", "sed"].into_iter().for_each(|tool| sandbox.link_tool(tool));
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_squads"), sandbox.path("../bin/squads")).unwrap();
        assert!(
            sandbox.program("cp").arg("-R").arg(repository().join("examples")).arg(".").status().unwrap().success()
        );
        // What cargo would build and run is built already.
        let script = blocks.join("\n").replace("cargo run -q -- ", "squads ");
        let output = sandbox.program("sh").args(["-exc", &script]).output().unwrap();
        assert!(output.status.success(), "{}:\n{}", page.display(), String::from_utf8_lossy(&output.stderr));
    }
    assert!(examples > 10);
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        let prose = text.split("\n```").step_by(2).flat_map(|prose| prose.split('`').step_by(2));
        let targets =
            prose.flat_map(|prose| prose.split("](").skip(1)).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{}: {target}", page.display());
        }
    }
}
