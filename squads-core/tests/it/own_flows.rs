//! What a program's own flows are written with: scopes, children, operations, effects and attachments.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use squads_core::flow::{ApprovalRequest, ChildOptions, Flow, Outcome, Run, Step};
use squads_core::flows::RunTarget;
use squads_core::ops::{Approvals, SquadPause, TaskAdd, TaskList};
use squads_core::provider::{Attachment, ProviderTurn, Reply};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, Result, RunOptions, RunStatus};

use crate::support::{Fixture, calling, words};

const AGENT: &str = "team/worker";

fn team() -> Fixture {
    Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\n---\nYou work.")
}

fn options(model: &Arc<Scripted>) -> RunOptions {
    RunOptions::with_provider(model.clone())
}

fn out_of_quota() -> Error {
    Error::new(ErrorKind::Quota, "the quota is used up")
}

/// Defines a flow with no parameters.
macro_rules! flow {
    ($name:ident -> $output:ty, |$run:ident| $body:block) => {
        #[derive(Serialize, Deserialize, JsonSchema)]
        struct $name;

        impl Flow for $name {
            const NAME: &'static str = stringify!($name);
            type Output = $output;

            async fn play(&self, $run: &Run) -> Result<Outcome<$output>> {
                Ok(Outcome::default().with($body))
            }
        }
    };
}

flow!(Chatter -> usize, |run| {
    for number in 0..20 {
        run.step(Step::new(format!("turn-{number}"), AGENT, "Talk.")).await?;
    }
    run.steps().len()
});

#[test]
fn a_key_is_used_once_in_each_scope() {
    flow!(Twice -> (), |run| {
        for scope in ["a", "b", "a"] {
            run.scope(scope).step(Step::new("turn", AGENT, "Talk.")).await?;
        }
    });
    let model = Arc::new(Scripted::always("Fine."));
    let result = team().open().start(Twice, options(&model)).wait().unwrap();
    assert!(result.error.unwrap().message().contains("the key `a/turn` twice"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_child_stops_at_its_own_cap_and_its_parent_at_the_runs() {
    flow!(Parent -> (RunStatus, usize, usize), |run| {
        let options = ChildOptions { budget: Some("$0.05".parse()?), ..ChildOptions::default() };
        let capped = run.child_with("capped", Chatter, options).await?;
        assert!(capped.cost.is_some_and(|cost| cost <= "$0.05".parse().unwrap()));
        (capped.status, capped.steps.len(), run.child("free", Chatter).await?.into_details()?)
    });
    let (fixture, model) = (team(), Arc::new(Scripted::always(words(1_000)).priced()));
    let tight = RunOptions { budget: Some("$0.15".parse().unwrap()), ..options(&model) };
    let stopped = fixture.open().start(Parent, tight).wait().unwrap();
    assert_eq!((stopped.status, stopped.details), (RunStatus::Stopped, None));

    let wide = RunOptions { budget: Some("$5".parse().unwrap()), ..options(&model) };
    let (status, capped, free) =
        fixture.open().resume_own::<Parent>(&stopped.id, wide).wait().unwrap().details.unwrap();
    assert_eq!((status, free, model.requests().len()), (RunStatus::Stopped, 20, capped + 20));
    assert!((1..5).contains(&capped), "{capped}");
}

#[test]
fn a_built_in_flow_can_be_a_child_and_keeps_its_rules() {
    flow!(Parent -> bool, |run| {
        let first = run.child("first", RunTarget::new(AGENT, None)).await?.into_details()?;
        run.call("pause", SquadPause { squad: "team".into(), ..SquadPause::default() }).await?;
        let refusal = run.child("second", RunTarget::new(AGENT, None)).await.and_then(|it| it.into_details());
        assert!(refusal.unwrap_err().message().contains("team is paused"));
        first.continues
    });
    let model = Arc::new(Scripted::always("Half.\n\n## STATUS: CONTINUE"));
    assert_eq!(team().open().start(Parent, options(&model)).wait().unwrap().details, Some(true));
}

flow!(Planner -> (String, String), |run| {
    let task = run.call("task", TaskAdd { title: "Sweep".into(), ..TaskAdd::default() }).await?;
    let sent = run.effect("send", "pretended".to_owned(), async || Ok("sent".to_owned())).await?;
    run.step(Step::new("turn", AGENT, "Talk.")).await?;
    (task.title, sent)
});

#[test]
fn an_operation_is_done_once_however_often_its_run_is_resumed() {
    let (fixture, model) = (team(), Arc::new(Scripted::always("Fine.").then_fail(AGENT, out_of_quota())));
    let stopped = fixture.open().start(Planner, options(&model)).wait().unwrap();
    let resumed = fixture.open().resume_own::<Planner>(&stopped.id, options(&model)).wait().unwrap();
    assert_eq!((stopped.status, resumed.details), (RunStatus::Stopped, Some(("Sweep".into(), "sent".into()))));
    assert_eq!(fixture.open().call(TaskList::default()).unwrap().tasks.len(), 1);
}

#[test]
fn a_rehearsal_gets_what_an_effect_says_and_changes_nothing() {
    let fixture = team();
    let result = fixture.open().start(Planner, RunOptions { rehearse: true, ..RunOptions::default() }).wait().unwrap();
    assert_eq!(result.details, Some(("Sweep".into(), "pretended".into())));
    assert!(fixture.open().call(TaskList::default()).unwrap().tasks.is_empty());
}

#[test]
fn attachments_and_the_providers_own_turn_outlive_the_process() {
    flow!(Look -> (), |run| {
        let attachments = vec![Attachment::new("image/png", fastrand::u64(..).to_be_bytes())];
        run.step(Step { attachments, ..Step::new("look", AGENT, "What is this?") }).await?;
    });
    let turn = ProviderTurn { source: "scripted".into(), turn: json!([{ "signature": "s" }]), tokens: 0 };
    let mut first = Reply { provider_turn: Some(turn.clone()), ..calling("file_read", json!({ "path": "a" })) };
    first.tool_calls[0].id = "call-a".into();
    let model = Arc::new(Scripted::always("A cat.").then(AGENT, first).then_fail(AGENT, out_of_quota()));
    let fixture = team();
    let stopped = fixture.open().start(Look, options(&model)).wait().unwrap();
    assert_eq!(fixture.open().resume_own::<Look>(&stopped.id, options(&model)).wait().unwrap().status, RunStatus::Done);

    let [before, _, after] = &model.requests()[..] else { panic!("the first call is not made again") };
    let attached = |request: &squads_core::provider::Request| {
        Vec::from_iter(request.messages.iter().flat_map(|it| it.attachments.clone()))
    };
    assert_eq!((attached(before).len(), attached(before)), (1, attached(after)));
    assert_eq!(
        Vec::from_iter(after.messages.iter().filter_map(|it| Some(&it.provider_turn.as_ref()?.turn))),
        [&turn.turn]
    );
}

#[test]
fn a_failure_that_the_flow_went_on_from_is_the_same_on_every_play() {
    flow!(Pay -> String, |run| {
        let by_card = async || match run.store().root().join("card-works").exists() {
            true => Ok("card".to_owned()),
            false => Err(Error::failed("declined")),
        };
        let paid = run.effect("card", String::new(), by_card).await.unwrap_or("invoice".into());
        let refusal = run.call("pause", SquadPause { squad: "late".into(), ..SquadPause::default() }).await.unwrap_err();
        run.step(Step::new("turn", AGENT, "Talk.")).await?;
        format!("{paid}, {:?}", refusal.kind())
    });
    let (fixture, model) = (team(), Arc::new(Scripted::always("Fine.").then_fail(AGENT, out_of_quota())));
    let stopped = fixture.open().start(Pay, options(&model)).wait().unwrap();
    let fixture = fixture.file("card-works", "").agent("late/comer", "You are new.");
    let resumed = fixture.open().resume_own::<Pay>(&stopped.id, options(&model)).wait().unwrap();
    assert_eq!(resumed.details.as_deref(), Some("invoice, Failed"));
}

#[test]
fn an_effects_value_is_refused_rather_than_altered() {
    flow!(Fetch -> String, |run| {
        run.effect("next", String::new(), async || Ok("?page_token=x7Kq9Zr2Lm4Vb8Nc".to_owned())).await?
    });
    let fixture = team().var("PAGE_TOKEN", "x7Kq9Zr2Lm4Vb8Nc");
    let refusal = fixture.open().start(Fetch, RunOptions::default()).wait().unwrap().error.unwrap();
    assert!(refusal.message().contains("`next` holds the value of PAGE_TOKEN"), "{refusal}");
}

#[test]
fn a_child_with_no_details_is_done_and_a_panic_can_be_resumed() {
    flow!(Quiet -> (), |run| {
        run.step(Step::new("turn", AGENT, "Talk.")).await?;
    });
    flow!(Parent -> (), |run| {
        run.child("quiet", Quiet).await?.into_details()?;
        assert!(run.store().root().join("mended").exists(), "not mended");
    });
    let (fixture, model) = (team(), Arc::new(Scripted::always("Fine.")));
    let broken = fixture.open().start(Parent, options(&model)).wait().unwrap();
    assert_eq!(broken.error.unwrap().message(), "the run panicked: not mended");
    fixture.write("mended", "");
    let resumed = fixture.open().resume_own::<Parent>(&broken.id, options(&model)).wait().unwrap();
    assert_eq!((resumed.status, model.requests().len()), (RunStatus::Done, 1));
}

#[test]
fn a_bookmark_keeps_what_was_paid_for_but_no_failure_and_nothing_that_was_only_read() {
    flow!(Job -> Vec<String>, |run| {
        let mut said = vec![run.read("note", || Ok(std::fs::read_to_string(run.store().root().join("note")).unwrap())).await?];
        for key in ["paid", "failed"] {
            said.push(run.step(Step::new(key, AGENT, key)).await.map_or("nothing".into(), |answer| answer.text));
        }
        run.step(Step::new("last", AGENT, "Talk.")).await?;
        said
    });
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Night(serde_json::Value);
    impl Flow for Night {
        const NAME: &'static str = "night";
        type Output = serde_json::Value;

        async fn play(&self, run: &Run) -> Result<Outcome<Self::Output>> {
            let continues = serde_json::from_value(self.0["bookmark"].clone()).unwrap();
            let options = ChildOptions { unattended: true, continues, ..ChildOptions::default() };
            Ok(Outcome::default().with(json!(run.child_with("job", Job, options).await?)))
        }
    }
    let fixture = team().file("note", "old");
    let model = Scripted::always("Again.").then(AGENT, "First.").then(AGENT, " ").then_fail(AGENT, out_of_quota());
    let model = Arc::new(model);
    let first = fixture.open().start(Night(json!({})), options(&model)).wait().unwrap().details.unwrap();
    fixture.write("note", "new");
    let second = fixture.open().start(Night(first), options(&model)).wait().unwrap().details.unwrap();
    assert_eq!(second["details"], json!(["new", "First.", "Again."]));
}

#[test]
fn a_run_that_is_over_leaves_no_request_for_approval() {
    flow!(Asking -> (), |run| {
        let (agent, action) = (AGENT.into(), "publish".into());
        run.approval("consent", ApprovalRequest { agent, action, ..ApprovalRequest::default() }).await?;
    });
    flow!(Parent -> RunStatus, |run| {
        run.child_with("child", Asking, ChildOptions { unattended: true, ..ChildOptions::default() }).await?.status
    });
    let fixture = team();
    assert_eq!(fixture.open().start(Parent, RunOptions::default()).wait().unwrap().details, Some(RunStatus::Waiting));
    assert_eq!(json!(fixture.open().call(Approvals::default()).unwrap())["approvals"], json!([]));
}
