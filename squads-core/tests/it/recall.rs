//! What matters to a task reaches its prompt, however old it is.

use std::fs;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use squads_core::ops::memory::{MemoryArchive, MemoryKind, MemoryQuery, MemoryWrite};
use squads_core::providers::Scripted;
use squads_core::{BlockReason, CompileOptions, Context, Keep, Layer, LayerStatus, RunOptions, Workspace, fit_for};

use crate::fit::text;
use crate::support::{Fixture, o200k, words};

const AGENT: &str = "team/worker";
const STATE: &str = ".agents/memory/team/worker/state.md";
const RULE: &str = "Never close issues from Zenith Freight.";
const TASK: &str = "Zenith has opened another issue. Deal with it.";

/// Entry `n` of a log, a day after the one before.
fn entry(n: usize, body: &str) -> String {
    let date = jiff::civil::date(2020, 1, 1).checked_add(jiff::Span::new().days(n as i64)).unwrap();
    format!("## {date}: Run {n}!\n\n- {body}\n- Sorted {n} letters into trays.\n- {}\n\n", words(20))
}

/// A log whose first entry holds `first`.
fn log(first: &str, entries: usize) -> String {
    (0..entries).map(|n| entry(n, if n == 0 { first } else { "Closed the stale issues." })).collect()
}

fn worker(state: impl AsRef<[u8]>) -> Fixture {
    Fixture::new().agent(AGENT, "---\ntools: []\n---\nYou triage.").file(STATE, state)
}

fn options(task: &str) -> CompileOptions {
    let task = Some(task.to_owned()).filter(|task| !task.is_empty());
    CompileOptions { task, model: Some("gpt-4o".into()), ..CompileOptions::default() }
}

fn compile(workspace: &Workspace, task: &str) -> Arc<Context> {
    let context = workspace.compile(AGENT, options(task)).unwrap();
    assert_eq!(context.tokens, o200k(&context.text));
    context
}

fn relevant(text: &str, query: &str, limit: usize) -> Context {
    fit_for(query, &[Layer::new("log", text).keep(Keep::Relevant)], limit, "gpt-4o").unwrap()
}

/// Waits until the files' stamps vouch for them.
fn settle() {
    sleep(Duration::from_millis(60));
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_count_is_exact_and_within_the_limit_on_any_text(
        texts in prop::collection::vec(prop_oneof![text(30), text(2_500), text(900).prop_map(|it| it.replace('\n', " "))], 1..4),
        query in text(8),
        limit in prop_oneof![0..200usize, 200..4_000usize],
    ) {
        let layers: Vec<_> = texts.iter().zip(["a", "a", "b"]).map(|(text, name)| Layer::new(name, text).keep(Keep::Relevant).growing()).collect();
        let context = fit_for(&query, &layers, limit, "gpt-4o").unwrap();
        prop_assert_eq!(context.tokens, o200k(&context.text));
        prop_assert_eq!(context.tokens, context.layers.iter().map(|layer| layer.tokens).sum::<usize>());
        prop_assert!(context.tokens <= limit);
        prop_assert!(fit_for(&query, &layers, limit, "claude-opus-4-7").unwrap().tokens <= limit);

        let whole = fit_for(&query, &layers, usize::MAX, "gpt-4o").unwrap();
        prop_assert_eq!(fit_for(&query, &layers, whole.tokens, "gpt-4o").unwrap().text, whole.text);
    }

    #[test]
    fn the_one_match_is_kept_under_its_date_and_the_receipt_lists_just_what_is_shown(
        entries in 100..900usize, place in any::<prop::sample::Index>(), newest_first in any::<bool>(), limit in 150..3_000usize,
    ) {
        let place = place.index(entries);
        let mut log: Vec<String> = (0..entries).map(|n| entry(n, if n == place { RULE } else { "Closed the stale issues." })).collect();
        let heading = log[place].lines().next().unwrap().to_owned();
        if newest_first {
            log.reverse();
        }
        let log = log.concat();
        let context = relevant(&log, TASK, limit);
        prop_assert!(context.text.contains(&format!("{heading}\n\n- {RULE}\n")), "{}", context.text);
        prop_assert!(context.tokens + 60 >= limit);

        let (lines, blocks) = (Vec::from_iter(log.lines()), &context.layers[0].blocks);
        let mut expected = Vec::new();
        let mut next = 1;
        for block in blocks {
            expected.extend(lines[next - 1..block.line - 1].iter().any(|line| !line.is_empty()).then_some("…"));
            expected.push(lines[block.line - 1]);
            next = block.line + 1;
        }
        expected.extend(lines[next - 1..].iter().any(|line| !line.is_empty()).then_some("…"));
        prop_assert_eq!(Vec::from_iter(context.text.lines().filter(|line| !line.is_empty()).skip(2)), expected);
    }

    #[test]
    fn recalled_code_stays_in_its_fence_and_prose_outside(limit in 60..1_500usize, part in 0..60usize) {
        let code = |n: usize| (0..n % 5 * 30).map(|line| format!("call(item{n}x{line})\n")).collect::<String>();
        let text: String = (0..60).map(|n| format!("Prose number {n}.\n\n```python\n{}```\n\n", code(n))).collect();
        let context = relevant(&text, &format!("item{part}x70 number {part}"), limit);
        let mut in_code = false;
        for line in context.text.lines() {
            in_code ^= line.starts_with("```");
            prop_assert!(!line.contains(if in_code { "Prose" } else { "call(" }), "{}", context.text);
        }
        prop_assert!(!in_code);
    }
}

#[test]
fn an_answer_is_found_by_its_stem_its_date_or_the_line_before_it_in_english_and_chinese() {
    let cases = [
        ("We raised the prices.", "When was the price raise?"),
        ("We bought a van.", "What did we buy?"),
        ("Who signs for Zenith?\n- Only Dana does.", "Zenith"),
        ("Nothing unusual.", "What happened on 10 April 2020?"),
        ("Nothing unusual.", "2020年4月10日发生了什么？"),
        ("天穹货运的工单永远不要关闭。", "天穹货运又提交了一个工单，请处理"),
        ("他养了一只猫。", "猫叫什么名字？"),
    ];
    for (answer, question) in cases {
        let usual = ["Closed the stale issues.", "今天处理了过期的工单。"];
        let log: String = (0..600).map(|n| entry(n, if n == 100 { answer } else { usual[n % 2] })).collect();
        assert!(relevant(&log, question, 300).text.contains(answer), "{question}");
        assert!(!relevant(&log, "", 300).text.contains(answer));
    }
}

#[test]
fn a_name_that_few_blocks_have_is_not_outscored_by_a_long_tasks_everyday_words() {
    let english = "update patch build test release changelog upload backport";
    let chinese = "修复组件 更新文档 新增属性 调整样式 检查测试 发布版本 合并分支 清理缓存";
    let cases = [
        (english, " ", "Never close issues from Northwind.", "Northwind"),
        (chinese, "，", "不要关闭华腾的工单。", "华腾"),
    ];
    for (everyday, space, rule, name) in cases {
        let everyday = Vec::from_iter(everyday.split(' '));
        let note = |n: usize| Vec::from_iter((0..4).map(|at| everyday[(n / 7 + at) % 8])).join(space);
        let body = |n: usize| match n {
            3 => rule.to_owned(),
            _ if n.is_multiple_of(7) => note(n),
            _ => "Nothing unusual.".to_owned(),
        };
        let log: String = (0..2_000).map(|n| entry(n, &body(n))).collect();
        assert!(relevant(&log, &[&everyday[..], &[name]].concat().join(space), 500).text.contains(rule), "{name}");
    }
}

#[test]
fn a_day_is_found_however_the_log_and_the_task_spell_it() {
    for format in ["%FT09:00:00Z", "%A, %B %-d, %Y", "%Y年%-m月%-d日", "%d-%b-%Y", "%m/%d/%Y", "%d.%m.%Y"] {
        let days = jiff::civil::date(2025, 1, 1).series(jiff::Span::new().days(1)).take(400);
        let log: String =
            days.map(|day| format!("## {}\n\n- Packed N{}.\n\n", day.strftime(format), day.strftime("%y%j"))).collect();
        for day in ["8 May 2025", "2025-05-08", "May 8th, 2025", "May 8th", "2025年5月8日"] {
            assert!(relevant(&log, &format!("What happened on {day}?"), 200).text.contains("N25128"), "{format} {day}");
        }
    }
}

#[test]
fn a_text_that_differs_only_in_its_middle_is_not_taken_for_the_last() {
    for name in ["Zenith", "Quasar"] {
        let log = log(RULE, 600).replace("Sorted 300 letters", &format!("{name} 300 letters"));
        assert!(relevant(&log, name, 200).text.contains(&format!("{name} 300")));
    }
}

#[test]
fn a_month_is_found_however_chinese_spaces_its_number() {
    let log = log(RULE, 300);
    for question in ["4月的工作", "4 月的工作", "４月的工作"] {
        assert!(relevant(&log, question, 400).text.contains("## 2020-04-30"), "{question}");
    }
}

#[test]
fn a_matchs_neighbours_give_way_to_weaker_matches_only_in_a_log_of_separate_notes() {
    let shows_neighbour = |topic: fn(usize) -> usize| {
        let note = |n: usize| match n {
            500 => "- About Zenith, and about Acme.\n".to_owned(),
            501 => "- Their neighbour.\n".to_owned(),
            _ if n % 20 == 10 => format!("- Note{n} is about Acme.\n"),
            _ => format!("- About topic{}.\n", topic(n)),
        };
        relevant(&(0..1_000).map(note).collect::<String>(), "Zenith Acme", 120).text.contains("Their neighbour")
    };
    assert!(shows_neighbour(|n| n / 5));
    assert!(!shows_neighbour(|n| n % 50));
}

#[test]
fn a_row_comes_with_its_tables_head_and_a_line_with_the_item_it_is_under() {
    let rows: String = (0..500).map(|n| format!("| Shop{n} | {n} |\n")).collect();
    let context = relevant(&format!("| Customer | Seats |\n|---|---|\n{rows}"), "shop250", 100);
    assert!(context.text.contains("| Customer | Seats |\n|---|---|\n…\n") && context.text.contains("| Shop250 |"));

    let lines: String = (0..500).map(|n| format!("  - Shop{n} pays late.\n")).collect();
    let context = relevant(&format!("- Debtors\n{lines}- Others\n"), "shop250", 100);
    assert!(context.text.contains("- Debtors\n…\n") && context.text.contains("Shop250 pays"), "{}", context.text);
}

#[test]
fn with_nothing_to_match_by_a_log_keeps_its_newest_end() {
    let log = log(RULE, 300);
    let newest = fit_for("", &[Layer::new("log", &log).keep(Keep::Newest)], 500, "gpt-4o").unwrap();
    for query in ["", "what is it?", "xylophone"] {
        assert_eq!(relevant(&log, query, 500).text, newest.text);
    }
}

#[test]
fn an_agents_logs_take_4000_tokens_of_which_the_newest_entries_get_a_share() {
    let fixture = worker(log(RULE, 2_000))
        .file(".agents/memory/team/feedback.md", log("Be polite to Zenith.", 2_000))
        .file(".agents/memory/company/feedback.md", "Be bolder.")
        .file(".agents/memory/team/worker/learnings.md", log("Nothing.", 500))
        .file(".agents/memory/team/shared/learnings.md", log("Zenith writes in French.", 500));
    let context = compile(&fixture.open(), TASK);
    for kept in [RULE, "Be polite to Zenith.", "Be bolder.", "Zenith writes in French.", "Run 1999!", "Run 499!"] {
        assert!(context.text.contains(kept), "{kept}");
    }
    let logs = context.layers.iter().filter(|layer| ["state", "feedback", "learnings"].contains(&&*layer.name));
    assert!((3_800..=4_000).contains(&logs.map(|layer| layer.tokens).sum::<usize>()));
    let blocks = &context.layer("state").unwrap().blocks;
    assert_eq!([blocks[0].reason, blocks[1].reason], [BlockReason::Heading, BlockReason::Matches]);
    assert_eq!((blocks[1].line, blocks.last().unwrap().reason), (3, BlockReason::Newest));
    assert!(!context.system_and_message().0.contains(RULE));

    assert!(compile(&fixture.open(), "").layers.iter().all(|layer| layer.status != LayerStatus::Dropped));

    let roomy = fixture.open().compile(AGENT, CompileOptions { max_tokens: Some(20_000), ..options(TASK) }).unwrap();
    assert!(roomy.tokens > 19_000);
}

#[test]
fn with_no_task_the_open_priorities_goals_and_mail_say_what_to_recall() {
    let recalls = |fixture: &Fixture| {
        fixture.write(".agents/wiki/zenith.md", "# Zenith\n\nThey ship pears.");
        let text = &compile(&fixture.open(), "").text;
        assert_eq!(text.contains(RULE), text.contains("They ship pears."), "the wiki is searched for the same");
        text.contains(RULE)
    };
    let (priorities, squad) = (".agents/memory/team/priorities.md", ".agents/squads/team/SQUAD.md");
    for (path, top) in [(priorities, ""), (squad, "# Team\n\n## Goals\n")] {
        assert!(recalls(&worker(log(RULE, 500)).file(path, format!("{top}- [ ] Keep Zenith happy\n"))));
        assert!(!recalls(&worker(log(RULE, 500)).file(path, format!("{top}- [x] Keep Zenith happy\n"))));
    }
    let fixture = worker(log(RULE, 500));
    let mail = serde_json::json!({ "to": AGENT, "subject": "Zenith called", "text": "Please look." });
    fixture.open().call_json("mail_send", mail).unwrap();
    assert!(recalls(&fixture));
}

#[test]
fn an_archive_gives_what_matches_and_nothing_else() {
    let fixture = worker(log(RULE, 300));
    let workspace = fixture.open();
    let archive = workspace.call(MemoryArchive::default()).unwrap().logs.remove(0).archive;
    let context = compile(&workspace, "Zenith called.");
    let status = |context: &Context, path: &str| {
        context.layers.iter().find(|it| it.path.as_deref() == Some(path)).unwrap().status
    };
    assert_eq!([status(&context, STATE), status(&context, &archive)], [LayerStatus::Kept, LayerStatus::Cut]);
    assert!(context.text.contains(RULE) && !context.text.contains("Run 100!"));
    for task in ["", "Tune the xylophone."] {
        assert_eq!(status(&compile(&workspace, task), &archive), LayerStatus::Dropped);
    }
    let model = RunOptions::with_provider(Arc::new(Scripted::always("Done.")));
    let ended = futures::executor::block_on(workspace.run(AGENT, Some("Tune the xylophone."), model)).unwrap();
    assert!(ended.notices.iter().all(|notice| !notice.contains("dropped")), "{:?}", ended.notices);
    fixture.write(&archive, b"Zenith\ncaf\xe9");
    let context = compile(&workspace, "Zenith called.");
    assert!(context.layers.iter().any(|it| it.reason.ends_with("not UTF-8 or UTF-16 text (line 2)")));
}

#[test]
fn a_log_that_just_fits_gives_way_to_a_match_in_its_archive() {
    let fixture = worker(words(3_975)).file(".agents/memory/team/worker/archive/state-1.md", entry(0, RULE));
    assert_eq!(compile(&fixture.open(), "Tune the xylophone.").layer("state").unwrap().status, LayerStatus::Kept);
    assert!(compile(&fixture.open(), TASK).text.contains(RULE));
}

#[test]
fn a_log_is_recalled_the_same_however_it_was_saved() {
    let clean = log(RULE, 1_500);
    let expected = compile(&worker(&clean).open(), TASK);
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf16, format!("---\nowner: me\n---\n\n{clean}").into_bytes()] {
        let fixture = worker(saved);
        settle();
        // The second workspace has only the saved index.
        for _ in 0..2 {
            assert_eq!(compile(&fixture.open(), TASK).text, expected.text);
        }
    }
}

#[test]
fn a_kept_index_gives_what_a_new_one_would_after_any_change() {
    let fixture = worker(log(RULE, 3_000));
    let workspace = fixture.open();
    let same_as_new = |must_hold: &str| {
        let expected = compile(&worker(fixture.read(STATE)).open(), TASK);
        assert!(expected.text.contains(must_hold), "{must_hold}");
        assert_eq!(compile(&fixture.open(), TASK).text, expected.text);
        assert_eq!(compile(&workspace, TASK).text, expected.text);
    };
    let append = |text: &str| {
        let entry = MemoryWrite { text: text.into(), squad: Some(AGENT.into()), agent: None, kind: MemoryKind::State };
        workspace.call(entry).unwrap();
    };
    settle();
    same_as_new(RULE);
    append("Zenith paid.");
    append("Zenith left.");
    same_as_new("Zenith paid.");
    // An edit that keeps the length, hidden between two entries that are appended.
    append("Another.");
    sleep(Duration::from_millis(30));
    fixture.write(STATE, fixture.read(STATE).replace("Sorted 1500 letters", "Zenith 1500 letters"));
    append("And another.");
    same_as_new("Zenith 1500 letters");
    settle();
    same_as_new(RULE);
    for file in fs::read_dir(fixture.path(".squads/state/cache/logs")).unwrap() {
        let path = file.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    same_as_new(RULE);
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_task_reads_little_of_a_large_log_even_after_it_has_grown() {
    let bytes_read = || {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
        counters.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse::<usize>().unwrap()
    };
    let log = log(RULE, 20_000);
    let (fixture, task) = (worker(&log), "Zenith called.");
    let workspace = fixture.open();
    settle();
    compile(&workspace, "Sort the letters.");
    let entry =
        MemoryWrite { text: "Zenith paid.".into(), squad: Some(AGENT.into()), agent: None, kind: MemoryKind::State };
    workspace.call(entry).unwrap();
    for (workspace, most) in [(workspace, log.len() / 10), (fixture.open(), log.len() * 3 / 4)] {
        let before = bytes_read();
        let context = compile(&workspace, task);
        assert!(context.text.contains(RULE) && context.text.contains("Zenith paid."));
        assert!(bytes_read() - before < most, "{} of {}", bytes_read() - before, log.len());
    }
}

#[test]
fn a_key_is_not_recalled_even_if_it_was_indexed_before_it_was_known() {
    let fixture = worker(log("Zenith's key is sk-planted-0123456789", 1_000));
    settle();
    assert!(compile(&fixture.open(), TASK).text.contains("sk-planted"));
    let fixture = fixture.var("OPENAI_API_KEY", "sk-planted-0123456789");
    let found = fixture.open().call(MemoryQuery { text: "zenith".into(), ..MemoryQuery::default() }).unwrap();
    assert!(found.passages[0].text.contains("Zenith's key is [redacted]"));
    assert!(compile(&fixture.open(), TASK).text.contains("Zenith's key is [redacted]"));
}

#[test]
fn why_says_where_a_text_is_and_what_became_of_it() {
    let fixture = worker(log(RULE, 500))
        .file(".agents/memory/team/other/state.md", "The door code changed.")
        .file(".agents/memory/daily-briefing.md", "Sales are up.");
    let why = |text: &str, task: &str| {
        let why = fixture.open().why(AGENT, text, options(task)).unwrap();
        let place = why.places.last().unwrap();
        (place.in_prompt, place.line, place.reason.clone())
    };
    assert_eq!(why("never  CLOSE issues", TASK), (true, 3, "it matches `issue`, `zenith`".into()));
    let unmatched = "it is not among the newest entries, and its entry has no word of the task";
    assert_eq!(why("never close", "77"), (false, 3, unmatched.into()));
    let (is_shown, line, reason) = why("Sorted 3 letters", "Sort the letters.");
    assert!(!is_shown && line == 22 && reason.starts_with("it matches `sort`, `letters`, but 49"), "{reason}");
    assert_eq!(why("door code", TASK), (false, 1, "no layer of this agent reads the file".into()));
    assert_eq!(why("sales are up", TASK), (false, 1, "a worker does not see it".into()));
    assert!(fixture.open().why(AGENT, "nowhere at all", options(TASK)).unwrap().places.is_empty());
}

#[test]
fn memory_tells_its_age_by_its_words_and_not_by_its_time_stamp() {
    let fixture =
        worker(log(RULE, 2)).file(".agents/memory/team/feedback.md", "---\nupdated: 2021-03-04\n---\nToo slow.");
    let context = compile(&fixture.open(), TASK);
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    assert!(context.text.contains("Last updated: 2021-03-04\n\nToo slow."));
    assert_eq!(context.text.matches(&today).count(), 1, "only the task tells today's date");
}
