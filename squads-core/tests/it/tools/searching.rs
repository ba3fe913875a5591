//! Listing and searching find what ripgrep would, in a stable order, and say what they did not look at.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{KEY, commit_all, results, with_agent};

fn grep(arguments: Value) -> (&'static str, Value) {
    ("file_grep", arguments)
}

fn list(arguments: Value) -> (&'static str, Value) {
    ("file_list", arguments)
}

#[test]
fn a_glob_has_braces_folders_and_exceptions() {
    let names = ["src/a.ts", "src/b.tsx", "src/c.js", "src/deep/d.ts"];
    let fixture = names.iter().fold(with_agent(""), |fixture, name| fixture.file(name, "x"));
    let globs = ["*.{ts,tsx}", "./src/*.ts", "**/deep/*", "deep/**", "!*.ts*"];
    assert_eq!(
        results(&fixture, &globs.map(|glob| list(json!({ "path": "src", "glob": glob })))),
        ["src/a.ts\nsrc/b.tsx\nsrc/deep/d.ts", "src/a.ts", "src/deep/d.ts", "src/deep/d.ts", "src/c.js"]
    );
    assert!(results(&fixture, &[list(json!({ "glob": "*.{ts" }))])[0].starts_with("error: "));
}

#[test]
fn what_git_ignores_is_named_and_is_listed_only_when_asked_for() {
    let fixture = with_agent("").file(".gitignore", "dist/\n*.map\n").file("web/a.js", "").file("web/dist/b.js", "");
    let fixture = fixture.file("maps/c.map", "");
    commit_all(&fixture);
    assert_eq!(
        results(&fixture, &["web", "web/dist", "maps"].map(|path| list(json!({ "path": path })))),
        ["web/a.js\n[Passed over: web/dist/ (ignored, unless given as `path`).]", "web/dist/b.js", "maps/c.map"]
    );
    let fixture = fixture.file("env/.gitignore", "*").file("env/lib/a.py", "word").file("env/lib/a.pem", "word");
    assert_eq!(results(&fixture, &[grep(json!({ "pattern": "word", "path": "env" }))]), ["env/lib/a.py:1: word"]);
}

#[test]
fn a_search_says_what_it_could_not_read_and_follows_links_to_files() {
    let fixture =
        with_agent("").file("d/a.bin", b"word\0").file("d/big", "word\n".repeat(4 << 20)).file("real", "word");
    symlink(fixture.path("real"), fixture.path("d/file")).unwrap();
    symlink("..", fixture.path("d/up")).unwrap();
    fixture.sh("mkfifo d/pipe");
    assert_eq!(
        results(&fixture, &[grep(json!({ "pattern": "word", "path": "d" }))]),
        ["d/file:1: word\n[Passed over: d/a.bin (binary); d/big (too large); d/up/ (links); d/pipe (unreadable).]"]
    );
}

#[test]
fn a_match_comes_with_its_context_and_is_shown_wherever_it_lies_in_its_line() {
    let wide = format!("{}needle{}\n", "é".repeat(5_000), "z".repeat(5_000));
    let fixture = with_agent("").file("f", "a\nhit\nb\nc\nd\nhit\n").file("g", "hit\n").file("wide", wide);
    let said =
        results(&fixture, &[grep(json!({ "pattern": "^hit", "context": 1 })), grep(json!({ "pattern": "needle" }))]);
    assert_eq!(said[0], "1- a\nf:2: hit\n3- b\n--\n5- d\nf:6: hit\n--\ng:1: hit");
    assert_eq!(said[1], format!("wide:1: [column 4951] …{}needle{}…", "é".repeat(50), "z".repeat(194)));
}

#[test]
fn too_many_results_are_the_nearest_in_order_with_a_count_of_the_rest() {
    let names = Vec::from_iter((0..400).map(|number| format!("src/{}/{number:03}", ["a", "b"][number / 200])));
    let fixture = names.iter().fold(with_agent(""), |fixture, name| fixture.file(name, "hit\n"));
    let fixture = fixture.file("many", "x\n".repeat(400));
    let calls = [
        list(json!({ "path": "src" })),
        grep(json!({ "pattern": "hit", "path": "src" })),
        grep(json!({ "pattern": "^x" })),
    ];
    let said = results(&fixture, &calls);
    let expected = format!("{}\n[Files left out: 100 (100 in src/b/). Narrow the search.]", names[..300].join("\n"));
    assert_eq!([&said[0], &said[1].replace(":1: hit", "")], [&expected; 2]);
    assert!(said[2].ends_with("many:300: x\n[many has more matches, from line 301.]"), "{}", said[2]);
}

#[test]
fn a_right_guess_at_a_secret_gets_the_same_answer_as_a_wrong_one() {
    let fixture = with_agent("").file("app.ini", [KEY.as_bytes(), b" \xfc\n"].concat());
    for pattern in ["GUESS", "GUESS|redacted", "OTHER_API_KEY=GUESS"] {
        let guesses = ["sk-pl", "sk-xx"].map(|guess| grep(json!({ "pattern": pattern.replace("GUESS", guess) })));
        let said = results(&fixture, &guesses);
        assert_eq!(said[0], said[1]);
    }
}
