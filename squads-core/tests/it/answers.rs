//! A reply that is no success, or no answer at all, never ends a run as done, however a model spells it.

use std::sync::Arc;

use squads_core::flows::{RunPipeline, RunTarget};
use squads_core::providers::Scripted;
use squads_core::{ErrorKind, Event, RunOptions, RunResult, RunStatus};

use crate::support::Fixture;

fn team() -> Fixture {
    Fixture::new().agent("team/worker", "Work.").agent("team/verifier", "Check.")
}

fn run(fixture: &Fixture, target: &str, model: Scripted) -> (RunResult, Vec<String>) {
    let model = Arc::new(model);
    let result = fixture
        .open()
        .start(RunTarget::new(target, Some("Do it.")), RunOptions::with_provider(model.clone()))
        .untyped()
        .wait();
    (result.unwrap(), model.requests().iter().map(|request| request.agent["team/".len()..].to_owned()).collect())
}

fn answering(reply: &str) -> RunResult {
    run(&team(), "team/worker", Scripted::always(reply)).0
}

#[test]
fn a_status_counts_in_any_spelling_where_a_reply_signs_off_and_nowhere_else() {
    let blocked = [
        "## STATUS: BLOCKED no key to the tray",
        "BLOCKED: no key to the tray",
        "**STATUS:** blocked",
        "I could not.\n\n**Status:** BLOCKED no access",
        "I could not.\n\n## STATUS: ⛔ BLOCKED no access\n\n## MEMORY\nNo access.",
        "I could not.\n\n## Status: Blocked",
        "I could not.\n\n## Status\n\nBlocked: no access",
        "**Status:** BLOCKED\n\nI have no access.\n\n## Details\nNone.",
        "不行。\n\n**状态：** 阻塞",
        "I could not.\n\n**Status:** BLOCKED\n\n## Next steps\nGive me access.",
        "**Status:** Blocked\n**Reason:** no access",
        "**BLOCKED:** no access",
    ];
    let failed = [
        "## STATUS: FAILED",
        "It broke.\n\nStatus: failed.",
        "Half.\n\n## STATUS: PARTIAL\n\nMore tomorrow.",
        "Half.\n\n**Status:** PARTLY there",
        "**Status:** ❌ Failed\n\nThe tests do not compile.",
        "STATUS: UNABLE TO COMPLETE\nNo access.",
        "## STATUS - FAILED",
        "## STATUS: PERHAPS",
        "`## STATUS: ERROR`",
        "## STATUS: DONE | CONTINUE | BLOCKED",
        "## STATUS: FAILED\n\n## MEMORY\nStatus: done",
    ];
    let done = [
        "Sorted.",
        "Sorted.\n\n## STATUS: ✅ Completed",
        "Sorted.\n\n## STATUS: DONE (nothing is BLOCKED)",
        "I was blocked, then done.\nStatus: blocked tickets fell.",
        "# Report\n\n## Status: Blocked\n\nThe supplier is late.\n\n## Next\nCall them.",
        "# Report\n\n## Status: Blocked\n\nThe supplier is late.",
        "**Order:** A7\n**Status:** Failed",
        "**Order ID:** 7\n**Status:** Shipped",
        "### Ticket 7\n**Status:** Blocked\n\nThe supplier is late.",
        "All is up.\n\n**Status:** Healthy",
        "**Status:** Error handling added",
        "## STATUS: Task completed",
        "- Status: BLOCKED",
        "The server said:\nSTATUS: 200 OK\nSo it works.",
        "The file says:\n```\n## STATUS: BLOCKED x\n```\n> BLOCKED: y\n> ## STATUS: FAILED",
        "## STATUS: BLOCKED at first\n\n## STATUS: DONE",
    ];
    for (replies, status) in
        [(&blocked[..], RunStatus::Blocked), (&failed, RunStatus::Failed), (&done, RunStatus::Done)]
    {
        for reply in replies {
            let result = answering(reply);
            assert_eq!(result.status, status, "{reply}: {:?}", result.error);
        }
    }
}

#[test]
fn only_an_approval_passes_and_a_verdict_that_cannot_be_read_is_asked_for_once_more() {
    let approvals = [
        "## VERDICT: APPROVED",
        "**Verdict:** ✅ Approved with minor notes",
        "## Verdict\n\n**PASS**",
        "Sound.\n\nAPPROVED",
        "结论：通过",
        "结论：通过，未发现问题",
        "## VERDICT: APPROVED - all tests pass after the fix",
        "## VERDICT: APPROVED (no errors or warnings)",
        "## VERDICT: APPROVED - invalid input is now rejected",
        "## VERDICT: APPROVED\n## STATUS: VERIFIED",
    ];
    let rejections = [
        "**Verdict:** REJECTED",
        "## Verdict\n\nREJECTED",
        "## VERDICT: ❌ REJECTED",
        "## VERDICT: REQUEST_CHANGES",
        "## VERDICT: NOT APPROVED",
        "## VERDICT: REJECTED (APPROVED only once the sum is right)",
        "The sum is wrong.\n\n**NOT APPROVED**",
        "总数有误。\n\n不通过",
        "## VERDICT：不通过\n\n## MEMORY\nVerdict: approved last week",
    ];
    let doubts = [
        "Looks fine to me.",
        "## VERDICT: APPROVED or REJECTED",
        "## VERDICT: APPROVED once the sum is right",
        "## VERDICT: APPROVED?",
        "## VERDICT: APPROVED\n\n## VERDICT: MAYBE",
        "Verdict: rejected\n\nVerdict: approved",
        "> ## VERDICT: APPROVED",
        "结论：通过率只有40%",
        "Verdict: Pass rate is 40%, far too low.",
        "## VERDICT: APPROVED: NO",
        "## VERDICT: APPROVED ❌",
        "## VERDICT: APPROVED with required changes",
        "## VERDICT: APPROVED, however the sum is wrong",
        "## VERDICT: APPROVED\n\nActually no. NOT APPROVED: the test fails.",
        "## VERDICT: REJECTED\nOnce fixed I will say:\n## VERDICT: APPROVED",
        "The worker wrote:\nDecision: approved the refund",
        "The fix is wrong.\n\nLint:\nPASS",
        "## Tests\n3 failing.\n\n## Style\nLGTM",
    ];
    for (verdicts, status, calls) in [
        (&approvals[..], RunStatus::Done, "worker verifier"),
        (&rejections, RunStatus::Failed, "worker verifier worker verifier"),
        (&doubts, RunStatus::Failed, "worker verifier verifier worker verifier verifier"),
    ] {
        for verdict in verdicts.iter().copied() {
            let model = Scripted::from_fn(move |request| {
                Ok(if request.agent == "team/worker" { "Mended." } else { verdict }.into())
            });
            let (result, called) = run(&team(), "team", model);
            assert_eq!((result.status, &*called.join(" ")), (status, calls), "{verdict}");
        }
    }
    let late = Scripted::always("Mended.").then("team/verifier", "Fine.").then("team/verifier", "## VERDICT: APPROVED");
    assert_eq!(run(&team(), "team", late).0.status, RunStatus::Done);
}

#[test]
fn a_status_that_is_not_known_is_asked_about_once() {
    let model = Scripted::always("## STATUS: DONE").then("team/worker", "Sent.\n\n## STATUS: SHIPPED");
    let (result, called) = run(&team(), "team/worker", model);
    assert_eq!((result.status, called.len()), (RunStatus::Done, 2));
    assert_eq!(result.output, "Sent.");
}

#[test]
fn a_stage_that_gives_up_saves_nothing() {
    let fixture = team().file(".agents/squads/team/agency.md", "agents:\n  - {role: worker, file: worker.md}\n");
    let options = RunOptions::with_provider(Arc::new(Scripted::always("I have no source.\n\n## STATUS: FAILED")));
    let result = fixture.open().start(RunPipeline::default(), options).wait().unwrap();
    assert!(result.status == RunStatus::Failed && !fixture.path("workspace/team/worker.md").exists(), "{result:?}");
}

#[test]
fn a_member_that_says_it_failed_fails_its_squad() {
    let model = Scripted::always("## VERDICT: APPROVED").then("team/worker", "No luck.\n\n## STATUS: FAILED");
    assert_eq!(run(&team(), "team", model).0.status, RunStatus::Failed);
}

#[test]
fn a_call_written_as_text_is_asked_for_again_and_is_never_an_answer_or_a_memory() {
    let calls = [
        "Saving it.\n<tool_call>\n<function=file_write>\n<parameter=path>a</parameter>\n</function>\n</tool_call>",
        r#"<tool_call>{"name": "save", "arguments": {}}</tool_call>"#,
        r#"{"name": "file_write", "arguments": {"path": "a", "content": "b"}}"#,
        "{\n  \"type\": \"function\",\n  \"name\": \"file_read\",\n  \"parameters\": {\"path\": \"a\"}\n}\n\n## STATUS: DONE",
        "I will read it.\n```json\n[{\"name\": \"file_read\", \"arguments\": {\"path\": \"a\"}}]\n```",
        r#"{"tool_calls": [{"id": "c1", "function": {"name": "shell", "arguments": "{}"}}]}"#,
        r#"Reading. [TOOL_CALLS]file_read[ARGS]{"path": "a"}"#,
        r#"<|python_tag|>{"name": "shell", "parameters": {}}"#,
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>file_read<｜tool▁sep｜>{}",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.shell:0",
        "<|channel|>commentary to=functions.file_read <|message|>{}",
        "<function_calls>\n<invoke name=\"Write\">\n</invoke>\n</function_calls>",
        "```tool_code\nprint(file_read(path=\"a\"))\n```",
        "[file_write(path=\"a\", content=\"b\")]",
        "Thought: I need it.\nAction: file_read\nAction Input: {\"path\": \"a\"}",
        "I will save it: {\"arguments\": {\"path\": \"a\"}, \"name\": \"file_write\"}\n\nI have saved it.",
        "<file_write>\n<path>a</path>\n</file_write>",
    ];
    for call in calls {
        let fixture = team();
        let (result, called) = run(&fixture, "team/worker", Scripted::always(call));
        assert_eq!((result.status, called.len()), (RunStatus::Failed, 3), "{call}");
        assert!(!fixture.path(".agents/memory/team/worker/state.md").exists());
    }
    assert_eq!(
        run(&team(), "team/worker", Scripted::always("Saved.").then("team/worker", calls[0])).0.output,
        "Saved."
    );

    for answer in [
        "Qwen wraps a call of file_write in `<tool_call>` tags.",
        "It looks like this:\n```xml\n<tool_call>file_write</tool_call>\n```\nThe server parses that.",
        r#"{"name": "Ana", "arguments": ["the shell is slow"]}"#,
        "I used file_write(path=\"a\") twice.",
        "To read a file, call:\n```python\nfile_read(path=\"a\")\n```",
        "Done, in the shell.\n\nprint(total=3)",
    ] {
        assert_eq!(answering(answer).output, answer);
    }
}

#[test]
fn the_notice_of_a_limit_is_no_answer() {
    for notice in [
        "You have hit your session limit, resets 4pm",
        "You've hit your limit · resets 4pm (UTC)",
        "Claude AI usage limit reached|1767225600",
        "5-hour limit reached ∙ resets 3am",
        "Error: Your credit balance is too low to access the API.",
        "You exceeded your current quota, please check your plan.",
        "账户余额不足，请充值",
        "You're out of extra usage · resets 4pm",
        "Sorry, you have exhausted your daily quota on this model.",
        "Limit reached · resets 4pm",
    ] {
        let result = answering(notice);
        assert_eq!(
            (result.status, result.error.map(|it| it.kind())),
            (RunStatus::Stopped, Some(ErrorKind::Quota)),
            "{notice}"
        );
    }
    assert_eq!(answering("Invalid API key · Please run /login").error.unwrap().kind(), ErrorKind::Auth);
    for answer in [
        "The usage limit is 40 calls.",
        "Quota exceeded by 12% in Q3.",
        "Invalid API key errors now return 401.",
        "You have reached your credit limit, Ana.",
        "余额不足时，系统会提示用户充值。",
        "You have reached your monthly limit.\n\n## STATUS: DONE",
    ] {
        assert_eq!(answering(answer).status, RunStatus::Done, "{answer}");
    }
}

#[test]
fn reasoning_is_no_part_of_the_answer_however_it_is_marked() {
    for reply in [
        "<think>\n## STATUS: BLOCKED perhaps\n</think>\n\nSorted.",
        "The template opened it.\n</think>\n\nSorted.",
        "<thinking>One.</thinking><think>Two.</think>Sorted.",
        "[THINK]Hm.[/THINK]Sorted.",
        "◁think▷Hm.◁/think▷Sorted.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Sorted.",
        "<|begin_of_thought|>Hm.<|end_of_thought|>\n<|begin_of_solution|>Sorted.<|end_of_solution|>",
        "Sorted.\n<think>Or was it?</think>",
    ] {
        let result = answering(reply);
        assert_eq!((result.status, &*result.output), (RunStatus::Done, "Sorted."), "{reply}");
    }
    assert_eq!(answering("<think>\nLet me see").status, RunStatus::Failed);
    for answer in [
        "Use <think> and </think>.",
        "It cuts up to the tag (</think>) and keeps the rest.",
        "The stream ends with\n</think>\nand then the answer.",
        "The tags are:\n<think> opens reasoning",
        "It ends with `</think>`.",
        "So:\n```\n<think>\nHm.\n</think>\n```",
    ] {
        assert_eq!(answering(answer).output, answer);
    }

    let options = RunOptions::with_provider(Arc::new(Scripted::always("<think>Hm.</think>\nSorted.")));
    let fixture = team();
    let run = fixture.open().start(RunTarget::new("team/worker", None), options);
    let events = std::iter::from_fn(|| futures::executor::block_on(run.next_event()));
    assert_eq!(
        events.filter_map(|it| if let Event::Text { text, .. } = it { Some(text) } else { None }).collect::<String>(),
        "Sorted."
    );
}
