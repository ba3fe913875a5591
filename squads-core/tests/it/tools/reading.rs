//! `file_read` reaches every part of a file, and only what it showed counts as seen.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::provider::Speaker;
use squads_core::providers::Scripted;

use super::{calling, edit, read, results, run, told, with_agent, write};

fn lines(path: &str, offset: usize, limit: usize) -> (&'static str, Value) {
    ("file_read", json!({ "path": path, "offset": offset, "limit": limit }))
}

#[test]
fn a_limit_gives_just_those_lines_and_only_they_count_as_seen() {
    let fixture = with_agent("").file("f", "a\n\n\tc\nd").file("empty", "");
    let calls = [lines("f", 1, 2), lines("f", 4, 9), write("f", "x"), lines("f", 3, 1), write("f", "x")];
    let said = results(&fixture, &calls);
    assert_eq!(said[..2], ["1→a\n2→\n[Lines in all: 4. Go on with offset 3.]", "4→d"]);
    assert!(said[2].contains("read on with offset 3") && said[3].starts_with("3→\tc\n"), "{said:?}");
    assert_eq!(said[4], "saved f");
    let said = results(&fixture, &[lines("f", 2, 1), read("empty"), lines("f", 0, 0)]);
    assert_eq!(said, ["error: f: the file ends at line 1", "(the file is empty)", "1→x"]);
}

#[test]
fn following_the_notes_shows_every_character_of_a_very_long_line_once() {
    let long: String = (0..9_000).map(|number| format!("é{number} ")).collect();
    let model = Arc::new(Scripted::from_fn(|request| {
        let last = request.messages.last().filter(|it| it.role == Speaker::Tool);
        let column =
            last.map(|it| it.content.rsplit_once("offset 2 and column ").map(|it| it.1.trim_end_matches(".]")));
        Ok(match column.unwrap_or(Some("1")) {
            Some(at) => {
                calling("file_read", json!({ "path": "f", "offset": 2, "column": at.parse::<usize>().unwrap() }))
            }
            None => "Done.".into(),
        })
    }));
    run(&with_agent("").file("f", format!("short\n{long}\nlast\n")), &model);
    let parts = told(&model);
    let shown: String = parts.iter().flat_map(|part| part.lines().find_map(|line| line.strip_prefix("2→"))).collect();
    assert!(parts.len() > 2 && shown == long, "{} parts, {} of {} bytes", parts.len(), shown.len(), long.len());
}

#[test]
fn a_stretch_of_a_line_does_not_count_as_the_line() {
    let fixture = with_agent("").file("f", "mine\n");
    let said = results(&fixture, &[("file_read", json!({ "path": "f", "column": 3 })), write("f", "x")]);
    assert_eq!([&said[0], &fixture.read("f")], ["1→ne", "mine\n"]);
}

#[test]
fn lines_keep_their_numbers_after_a_key_of_several_lines() {
    let key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END KEY-----";
    for line_end in ["\n", "\r\n"] {
        let text = format!("one\n{key}\nfive\n").replace('\n', line_end);
        let fixture = with_agent("").var("APP_PRIVATE_KEY", key).file("f", &text);
        let grep = ("file_grep", json!({ "pattern": "five|MII", "path": "f" }));
        let said = results(&fixture, &[lines("f", 5, 1), grep, edit("f", "MII", "MII "), write("f", "x"), read("f")]);
        assert_eq!(said[..2], ["5→five", "f:5: five"]);
        assert!(said.iter().all(|it| !it.contains("MIIE")) && fixture.read("f") == text, "{said:?}");
    }
}

#[test]
fn a_file_is_read_searched_and_edited_however_it_was_saved() {
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let savings: [Saving<'_>; 5] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.trim_end().into(),
        &|text| utf16(&text.replace('\n', "\r\n")),
        &|text| text.chars().map(|it| it as u8).collect(),
    ];
    for saved in savings {
        let fixture = with_agent("").file("f", saved("old\nmenü ÿ\nold\n"));
        let all = ("file_edit", json!({ "path": "f", "old": "old", "new": "a\nb", "replace_all": true }));
        let said = results(&fixture, &[read("f"), ("file_grep", json!({ "pattern": "^old$" })), all]);
        assert!(said[0].starts_with("1→old\n2→men") && said[1] == "f:1: old\nf:3: old", "{said:?}");
        assert_eq!(std::fs::read(fixture.path("f")).unwrap(), saved("a\nb\nmenü ÿ\na\nb\n"));
    }
}

#[test]
fn bytes_that_are_not_utf8_are_never_replaced_or_mixed_with_utf8() {
    let fixture = with_agent("").file("f", b"men\xfc\n");
    let delete = ("file_delete", json!({ "path": "f" }));
    let said = results(&fixture, &[read("f"), write("f", "x"), edit("f", "men", "é"), edit("f", "men�", "x"), delete]);
    assert!(said[0].contains("not UTF-8") && said[1..].iter().all(|it| it.starts_with("error: ")), "{said:?}");
    assert_eq!(std::fs::read(fixture.path("f")).unwrap(), b"men\xfc\n");
}

#[test]
fn an_unknown_argument_is_an_error_that_names_the_known_ones() {
    let calls = [
        ("file_read", json!({ "path": "f", "lines": 3 })),
        ("file_grep", json!({ "pattern": "a", "-i": true })),
        ("file_write", json!({ "path": "g", "content": "a", "append": true })),
        ("shell", json!({ "command": "git status", "cwd": "web" })),
    ];
    let said = results(&with_agent("").file("f", "a"), &calls);
    assert!(said.iter().all(|it| it.contains("unknown field")) && said[0].contains("`limit`"), "{said:?}");
}
