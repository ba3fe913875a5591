//! A run that its caller has named happens once, however often it is asked for.

use std::fs;
use std::sync::Barrier;

use squads_core::model::Memory;
use squads_core::ops::memory::MemoryErase;
use squads_core::ops::{RunDiff, RunShow, RunTranscript, Runs};
use squads_core::provider::{Message, Speaker};
use squads_core::supervisors::Autopilot;
use squads_core::{Error, ErrorKind, RunStatus};

use super::*;

fn fine() -> Arc<Model> {
    Model::new(|_| Ok("It ships today.".into()))
}

#[test]
fn a_finished_run_gives_its_stored_result_and_is_found_by_either_name() {
    let (fixture, model) = (Fixture::bare(), fine());
    let id = "../../t 7/ü\n";
    let first = run(&open(&fixture, [helper()]), asking("Where is A7?"), model.named(id));
    let workspace = open(&fixture, [helper()]);
    for name in [id, &first.id] {
        let again = run(&workspace, asking("Where is A7?"), model.named(name));
        assert_eq!(serde_json::json!(again), serde_json::json!(first));
        assert_eq!(workspace.resume(name, model.options()).wait().unwrap().output, "It ships today.");
        assert_eq!(workspace.call(RunShow { id: name.into() }).unwrap().given_id.as_deref(), Some(id));
        assert_eq!(workspace.call(RunTranscript { id: name.into() }).unwrap().steps.len(), 1);
        assert!(workspace.call(RunDiff { id: name.into(), ..RunDiff::default() }).unwrap().files.is_empty());
    }
    assert_eq!((model.calls(), workspace.call(Runs::default()).unwrap().runs.len()), (1, 1));
    assert_eq!(fs::read_dir(fixture.path("..")).unwrap().count(), 1);

    run(&workspace, asking("Where is A7?"), model.named("../../T 7/ü\n"));
    assert_eq!(model.calls(), 2);
}

#[test]
fn callers_who_ask_at_once_share_one_run() {
    let (fixture, model, together) = (Fixture::bare(), fine(), Barrier::new(12));
    let ask = || {
        let workspace = open(&fixture, [helper()]);
        together.wait();
        run(&workspace, asking("Where is A7?"), model.named("t-7"))
    };
    let results = std::thread::scope(|scope| [(); 12].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap()));
    assert_eq!(model.calls(), 1);
    assert!(results.iter().all(|it| it.id == results[0].id && it.output == "It ships today."));
}

#[test]
fn a_stopped_run_goes_on_under_its_id_and_a_failed_one_stays_failed() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let broke = Model::new(|_| Err(Error::new(ErrorKind::Quota, "no credit")));
    let stopped = run(&workspace, asking("Where is A7?"), broke.named("t-7"));
    let done = run(&workspace, asking("Where is A7?"), fine().named("t-7"));
    assert_eq!((stopped.status, done.status, stopped.id), (RunStatus::Stopped, RunStatus::Done, done.id));

    let (refusing, model) = (Model::new(|_| Err(Error::failed("refused"))), fine());
    assert_eq!(run(&workspace, asking("And B2?"), refusing.named("t-8")).status, RunStatus::Failed);
    assert_eq!((run(&workspace, asking("And B2?"), model.named("t-8")).status, model.calls()), (RunStatus::Failed, 0));
}

#[test]
fn the_same_id_with_anything_else_is_refused_and_tells_nothing_of_the_first() {
    let (fixture, model) = (Fixture::bare().file("../home/.squads/users/ann/.env", ""), fine());
    let agents = [helper(), Agent::new("shop/other", "You help too.")];
    let workspace = open(&fixture, agents.clone());
    let of = |key: &str| RunOptions { memory: Some(Memory::Key(key.into())), ..model.named("t-7") };
    run(&workspace, asking("Where is A7?"), of("customer-42"));

    let history = vec![Message::new(Speaker::User, "Hi"), Message::new(Speaker::Assistant, "Hello")];
    let anns = OpenOptions {
        user: Some("ann".into()),
        env: Some(Env::from_iter([("HOME", fixture.path("../home").to_str().unwrap())])),
        ..options_with(agents.into())
    };
    let anns = Workspace::open_with(fixture.root(), anns).unwrap();
    let order = squads_core::Layer { name: "order".into(), text: "B2".into(), ..Default::default() };
    for (workspace, flow, options, differs) in [
        (&workspace, asking("And B2?"), of("customer-42"), "task"),
        (&workspace, RunTarget::new("shop/other", Some("Where is A7?")), of("customer-42"), "target"),
        (&workspace, RunTarget { history, ..asking("Where is A7?") }, of("customer-42"), "history"),
        (&workspace, asking("Where is A7?").with_output_type::<u8>(), of("customer-42"), "output_schema"),
        (&workspace, asking("Where is A7?"), of("customer-43"), "memory"),
        (&workspace, asking("Where is A7?"), model.named("t-7"), "memory"),
        (&workspace, asking("Where is A7?"), RunOptions { layers: vec![order], ..of("customer-42") }, "layers"),
        (&workspace, asking("Where is A7?"), RunOptions { workdir: Some("b".into()), ..of("customer-42") }, "workdir"),
        (&anns, asking("Where is A7?"), of("customer-42"), "user"),
    ] {
        let refusal = workspace.start(flow, options).wait().unwrap_err();
        assert_eq!(refusal.message(), format!("the id `t-7` is that of a run which differs in its {differs}"));
    }
    assert_eq!(model.calls(), 1);

    workspace.call(MemoryErase { key: "customer-42".into() }).unwrap();
    assert_eq!(run(&workspace, asking("And B2?"), model.named("t-7")).status, RunStatus::Done);
}

#[test]
fn neither_a_mistake_nor_a_rehearsal_uses_an_id_up() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    assert!(workspace.start(RunTarget::new("shop/helpr", Some("Hi")), model.named("t-7")).wait().is_err());
    assert!(run(&workspace, asking("Hi"), RunOptions { rehearse: true, ..model.named("t-7") }).rehearsal);
    assert_eq!(run(&workspace, asking("Where is A7?"), model.named("t-7")).output, "It ships today.");
    assert!(run(&workspace, asking("Where is A7?"), RunOptions { rehearse: true, ..model.named("t-7") }).rehearsal);

    for id in [" ", &"x".repeat(1_025)] {
        assert!(workspace.start(asking("Hi"), model.named(id)).wait().unwrap_err().message().contains("1 to 1024"));
    }
    let refusal = workspace.autopilot(Autopilot::default(), model.named("a")).wait().unwrap_err();
    assert!(refusal.message().contains("takes no `id`"));
}

#[test]
fn a_damaged_run_is_not_done_a_second_time() {
    let (fixture, model) = (Fixture::bare(), fine());
    let workspace = open(&fixture, [helper()]);
    let journal = run(&workspace, asking("Refund A7"), model.named("t-7")).path.unwrap() + "/journal.jsonl";
    fixture.write(&journal, fixture.read(&journal).replace("{\"value", "{value"));
    let refusal = workspace.start(asking("Refund A7"), model.named("t-7")).wait().unwrap_err();
    assert_eq!((refusal.kind(), model.calls()), (ErrorKind::File, 1));
}

#[test]
fn a_resume_that_is_refused_leaves_the_run_as_it_stood() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let broke = Model::new(|_| Err(Error::new(ErrorKind::Quota, "no credit")));
    run(&workspace, asking("Where is A7?"), broke.named("t-7"));
    assert!(workspace.resume("t-7", RunOptions { branch: true, ..fine().options() }).wait().is_err());
    assert_eq!(workspace.call(RunShow { id: "t-7".into() }).unwrap().status, RunStatus::Stopped);
}
