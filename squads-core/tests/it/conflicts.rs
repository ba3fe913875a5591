//! A merge that git left unfinished in memory stops nobody, loses nothing and never passes for fact.

use std::sync::Arc;

use squads_core::providers::Scripted;
use squads_core::{CompileOptions, Context, RunOptions, RunStatus};

use crate::support::{Fixture, words};

const STATE: &str = ".agents/memory/mail/sorter/state.md";
const CONFLICT: &str = "<<<<<<< HEAD\nTray 3.\n||||||| base\nTray 1.\n=======\nTray 4.\n>>>>>>> main\n";

fn with(path: &str, text: &str) -> Fixture {
    Fixture::new().agent("mail/sorter", "Sort.").file(path, text)
}

fn compile(fixture: &Fixture) -> Arc<Context> {
    let options =
        CompileOptions { max_tokens: Some(900), task: Some("Which tray?".into()), ..CompileOptions::default() };
    fixture.open().compile("mail/sorter", options).unwrap()
}

fn conflicted(context: &Context) -> Vec<&str> {
    context.layers.iter().filter(|layer| layer.has_conflict()).filter_map(|layer| layer.path.as_deref()).collect()
}

#[test]
fn both_versions_reach_the_prompt_with_words_for_markers_and_the_receipt_says_so() {
    let long = words(20_000);
    for (path, text) in [
        (STATE, format!("Title\n=======\n\n{CONFLICT}")),
        (STATE, format!("{long}\n{CONFLICT}").replace('\n', "\r\n")),
        (STATE, CONFLICT.replace("Tray 3.", &format!("{long}\nTray 3."))),
        (".agents/memory/mail/priorities.md", CONFLICT.replace("Tray 4.", &format!("Tray 4.\n{long}"))),
        (".agents/wiki/trays.md", CONFLICT.to_owned()),
    ] {
        let context = compile(&with(path, &text));
        assert_eq!(conflicted(&context), [path]);
        for kept in ["Tray 3.", "Tray 4.", "take none as settled", "The other version"] {
            assert!(context.text.contains(kept), "{kept}: {}", context.text);
        }
        assert!(["<<<<<<<", "|||||||", ".\n=======", ">>>>>>>"].iter().all(|marker| !context.text.contains(marker)));
        assert_eq!(context.text.contains("Title\n======="), text.starts_with("Title"));
    }
}

#[test]
fn a_conflict_in_a_code_fence_is_a_sample() {
    let context = compile(&with(STATE, &format!("```\n{CONFLICT}```\n")));
    assert!(context.text.contains(CONFLICT) && conflicted(&context).is_empty());
}

#[test]
fn a_run_goes_on_and_names_the_file_and_leaves_the_conflict_for_a_person() {
    let fixture = with(STATE, CONFLICT);
    let options = RunOptions::with_provider(Arc::new(Scripted::always("Sorted.")));
    let result = futures::executor::block_on(fixture.open().run("mail/sorter", None, options)).unwrap();
    assert_eq!(result.status, RunStatus::Done);
    assert!(
        result.notices.iter().any(|it| it.contains(STATE) && it.contains("merge conflict")),
        "{:?}",
        result.notices
    );
    assert!(fixture.read(STATE).contains(CONFLICT) && fixture.read(STATE).contains("Sorted."));
}
