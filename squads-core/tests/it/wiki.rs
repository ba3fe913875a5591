//! The wiki's sources, search, layer and lint.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use squads_core::ops::wiki::{WikiAdd, WikiFault, WikiLint, WikiSearch};
use squads_core::providers::Scripted;
use squads_core::{CompileOptions, ErrorKind, LayerStatus, RunOptions, Workspace};

use crate::support::Fixture;

const CACHE: &str = ".squads/state/cache/wiki-index";

pub fn shop() -> Fixture {
    Fixture::new()
        .agent("shop/clerk", "Answer briefly.")
        .file(".agents/wiki/refunds.md", "# Refunds\n\n- A payment is refunded within 45 days. [task: 1]\n")
        .file(".agents/wiki/ops/ovens.md", "# Ovens\n\n- The big oven is serviced on Mondays. [task: 2]\n")
        .file(".agents/wiki/茶.md", "# 饮品\n\n- 绿茶每杯十二元，支持ＰａｙＰａｌ付款。 [task: 3]\n")
}

fn scored(workspace: &Workspace, query: &str) -> Vec<(String, f64)> {
    let found = workspace.call(WikiSearch { query: query.into(), limit: Some(500) }).unwrap();
    found.pages.into_iter().map(|hit| (hit.page, hit.score)).collect()
}

fn search(workspace: &Workspace, query: &str) -> Vec<String> {
    scored(workspace, query).into_iter().map(|(page, _)| page).collect()
}

/// Waits until time stamps can be trusted, which is when anything is remembered.
fn settle() {
    sleep(Duration::from_millis(60));
}

#[test]
fn search_finds_inflected_english_and_unspaced_chinese() {
    let fixture = shop();
    let workspace = fixture.open();
    assert_eq!(search(&workspace, "How do we REFUND payments?"), ["refunds"]);
    assert_eq!(search(&workspace, "servicing"), ["ops/ovens"]);
    for query in ["一杯绿茶多少钱", "茶", "元", "paypal"] {
        assert_eq!(search(&workspace, query), ["茶"], "{query}");
    }
    fixture.write(".agents/wiki/filling.md", "Cre\u{300}me");
    assert_eq!(search(&workspace, "CRÈME"), ["filling"]);
    assert!(search(&workspace, "is the").is_empty() && search(&workspace, "咖啡").is_empty());
}

#[test]
fn scores_are_bm25() {
    let fixture = Fixture::new().file(".agents/wiki/p.md", "rye rye oat").file(".agents/wiki/q.md", "oat");
    // A name counts as three words, so the lengths are 6 and 4.
    let expected = 2_f64.ln() * 2.0 * 2.2 / (2.0 + 1.2 * (0.25 + 0.75 * 6.0 / 5.0));
    assert!((scored(&fixture.open(), "rye")[0].1 - expected).abs() < 1e-6);
}

#[test]
fn a_saved_index_gives_what_a_fresh_one_would_after_edits_and_damage() {
    let (fixture, mut random) = (shop(), fastrand::Rng::with_seed(7));
    let mut text = || (0..100).map(|_| format!("w{:03} ", random.usize(..300))).collect::<String>();
    (0..120).for_each(|page| fixture.write(&format!(".agents/wiki/p{page}.md"), text()));
    let (workspace, query) = (fixture.open(), "w001 w150 w299 zzzz");
    settle();
    search(&workspace, query);
    let saved = fs::read(fixture.path(CACHE)).unwrap();

    fixture.write(".agents/wiki/p1.md", fixture.read(".agents/wiki/p1.md").replacen("w0", "zzzz ", 1));
    fixture.write(".agents/wiki/new.md", text());
    fs::remove_file(fixture.path(".agents/wiki/p2.md")).unwrap();
    fs::rename(fixture.path(".agents/wiki/p3.md"), fixture.path(".agents/wiki/moved.md")).unwrap();
    assert_eq!(search(&workspace, "zzzz"), ["p1"]);
    let patched = scored(&workspace, query);
    assert_eq!(fs::read(fixture.path(CACHE)).unwrap(), saved, "a few edits do not rebuild it");
    fs::remove_file(fixture.path(CACHE)).unwrap();
    assert_eq!(scored(&workspace, query), patched);

    for at in [3, 17, 40].into_iter().chain((0..saved.len()).step_by(saved.len() / 8)) {
        let mut damaged = saved.clone();
        damaged[at] ^= 0x55;
        for bytes in [&damaged[..], &saved[..at]] {
            fixture.write(CACHE, bytes);
            assert_eq!(scored(&workspace, query), patched, "byte {at}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_broken_page_is_named_and_a_link_is_not_followed() {
    let fixture = shop().file(".agents/wiki/bad.md", b"refund \xff").file("private.md", "refund");
    std::os::unix::fs::symlink(fixture.path("private.md"), fixture.path(".agents/wiki/link.md")).unwrap();
    let found = fixture.open().call(WikiSearch { query: "refund".into(), limit: None }).unwrap();
    assert_eq!(found.pages.len(), 1);
    assert!(found.problems[0].path().unwrap().ends_with("bad.md"));
}

#[tokio::test]
async fn the_layer_follows_the_task_or_else_the_priorities_and_is_what_a_run_gets() {
    let fixture = shop()
        .file(".agents/memory/shop/priorities.md", "1. Get the oven serviced")
        .file(".agents/wiki/format.md", "# Status\n\nReply with your result, memory and status: done or blocked.");
    let workspace = fixture.open();
    let compile = |task: Option<&str>| {
        workspace.compile("shop/clerk", CompileOptions { task: task.map(Into::into), ..Default::default() }).unwrap()
    };
    let pages = |task| {
        let kept = |it: &&squads_core::LayerReceipt| it.name == "wiki" && it.status == LayerStatus::Kept;
        compile(task).layers.iter().filter(kept).map(|it| it.path.clone().unwrap()).collect::<Vec<_>>()
    };
    settle();
    assert_eq!(pages(None), [".agents/wiki/ops/ovens.md"]);
    assert_eq!(pages(Some("Refund order 9")), [".agents/wiki/refunds.md"]);
    assert_eq!(compile(Some("Sing")).layer("wiki").unwrap().reason, "no page matches");

    fixture.write(".agents/wiki/refunds.md", fixture.read(".agents/wiki/refunds.md").replace("45", "60"));
    let shown = compile(Some("Refund order 9"));
    assert!(shown.text.contains("60 days"));
    let model = std::sync::Arc::new(Scripted::always("Done."));
    workspace.run("shop/clerk", Some("Refund order 9"), RunOptions::with_provider(model.clone())).await.unwrap();
    assert_eq!(model.requests()[0].messages[0].content, shown.system_and_message().1);

    (0..20).for_each(|page| fixture.write(&format!(".agents/wiki/r{page}.md"), "# Refund\n\nRefund orders."));
    assert_eq!(pages(Some("Refund order 9")).len(), 3);
}

#[test]
fn of_a_long_page_the_part_that_matches_is_given() {
    let filler = "- Nothing of note happened on this day.\n".repeat(500);
    let fixture = shop().file(".agents/wiki/log.md", format!("# Log\n{filler}- The mixer broke.\n{filler}"));
    let found = fixture.open().call(WikiSearch { query: "mixer".into(), limit: None }).unwrap();
    assert!(found.pages[0].text.starts_with("…\n- The mixer broke.") && found.pages[0].text.len() < 2_100);
}

#[test]
fn a_source_is_never_replaced_and_holds_no_key() {
    let fixture =
        shop().var("OPENAI_API_KEY", "sk-test-0123456789").file("Call Notes.TXT", "one sk-test-0123456789\r\n");
    let workspace = fixture.open();
    let add = |file: &str| workspace.call(WikiAdd { files: vec![file.into()], ..WikiAdd::default() });
    let added = |file| add(file).map(|it| (it.sources[0].name.clone(), it.sources[0].is_new)).unwrap();
    assert_eq!(added("Call Notes.TXT"), ("call-notes.txt".into(), true));
    assert_eq!(added("Call Notes.TXT"), ("call-notes.txt".into(), false));
    fixture.write("Call Notes.TXT", "two");
    assert_eq!(added("Call Notes.TXT"), ("call-notes-2.txt".into(), true));
    assert_eq!(fixture.read(".agents/raw/sources/call-notes.txt"), "one [redacted]\n");

    fixture.write("prod.env", "A=b");
    fixture.write("scan.pdf", b"%PDF\0\xff");
    for refused in ["prod.env", "scan.pdf", "missing.md", ".agents"] {
        assert!(matches!(add(refused).unwrap_err().kind(), ErrorKind::Usage | ErrorKind::File), "{refused}");
    }
    fixture.write(".agents/raw/record.json", r#"{"version": 2, "sources": []}"#);
    assert!(add("Call Notes.TXT").unwrap_err().message().contains("newer"));
}

#[test]
fn lint_finds_each_kind_of_fault_and_nothing_else() {
    let fixture = shop();
    let workspace = fixture.open();
    for name in ["kept", "edited", "lost"] {
        workspace.call(WikiAdd { text: Some(name.into()), name: Some(name.into()), files: vec![] }).unwrap();
    }
    let long: String = (0..200).map(|word| format!("w{word} ")).collect();
    fixture.write(".agents/raw/sources/kept.md", "kept\r\n");
    fixture.write(
        ".agents/wiki/sound.md",
        "[a](ops/ovens.md#top) [b](%E8%8C%B6.md) [[Ovens]] [c](https://example.com) [d](../raw/sources/kept.md)\n\
        ```\n[e](gone.md) [source: gone.md]\n```\n",
    );
    fixture.write(".agents/wiki/long.md", format!("# One\n{long} [source: kept.md]"));
    assert!(workspace.call(WikiLint {}).unwrap().findings.is_empty());

    fixture.write(".agents/raw/sources/edited.md", "changed");
    fs::remove_file(fixture.path(".agents/raw/sources/lost.md")).unwrap();
    fixture.write(".agents/wiki/bare.md", "Trust me.");
    fixture.write(".agents/wiki/dead.md", "[a](gone.md)\n\n[[Gone]]\n- b [source: gone.md] **(stale: see [task: 1])**");
    fixture.write(".agents/wiki/near.md", format!("# Two\n{} [task: 1]", long.replace("w77 ", "other ")));
    fixture.write(".agents/wiki/same.md", "# refunds\n[task: 1]");
    let found = workspace.call(WikiLint {}).unwrap();
    let findings: Vec<_> =
        found.findings.iter().map(|it| (it.kind, it.path.rsplit('/').next().unwrap(), it.line)).collect();
    use WikiFault::*;
    assert_eq!(
        findings,
        [
            (AlteredSource, "edited.md", None),
            (AlteredSource, "lost.md", None),
            (Uncited, "bare.md", None),
            (DeadLink, "dead.md", Some(1)),
            (DeadLink, "dead.md", Some(3)),
            (DeadLink, "dead.md", Some(4)),
            (Duplicate, "near.md", None),
            (Duplicate, "same.md", None),
        ]
    );
    assert_eq!(found.marks.len(), 1);
}
