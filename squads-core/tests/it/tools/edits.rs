//! An edit replaces one place or all, helps when it finds none, and takes in no line number.

use serde_json::{Value, json};

use super::{KEY, edit, read, results, with_agent, write};

fn edit_all(old: &str, new: &str) -> (&'static str, Value) {
    ("file_edit", json!({ "path": "f", "old": old, "new": new, "replace_all": true }))
}

#[test]
fn every_match_is_replaced_only_when_that_is_asked_for() {
    let fixture = with_agent("").file("f", "a a\r\nb\na\nc\r\n");
    let said = results(&fixture, &[edit("f", "a", "x"), edit_all("a", "aa"), edit_all("aa\n", "1\n2\n")]);
    assert!(said[0].contains("3 times in the file, at line 1, 3") && said[0].contains("`replace_all`"), "{said:?}");
    assert_eq!([&said[1], &fixture.read("f")], ["saved f, changed in 3 places", "aa 1\r\n2\r\nb\n1\n2\nc\r\n"]);
}

#[test]
fn an_edit_that_would_blow_up_a_file_is_refused() {
    let text = "a".repeat(10_001) + &"b".repeat(2_000);
    let fixture = with_agent("").file("f", &text);
    let said = results(&fixture, &[edit_all("a", "x"), edit_all("b", &"word ".repeat(2_000))]);
    assert!(said.iter().all(|it| it.contains("at most")) && fixture.read("f") == text, "{said:?}");
}

#[test]
fn replacing_every_match_leaves_hidden_values_alone() {
    let fixture =
        with_agent("").var("DB_PASSWORD", "planted").file("f", format!("planted\n{KEY}\nDB_PASSWORD=planted\n"));
    results(&fixture, &[edit_all("plant", "x")]);
    assert_eq!(fixture.read("f"), format!("xed\n{KEY}\nDB_PASSWORD=planted\n"));
}

#[test]
fn a_miss_shows_the_nearest_lines_without_their_secrets() {
    let fixture = with_agent("").file("f", format!("a\nb\nfn connect() {{\n\tlogin(\"{KEY}\");\n\tretry(3);\n}}\nc\n"));
    let said =
        results(&fixture, &[edit("f", "fn connect() {\n    login(key);\n    retry(3);", "x"), edit("f", "zebra", "x")]);
    assert!(said[0].contains("3→fn connect() {\n4→\tlogin(\"[redacted]\");\n5→\tretry(3);"), "{}", said[0]);
    assert!(said[0].ends_with("which is a secret.]") && !said[1].contains("nearest"), "{said:?}");
}

#[test]
fn copied_line_numbers_reach_no_file() {
    let fixture = with_agent("").file("f", "one\n  two\n").file("states", "1→2\n");
    let calls = [
        read("f"),
        write("f", "1→one\n2→  three\n"),
        write("copy", "1→one\n"),
        edit("f", "two", "2→  three"),
        edit("f", "2→  two", "  three"),
        edit("states", "1→2", "1→1→2"),
    ];
    let said = results(&fixture, &calls);
    assert!(said[1..].iter().all(|it| it.starts_with("error: ") && it.contains("line number")), "{said:?}");
    assert!(fixture.read("f") == "one\n  two\n" && !fixture.path("copy").exists());

    results(&fixture, &[write("table.tsv", "1\tone\n2\ttwo\n"), edit("states", "1→2", "1→2\n2→3")]);
    assert_eq!([fixture.read("table.tsv"), fixture.read("states")], ["1\tone\n2\ttwo\n", "1→2\n2→3\n"]);
}
