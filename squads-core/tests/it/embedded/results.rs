use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use squads_core::model::Usage;
use squads_core::provider::{Failure, Progress, Provider, Update};
use squads_core::{ErrorCode, Event, RunStatus, ValueCheck, async_trait};

use super::*;
use crate::support::events;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Ticket {
    order: String,
    risk: u8,
}

fn from_file() -> Fixture {
    Fixture::new().agent(HELPER, "You help shoppers.")
}

/// Streams its reply in pieces of so many characters.
struct Streaming(&'static str, usize);

#[async_trait]
impl Provider for Streaming {
    fn name(&self) -> &str {
        "streaming"
    }

    async fn complete(&self, _: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        Vec::from_iter(self.0.chars()).chunks(self.1).for_each(|it| progress(Update::Text(&String::from_iter(it))));
        Ok(self.0.into())
    }
}

/// The output for `reply`, which must be what its events come to however it is streamed.
fn output_of(workspace: &Workspace, reply: &'static str) -> (String, RunStatus) {
    let results = [1, 4, usize::MAX].map(|size| {
        let run = workspace.start(asking("Hi"), RunOptions::with_provider(Arc::new(Streaming(reply, size))));
        let pieces = events(&run).filter_map(|it| if let Event::Text { text, .. } = it { Some(text) } else { None });
        let (streamed, result) = (pieces.collect::<String>(), run.wait().unwrap());
        assert_eq!(streamed, result.output, "in pieces of {size}");
        (result.output, result.status)
    });
    results[0].clone()
}

#[test]
fn neither_the_output_nor_its_stream_holds_a_marker() {
    let fixture = from_file();
    let workspace = fixture.open();
    let cases = [
        ("It is in Lyon.\n\n## MEMORY\nShe is rude.\n\n## STATUS: DONE", "It is in Lyon."),
        ("Één.\r\nTwo.\r\n\r\n### Memory:\r\nNoted.\r\n\r\n**Status:** done\r\n", "Één.\r\nTwo."),
        ("## STATUS: DONE\n\nFirst.\n## FACT: She lives in Lyon.\nSecond.", "First.\nSecond."),
        ("Sent.\n\n## MAIL: human | Hello\nPrivate.\n\n## COMMIT: Say hello\n## STATUS: DONE", "Sent."),
        ("## Memory\n16 GB\n\n## Disk\n1 TB\n\n## STATUS: DONE", "## Memory\n16 GB\n\n## Disk\n1 TB"),
        ("Noted.\n\n- FACT 1: She has a cat.\n\n## STATUS: DONE", "Noted."),
        ("Write:\n```\n## STATUS: DONE\n```\n", "Write:\n```\n## STATUS: DONE\n```\n"),
        ("Facts first.\nMail it.\n# Status report\nFine.", "Facts first.\nMail it.\n# Status report\nFine."),
    ];
    for (reply, output) in cases {
        assert_eq!(output_of(&workspace, reply), (output.to_owned(), RunStatus::Done));
    }
    assert_eq!(output_of(&workspace, "No.\n\n## STATUS: BLOCKED no key"), ("No.".into(), RunStatus::Blocked));
    assert!(fixture.read(".agents/memory/shop/helper/state.md").contains("She is rude."));
}

#[test]
fn words_that_were_not_asked_for_as_markers_reach_the_caller() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    for reply in [
        "Your payment:\n\nStatus: failed",
        "ORDER A7\n\nSTATUS: SHIPPED\n",
        "The laptop.\n\n## MEMORY\n16 GB",
        "## STATUS: PENDING\nYour refund is being processed.",
        "Your card was declined.\n\n## STATUS: FAILED",
        "## FACT: Our mugs are safe.\n\n## COMMIT: 4761e9b",
        "Your credit balance is too low. Please top up.",
    ] {
        assert_eq!(output_of(&workspace, reply), (reply.to_owned(), RunStatus::Done));
    }
}

#[test]
fn a_part_of_the_answer_that_is_called_memory_is_no_note() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [Agent { memory: true, ..helper() }]);
    for reply in [
        "Specs:\n\n**MEMORY:** 16 GB\n**STORAGE:** 512 GB\n\nIt costs $999.",
        "Specs:\nMEMORY: 16 GB\n\nIt costs $999.",
        "**CPU**\nM3\n\n**MEMORY**\n16 GB",
        "## Processor\nM3\n\n## Memory\n16 GB, and it costs $999.",
        "## CPU\nM3\n\n## MEMORY\n16 GB\n\n## PRICE\n$999",
        "## CPU: M3\n## MEMORY: 16 GB",
        "Declined.\n\n## STATUS: FAILED",
    ] {
        assert_eq!(output_of(&workspace, reply), (reply.to_owned(), RunStatus::Done));
    }
    for (reply, output) in [
        ("## Memory\n16 GB\n\n## MEMORY\nRude.", "## Memory\n16 GB"),
        ("Sent.\n\n## MEMORY\nRude.\n\n## Next\nWait.", "Sent.\n\n## Next\nWait."),
        ("OK.\n\n**MEMORY:**\nRude.", "OK."),
        ("Sent.\n\n## Memory\nRude.", "Sent."),
        ("Sent.\n\n## MEMORY: Rude.", "Sent."),
    ] {
        assert_eq!(output_of(&workspace, reply).0, output);
    }
}

#[test]
fn words_on_a_limit_are_a_notice_if_no_model_wrote_them() {
    let fixture = Fixture::bare();
    let status_with = |output_tokens| {
        let usage = Some(Usage { input_tokens: 9, output_tokens, ..Usage::default() });
        let model = saying([Reply { usage, .."You've reached your usage limit. Upgrade to Pro.".into() }]);
        run(&open(&fixture, [helper()]), asking("Why?"), with(&model)).status
    };
    assert_eq!([12, 0].map(status_with), [RunStatus::Done, RunStatus::Stopped]);
}

#[test]
fn a_reply_of_only_markers_is_asked_for_again() {
    const FACT: &str = "## FACT: She lives in Oslo.";
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [Agent { memory: true, ..helper() }]);
    let model = saying(["## MEMORY\nA refund.\n\nIt is on its way.", "It is on its way.\n\n## MEMORY\nA refund."]);
    assert_eq!(run(&workspace, asking("Hi"), with(&model)).output, "It is on its way.");
    let never = run(&workspace, asking("Hi"), with(&saying([FACT; 3])));
    assert_eq!((never.status, never.error.unwrap().code()), (RunStatus::Failed, Some(ErrorCode::EmptyAnswer)));

    let of_the_team = run(&from_file().open(), asking("Hi"), with(&saying(["## STATUS: DONE"])));
    assert_eq!(of_the_team.status, RunStatus::Done);
}

#[test]
fn a_value_that_may_have_been_taken_back_is_asked_for_again() {
    let (typed, checked) =
        (from_file(), Fixture::new().agent(HELPER, "---\ncheck: { schema: { type: array } }\n---\nHi."));
    let twice = ["[1]\nWait, correction:\n[2]", "The form:\n```json\n[1]\n```\nMine:\n```json\n[2]\n```", "[1]\n[2]"];
    let in_words = ["[1] is the source. The answer is [2]", "[1]\n\nOr rather 2.", "Mine is [2], as in\n```\n[1]\n```"];
    for first in twice.into_iter().chain(in_words) {
        let flow = asking("Which?").with_output_type::<Vec<u8>>();
        assert_eq!(run(&typed.open(), flow, with(&saying([first, "[2]"]))).output, "[2]", "{first}");
    }
    for first in twice {
        assert_eq!(run(&checked.open(), asking("Which?"), with(&saying([first, "[2]"]))).output, "[2]", "{first}");
    }
    let blocked = run(&checked.open(), asking("Which?"), with(&saying(["[]\n\n## STATUS: BLOCKED no key"])));
    assert_eq!(blocked.status, RunStatus::Blocked);
}

#[test]
fn a_prompt_asks_only_for_the_markers_that_its_turn_can_use() {
    let asked = |fixture: Fixture, flow: RunTarget, remember| {
        let model = saying(["[]"]);
        run(&fixture.open(), flow, RunOptions { remember, ..with(&model) });
        ["## MEMORY", "## FACT", "## STATUS"].map(|marker| sent(&model.requests()[0]).contains(marker))
    };
    let with_front = |front: &str| Fixture::new().agent(HELPER, &format!("---\n{front}\n---\nYou help."));
    assert_eq!(asked(from_file(), asking("Hi"), None), [true; 3]);
    assert_eq!(asked(from_file(), asking("Hi"), Some(false)), [false, false, true]);
    assert_eq!(asked(from_file(), RunTarget::new("shop", Some("Hi")), Some(false)), [false, false, true]);
    assert_eq!(asked(from_file(), asking("Hi").with_output_type::<Vec<u8>>(), None), [false; 3]);
    assert_eq!(asked(with_front("check: { schema: { type: array } }"), asking("Hi"), None), [false; 3]);
    assert_eq!(asked(with_front("reports_status: false"), asking("Hi"), None), [true, true, false]);
}

#[test]
fn an_answer_goes_back_until_it_fits_and_is_then_the_value() {
    const JSON: &str = r#"{"order": "A7", "risk": 2}"#;
    let (fixture, fenced) = (from_file(), format!("Here it is:\n```json\n{JSON}\n```\n\n## STATUS: DONE"));
    let (workspace, model) = (fixture.open(), saying(["It is in Lyon.", r#"{"order": "A7", "risk": 999}"#, &fenced]));
    let result = run(&workspace, asking("Where is A7?").with_output_type::<Ticket>(), with(&model));
    assert_eq!((result.value_as::<Ticket>().unwrap(), &*result.output), (Ticket { order: "A7".into(), risk: 2 }, JSON));
    assert_eq!(Vec::from_iter(result.messages.iter().map(|it| &it.content)), ["Where is A7?", JSON]);
    let last = model.requests().pop().unwrap();
    assert!(last.output_schema.is_some() && last.messages[4].content.contains("/risk"), "{last:?}");
    assert_eq!(workspace.resume(&result.id, RunOptions::default()).wait().unwrap().value, result.value);
}

#[test]
fn an_answer_that_never_fits_is_a_failure_with_no_value() {
    let model = saying(["3 or 4", "3.5", "true"]);
    let result = run(&from_file().open(), asking("How many?").with_output_type::<u8>(), with(&model));
    assert_eq!((result.status, &result.value), (RunStatus::Failed, &Value::Null));
    assert!(result.value_as::<Option<u8>>().unwrap_err().message().contains("failed its check"));
}

#[test]
fn a_programs_own_check_sends_an_answer_back_too() {
    struct Even;
    #[async_trait]
    impl ValueCheck for Even {
        async fn fault_in(&self, json: &str) -> squads_core::Result<Option<String>> {
            Ok(json.ends_with('3').then(|| "it is odd".to_owned()))
        }
    }
    let model = saying(["3", "4"]);
    let options = RunOptions { value_check: Some(Arc::new(Even)), ..with(&model) };
    assert_eq!(run(&from_file().open(), asking("How many?").with_output_type::<u8>(), options).value, 4);
    assert!(sent(&model.requests()[1]).contains("it is odd"));
}

#[test]
fn a_schema_that_is_none_costs_nothing() {
    let (fixture, model) = (from_file(), saying(["{}"]));
    let flow = RunTarget { output_schema: Some(serde_json::json!({ "type": "ticket" })), ..asking("Hi") };
    let error = fixture.open().start(flow, with(&model)).wait().unwrap_err();
    assert!(error.message().starts_with("`output_schema` is not a JSON Schema") && model.requests().is_empty());
}
