//! An agent's prompt, compiled from files.

use std::fs::{self, File};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use squads_core::LayerStatus::{Cut, Dropped, Kept, Missing, NotForRole};
use squads_core::{CompileOptions, Context, Layer, Workspace};

use crate::support::{Fixture, o200k, words};

const STATE: &str = ".agents/memory/team/worker/state.md";
const LAYERS: [(&str, &str); 11] = [
    ("system", ".agents/config/SYSTEM.md"),
    ("brief", ".agents/BUSINESS_BRIEF.md"),
    ("project", "CLAUDE.md"),
    ("priorities", ".agents/memory/team/priorities.md"),
    ("skill", ".agents/squads/team/skills/sorting/SKILL.md"),
    ("directives", ".agents/memory/company/directives.md"),
    ("active-work", ".agents/memory/team/active-work.md"),
    ("state", STATE),
    ("feedback", ".agents/memory/team/feedback.md"),
    ("learnings", ".agents/memory/team/learnings-2026-12-01.md"),
    ("briefing", ".agents/memory/daily-briefing.md"),
];

fn worker() -> Fixture {
    Fixture::new().agent("team/worker", "You sort the mail.")
}

fn with_every_layer(agent: &str, size: usize) -> Fixture {
    let add = |fixture: Fixture, (name, path): &(&str, &str)| {
        fixture.file(path, format!("The {name} layer. {}", words(size)))
    };
    LAYERS.iter().fold(Fixture::new().agent("team/worker", agent), add)
}

fn compile(workspace: &Workspace, max_tokens: Option<usize>) -> Arc<Context> {
    let options = CompileOptions { max_tokens, model: Some("gpt-4o".into()), ..CompileOptions::default() };
    let context = workspace.compile("team/worker", options).unwrap();
    assert_eq!(context.tokens, o200k(&context.text));
    context
}

fn log(entries: usize) -> String {
    (1..=entries).map(|n| format!("## Entry {n}!\n\n客户 🎉 {}\n\n", words(30))).collect()
}

#[test]
fn the_receipt_names_each_file_that_the_role_does_not_see() {
    let files = [".agents/memory/team/learnings.md", ".agents/memory/team/shared/learnings.md"];
    let fixture = Fixture::new().agent("team/worker", "---\nrole: scanner\n---\nScan.");
    files.iter().for_each(|file| fixture.write(file, "A fact."));
    let context = compile(&fixture.open(), None);
    let rows = context.layers.iter().filter(|layer| layer.name == "learnings");
    let rows: Vec<_> = rows.map(|layer| (layer.path.as_deref(), layer.status)).collect();
    assert_eq!(rows, files.map(|file| (Some(file), NotForRole)));
}

#[test]
fn each_role_sees_its_own_layers() {
    let unseen = [
        ("scanner", &["directives", "active-work", "feedback", "wiki", "learnings", "briefing", "org"][..]),
        ("worker", &["briefing", "org"]),
        ("critic", &["briefing", "org"]),
        ("lead", &["org"]),
        ("coo", &[]),
    ];
    for (role, unseen) in unseen {
        let context = compile(&with_every_layer(&format!("---\nrole: {role}\n---\nWork."), 5).open(), None);
        let hidden = context.layers.iter().filter(|layer| layer.status == NotForRole);
        assert_eq!(hidden.map(|layer| layer.name.as_str()).collect::<Vec<_>>(), unseen, "{role}");
        for (name, _) in LAYERS {
            assert_eq!(context.text.contains(&format!("The {name} layer.")), !unseen.contains(&name), "{role}: {name}");
        }
    }
}

#[test]
fn the_cascade_is_given_up_from_the_bottom() {
    let context = compile(&with_every_layer("---\nrole: lead\n---\nLead.", 300).open(), Some(2_300));
    let statuses = LAYERS.map(|(name, _)| context.layer(name).unwrap().status);
    assert_eq!(statuses, [Kept, Kept, Kept, Kept, Kept, Kept, Cut, Dropped, Dropped, Dropped, Dropped]);
    assert_eq!(context.layer("wiki").unwrap().status, Missing);
}

#[test]
fn a_bloated_state_keeps_its_end_and_does_not_push_out_feedback() {
    let fixture = with_every_layer("Work.", 50).file(STATE, log(20_000));
    let context = compile(&fixture.open(), Some(8_000));
    assert_eq!(["state", "feedback", "learnings"].map(|name| context.layer(name).unwrap().status), [Cut, Kept, Kept]);
    assert!(context.text.contains("Entry 20000!") && context.text.contains(&format!("It is in {STATE}]")));
    assert!(context.tokens >= 7_600);
}

#[test]
fn one_bloated_file_of_a_layer_leaves_room_for_its_others() {
    let fixture = worker()
        .file(".agents/memory/team/feedback.md", log(5_000))
        .file(".agents/memory/company/feedback.md", "Be bolder.");
    assert!(compile(&fixture.open(), Some(4_000)).text.contains("Be bolder."));
}

#[test]
fn the_default_limit_is_the_standing_text_plus_the_roles_allowance_within_the_window() {
    let fixture = with_every_layer("Work.", 500).file(STATE, log(5_000));
    let context = compile(&fixture.open(), None);
    let is_standing = |name: &str| ["system", "agent", "task", "squad", "brief", "project", "skill"].contains(&name);
    let standing: usize =
        context.layers.iter().filter(|layer| is_standing(&layer.name)).map(|layer| layer.tokens).sum();
    assert_eq!(context.max_tokens, standing + 16_000);

    fixture.write(".squads/config.yml", "models:\n  gpt-4o: {window: 8192}\n");
    assert_eq!(compile(&fixture.open(), None).max_tokens, 8_192 - 2_048 - 64);
}

#[test]
fn stable_text_comes_first_and_the_task_last() {
    let fixture = with_every_layer("You sort the mail.", 5);
    let options = |task: &str| CompileOptions {
        task: Some(task.into()),
        layers: vec![Layer::new("tickets", "Three are open.")],
        ..CompileOptions::default()
    };
    let before = fixture.open().compile("team/worker", options("Sort it.")).unwrap();
    fixture.write(STATE, "Something new.");
    let after = fixture.open().compile("team/worker", options("File it.")).unwrap();
    assert_eq!(before.system_and_message().0, after.system_and_message().0);
    assert!(after.system_and_message().0.ends_with("You sort the mail.\n\n"));
    assert!(after.text.contains("# tickets\n\nThree are open.") && after.text.ends_with("File it.\n\n"));
}

#[test]
fn memory_reads_the_same_however_it_was_saved() {
    for entries in [3, 3_000] {
        let clean = log(entries);
        let windows = clean.replace('\n', "\r\n");
        let utf16 =
            |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{windows}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        let variants = [
            format!("\u{feff}{windows}").into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            format!("---\nupdated: today\n---\n\n\n{clean}\n\n").into_bytes(),
        ];
        for path in [STATE, ".agents/memory/team/priorities.md"] {
            let fixture = worker().file(path, &clean);
            let expected = compile(&fixture.open(), Some(3_000));
            for saved in &variants {
                fixture.write(path, saved);
                assert_eq!(compile(&fixture.open(), Some(3_000)).text, expected.text);
            }
        }
    }
    let context = compile(&worker().file(".agents/memory/Team/Priorities.MD", "Sort faster.").open(), None);
    assert!(context.text.contains("Sort faster."));
}

#[test]
fn a_file_that_is_not_text_is_refused_with_its_line_unless_it_is_dropped_unread() {
    let fixture = worker().file(STATE, b"fine\ncaf\xe9\n");
    let error = fixture.open().compile("team/worker", CompileOptions::default()).unwrap_err();
    assert_eq!((error.line(), error.hint()), (Some(2), Some("save it as UTF-8")));
    fixture.write(".agents/memory/team/priorities.md", words(5_000));
    assert_eq!(compile(&fixture.open(), Some(1_000)).layer("state").unwrap().status, Dropped);
}

#[test]
fn every_edit_is_seen_even_with_the_same_length_and_time_stamp() {
    let fixture = worker().file(STATE, "note 000");
    let workspace = fixture.open();
    let stamp = fs::metadata(fixture.path(STATE)).unwrap().modified().unwrap();
    for round in 100..200 {
        fixture.write(STATE, format!("note {round}"));
        File::options().write(true).open(fixture.path(STATE)).unwrap().set_modified(stamp).unwrap();
        if round % 25 == 0 {
            sleep(Duration::from_millis(60));
        }
        assert!(compile(&workspace, None).text.contains(&format!("note {round}")));
    }
}

#[test]
fn files_that_appear_and_vanish_are_seen() {
    let fixture = worker();
    let workspace = fixture.open();
    let settled = || {
        sleep(Duration::from_millis(60));
        compile(&workspace, Some(5_000))
    };
    for (name, path) in LAYERS.iter().filter(|(name, _)| *name != "briefing") {
        assert_eq!(settled().layer(name).unwrap().status, Missing);
        fixture.write(path, "Here now.");
        assert_eq!(compile(&workspace, Some(5_000)).layer(name).unwrap().status, Kept, "{name}");
    }
    settled();
    fs::remove_file(fixture.path(STATE)).unwrap();
    assert_eq!(compile(&workspace, Some(5_000)).layer("state").unwrap().status, Missing);
}

#[test]
fn a_damaged_cache_changes_nothing() {
    let fixture = with_every_layer("Work.", 400);
    let expected = compile(&fixture.open(), Some(3_000));
    let cache = fixture.path(".squads/state/cache/counts");
    let sound = fs::read(&cache).unwrap();
    assert_eq!(compile(&fixture.open(), Some(3_000)), expected);
    let wrong_counts: Vec<u8> =
        sound.iter().enumerate().map(|(at, byte)| if at % 16 == 12 { 1 } else { *byte }).collect();
    for damaged in [&wrong_counts[..], &sound[..sound.len() / 2], b"x"] {
        fs::write(&cache, damaged).unwrap();
        assert_eq!(compile(&fixture.open(), Some(3_000)), expected);
    }
}

#[test]
fn a_key_reaches_no_prompt_and_memory_names_lead_nowhere_else() {
    let fixture = Fixture::new()
        .agent("team/worker", "---\ncontext_from: [../..]\n---\nUse sk-planted-0123456789.")
        .file(
            ".agents/squads/team/SQUAD.md",
            "---\ncontext:\n  memory:\n    load: [../../private, notes/*]\n---\n# Team\n",
        )
        .file(".env", "OPENAI_API_KEY=sk-planted-0123456789\n")
        .file(STATE, "The key is sk-planted-0123456789.")
        .file("private.md", "Outside.")
        .file("learnings.md", "Outside.")
        .file(".agents/memory/notes/one.md", "Inside.");
    let text = &compile(&fixture.open(), None).text;
    assert!(!text.contains("sk-planted") && !text.contains("Outside.") && text.contains("Inside."), "{text}");
}

#[test]
fn the_callers_model_beats_a_provider_that_cannot_serve_it() {
    let fixture = worker().file(".agents/config/provider.yaml", "provider: claude\n");
    assert_eq!(compile(&fixture.open(), None).model, "gpt-4o");
}
