//! Flows whose steps a program sends one by one, as Python and Node do.

use serde_json::json;
use squads_core::model::{Memory, Money};
use squads_core::ops::memory::MemoryErase;
use squads_core::ops::{RunShow, Runs, Stop};
use squads_core::{Driver, Error, ErrorKind, Event, Result, RunStatus};

use super::*;
use crate::support::events;

fn step(driver: &Driver, name: &str, task: &str, options: RunOptions) -> Result<RunResult> {
    driver.child(name, "run", json!({ "target": HELPER, "task": task }), options)?.wait()
}

/// The value of the effect, and whether it was acted out.
fn effect(driver: &Driver, name: &str, value: Option<&str>) -> (Result<String>, bool) {
    let (part, mut has_acted) = (driver.effect(name), false);
    for event in events(&part) {
        if let Event::Question { key, .. } = event {
            has_acted = true;
            part.reply(&key, value.map(str::to_owned)).unwrap();
        }
    }
    (part.wait().map(|result| result.output), has_acted)
}

fn enter<T>(workspace: &Workspace, options: RunOptions, body: impl FnOnce(&Driver) -> T) -> (T, RunResult) {
    let (run, driver) = workspace.drive(options);
    let value = body(&driver);
    driver.end(None);
    (value, run.wait().unwrap())
}

fn fine() -> Arc<Model> {
    Model::new(|_| Ok("Fine.".into()))
}

#[test]
fn a_finished_flow_can_be_entered_again_and_does_only_what_is_new() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    let body = |driver: &Driver| {
        let plan = step(driver, "plan", "Plan it", RunOptions::default()).unwrap();
        let (saved, has_acted) = effect(driver, "save", Some("12345678901234567890123"));
        (json!(plan), saved.unwrap(), has_acted)
    };
    let ((plan, saved, has_acted), first) = enter(&workspace, model.named("report"), body);
    assert_eq!((first.status, has_acted, &plan["messages"][1]["content"]), (RunStatus::Done, true, &json!("Fine.")));
    let (again, second) = enter(&workspace, model.named("report"), |driver| {
        // A name may look like the keys inside another step.
        step(driver, "plan/shop/helper", "Judge it", RunOptions::default()).unwrap();
        body(driver)
    });
    assert_eq!((again, second.id, second.steps.len(), model.calls()), ((plan, saved, false), first.id, 2, 2));
}

#[test]
fn a_step_on_record_is_not_given_for_another_question() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    let plan = |task| enter(&workspace, model.named("report"), |it| step(it, "plan", task, RunOptions::default())).0;
    assert_eq!(plan(" ").unwrap().error.unwrap().message(), "the task is blank");
    plan("Plan May").unwrap();
    assert_eq!(plan("Plan June").unwrap_err().message(), "the step `plan` is on record, and differs in its task");
    assert_eq!((plan("Plan May").unwrap().output.as_str(), model.calls()), ("Fine.", 1));

    let elsewhere = RunOptions { workdir: Some("b".into()), ..RunOptions::default() };
    let (moved, _) = enter(&workspace, model.named("report"), |it| step(it, "plan", "Plan May", elsewhere));
    assert!(moved.unwrap_err().message().ends_with("in its workdir"));
    let map = |tasks: &[&str]| {
        let batch = json!({ "target": HELPER, "tasks": tasks });
        enter(&workspace, model.named("report"), |it| it.child("m", "map", batch, RunOptions::default())?.wait()).0
    };
    map(&[]).unwrap();
    assert!(map(&["Go"]).unwrap_err().message().ends_with("in its tasks"));

    let twice = |driver: &Driver| [(); 2].map(|()| step(driver, "plan", "Plan May", RunOptions::default()));
    let [_, second] = enter(&workspace, model.named("report"), twice).0;
    assert!(second.unwrap_err().message().contains("twice"));
}

#[test]
fn an_effect_that_raised_can_be_tried_again_and_a_rehearsal_has_none() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    let tries = |driver: &Driver| [None, Some("7")].map(|value| effect(driver, "save", value));
    let ([(raised, _), (saved, has_acted)], _) = enter(&workspace, model.named("report"), tries);
    assert_eq!((raised.is_err(), saved.unwrap().as_str(), has_acted), (true, "7", true));

    let rehearsal = RunOptions { rehearse: true, ..model.named("report") };
    let ((value, has_acted), _) = enter(&workspace, rehearsal, |driver| effect(driver, "save", Some("8")));
    assert_eq!((value.unwrap().as_str(), has_acted), ("null", false));
}

#[test]
fn a_step_has_its_own_provider_cap_and_memory_under_the_flows() {
    let (fixture, model, other) = (Fixture::bare(), fine(), Model::new(|_| Ok("Other.".into())));
    let workspace = open(&fixture, [helper()]);
    let capped = |micros| RunOptions { budget: Some(Money::from_micros(micros)), ..RunOptions::default() };
    let (_, first) = enter(&workspace, model.named("report"), |driver| {
        assert_eq!(step(driver, "a", "Go", RunOptions::default()).unwrap().output, "Fine.");
        let keyed = RunOptions { memory: Some(Memory::Key("customer-42".into())), ..other.options() };
        assert_eq!(step(driver, "b", "Go", keyed).unwrap().output, "Other.");
        assert_eq!(step(driver, "c", "Go", capped(1)).unwrap().status, RunStatus::Stopped);
        assert!(step(driver, "d", "Go", model.named("own")).unwrap_err().message().contains("cannot choose `id`"));
    });
    assert_eq!(first.status, RunStatus::Done);

    let poor = RunOptions { budget: Some(Money::from_micros(1)), ..model.named("report") };
    let (status, second) = enter(&workspace, poor, |driver| step(driver, "c", "Go", capped(900_000)).unwrap().status);
    assert_eq!((status, second.status), (RunStatus::Stopped, RunStatus::Stopped));
    let stopped = workspace.call(Runs { status: Some(RunStatus::Stopped), ..Runs::default() }).unwrap();
    assert_eq!(stopped.runs.len(), 1);
    let (status, _) =
        enter(&workspace, model.named("report"), |it| step(it, "c", "Go", capped(900_000)).unwrap().status);
    assert_eq!(status, RunStatus::Done);
    assert_eq!(workspace.call(MemoryErase { key: "customer-42".into() }).unwrap().runs, [first.id]);
}

#[test]
fn steps_under_way_are_kept_when_the_body_raises_and_none_hangs_when_the_flow_is_stopped() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    let (run, driver) = workspace.drive(model.named("report"));
    let part = driver.child("plan", "run", json!({ "target": HELPER, "task": "Go" }), RunOptions::default()).unwrap();
    driver.end(Some(Error::usage("the flow raised KeyError")));
    assert_eq!((run.wait().unwrap().status, part.wait().unwrap().status), (RunStatus::Interrupted, RunStatus::Done));
    assert_eq!(driver.effect("late").wait().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(workspace.resume("report", model.options()).wait().unwrap_err().to_string().contains("from the program"));

    let (run, driver) = workspace.drive(model.named("report"));
    let acting = driver.effect("save");
    events(&acting).next();
    workspace.call(Stop { id: "report".into() }).unwrap();
    assert_eq!(
        (acting.wait().unwrap_err().kind(), run.wait().unwrap().status),
        (ErrorKind::Cancelled, RunStatus::Cancelled)
    );
    assert_eq!(workspace.call(RunShow { id: "report".into() }).unwrap().steps.len(), 1);
}

#[test]
fn an_effects_value_holds_no_key_however_json_spells_it() {
    let fixture = Fixture::bare().file(".env", "SIGNING_KEY='zq8Xv3Lm0Tr7\n\"Kp2é\"Wd9Yh'");
    let workspace = open(&fixture, [helper()]);
    for value in [r#"["zq8Xv3Lm0Tr7\n\"Kp2é\"Wd9Yh"]"#, r#"["zq8Xv3Lm0Tr7\n\"Kp2\u00e9\"Wd9Yh"]"#] {
        let ((kept, _), run) = enter(&workspace, fine().options(), |driver| effect(driver, "read", Some(value)));
        assert!(kept.unwrap_err().message().contains("SIGNING_KEY"));
        assert!(!fixture.read(&format!("{}/journal.jsonl", run.path.unwrap())).contains("zq8Xv3Lm0Tr7"));
    }
}

#[test]
fn a_step_has_its_own_notices_and_none_of_a_step_beside_it() {
    let (fixture, model) = (Fixture::bare(), fine());
    let agents = ["Ann", "Bob"]
        .map(|name| Agent { tools: Some(vec![format!("{name}Only")]), ..Agent::new(&format!("a/{name}"), "Go.") });
    let (parts, whole) = enter(&open(&fixture, agents), model.options(), |driver| {
        let start =
            |(name, agent)| driver.child(name, "run", json!({ "target": agent, "task": "Go" }), RunOptions::default());
        [("1", "a/Ann"), ("2", "a/Bob"), ("3", "a/Ann")].map(start).map(|part| part.unwrap().wait().unwrap())
    });
    let told = |result: &RunResult| ["AnnOnly", "BobOnly"].map(|tool| result.notices.concat().matches(tool).count());
    assert_eq!((parts.each_ref().map(told), told(&whole)), ([[1, 0], [0, 1], [1, 0]], [1, 1]));
}

#[test]
fn a_flow_that_is_cancelled_just_as_its_body_ends_is_cancelled() {
    let fixture = Fixture::bare();
    let flow = Arc::new(std::sync::OnceLock::<(squads_core::RunHandle, Driver)>::new());
    // A provider is called on the run's own thread, so both come after the run has last looked for a cancel.
    let at_a_step = Arc::clone(&flow);
    let refusing = Arc::new(Scripted::from_fn(move |_| {
        let (run, driver) = at_a_step.wait();
        run.cancel();
        driver.end(Some(Error::usage("the flow threw AbortError")));
        Err(Error::new(ErrorKind::Cancelled, "it was cancelled").into())
    }));
    let (run, driver) = flow.get_or_init(|| open(&fixture, [helper()]).drive(with(&refusing)));
    step(driver, "plan", "Go", RunOptions::default()).ok();
    assert_eq!(run.wait().unwrap().status, RunStatus::Cancelled);
}
