//! A move or a delete loses no text that its model has not seen, and needs the rights of a write.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::{KEY, assert_denied, making, read, results, run, with_agent, write};

fn moving(path: &str, to: &str) -> (&'static str, Value) {
    ("file_move", json!({ "path": path, "to": to }))
}

fn delete(path: &str) -> (&'static str, Value) {
    ("file_delete", json!({ "path": path }))
}

#[test]
fn a_move_keeps_the_bytes_the_mode_and_what_was_seen() {
    let fixture = with_agent("").file("tool", b"\0\xff").file("notes", "mine\n").file("other", "theirs\n");
    fs::set_permissions(fixture.path("tool"), fs::Permissions::from_mode(0o750)).unwrap();
    let calls = [
        moving("tool", "bin/tool"),
        read("notes"),
        moving("notes", "a"),
        write("a", "x"),
        moving("other", "b"),
        write("b", "x"),
    ];
    assert_eq!(results(&fixture, &calls)[0], "moved tool to bin/tool");
    assert_eq!(fs::read(fixture.path("bin/tool")).unwrap(), b"\0\xff");
    assert_eq!(fs::metadata(fixture.path("bin/tool")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!([fixture.read("a"), fixture.read("b")], ["x", "theirs\n"]);
    assert!(!fixture.path("tool").exists() && !fixture.path("notes").exists());
}

#[test]
fn nothing_unseen_is_lost() {
    let fixture = with_agent("").file("a", "1\n2\n").file("d/b", "b").file("keyed", KEY).file("data", b"\0\xff");
    symlink("d/b", fixture.path("link")).unwrap();
    let reads = [("file_read", json!({ "path": "a", "limit": 1 })), read("link"), read("keyed")];
    let moves = [
        moving("d/b", "a"),
        moving("a", "a"),
        moving("link", "c"),
        moving("d", "e"),
        moving("none", "c"),
        moving("a", "new/"),
    ];
    let deletes = ["a", "link", "keyed", "data", "d", "none"].map(delete);
    let said = results(&fixture, &[&reads[..], &moves, &deletes].concat());
    assert!(said[3..].iter().all(|it| it.starts_with("error: ")), "{said:?}");
    assert_eq!(["a", "link", "keyed"].map(|name| fixture.read(name)), ["1\n2\n", "b", KEY]);
    assert_eq!(results(&fixture, &[read("a"), delete("a")])[1], "deleted a");
    assert!(!fixture.path("a").exists() && fixture.path("data").exists());
}

#[test]
fn both_ends_need_the_rights_of_a_write() {
    let shut = [".env", "src/AGENTS.md", ".agents/memory/team/ana/state.md", "docs/a", "src/kept", "../outside"];
    let fixture = with_agent("writes: [src]\nprotected_paths: [kept]").file("src/a", "a");
    let fixture = shut[1..].iter().fold(fixture, |fixture, path| fixture.file(path, ""));
    let calls = shut.map(|path| [moving(path, "src/new"), moving("src/a", path), delete(path)]);
    assert_denied(&results(&fixture, &calls.concat()));
}

#[test]
fn an_agent_is_offered_and_allowed_only_what_its_file_leaves_it() {
    for (limit, left) in [
        ("tools: Read, Write", [true, true]),
        ("role: verifier", [false, false]),
        ("tools: Read, Edit", [false, false]),
        ("disallowedTools: Write", [false, false]),
        ("permission: {edit: deny}", [false, false]),
        ("disallowedTools: file_delete", [true, false]),
        ("disallowedTools: ['Bash(rm:*)']", [true, false]),
        ("disallowedTools: [file_move, 'Bash(rm -r:*)']", [false, true]),
    ] {
        let (fixture, model) =
            (with_agent(limit).file("a", "").file("b", ""), making(&[moving("a", "c"), delete("b")]));
        run(&fixture, &model);
        let is_offered = |name| model.requests()[0].tools.iter().any(|tool| tool.name == name);
        assert_eq!(["file_move", "file_delete"].map(is_offered), left, "{limit}");
        assert_eq!(["a", "b"].map(|name| !fixture.path(name).exists()), left, "{limit}");
    }
}
