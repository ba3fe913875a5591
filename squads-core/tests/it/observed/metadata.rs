use squads_core::flows::RunTarget;
use squads_core::model::Metadata;
use squads_core::{ErrorKind, RunOptions, RunStatus, ops};

use super::{HELPER, KEY, answering, out_of_quota, run, shop};

fn labels(entries: &[(&str, &str)]) -> Metadata {
    entries.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

#[test]
fn runs_are_found_by_all_the_entries_asked_for() {
    let fixture = shop();
    let labelled = |entries| run(&fixture, "Help.", RunOptions { metadata: labels(entries), ..answering() }).id;
    let (first, second) = (labelled(&[("shop", "lyon"), ("tier", "gold")]), labelled(&[("shop", "lyon")]));
    labelled(&[]);
    let found = |entries| {
        let list = fixture.open().call(ops::Runs { metadata: labels(entries), ..Default::default() }).unwrap();
        Vec::from_iter(list.runs.into_iter().map(|run| run.id))
    };
    assert_eq!(found(&[("shop", "lyon")]), [&*second, &first]);
    assert_eq!(found(&[("shop", "lyon"), ("tier", "gold")]), [first]);
    assert!(found(&[("shop", "gold")]).is_empty());
    assert_eq!(found(&[]).len(), 3);
}

#[test]
fn a_resumed_run_keeps_the_metadata_that_it_was_started_with() {
    let (fixture, metadata) = (shop(), labels(&[("ticket", "7")]));
    let stopped = run(&fixture, "Help.", RunOptions { metadata: metadata.clone(), ..out_of_quota() });
    assert_eq!((stopped.status, &stopped.metadata), (RunStatus::Stopped, &metadata));
    let others = RunOptions { metadata: labels(&[("ticket", "8")]), ..answering() };
    let done = fixture.open().resume(&stopped.id, others).wait().unwrap();
    assert_eq!((done.status, &done.metadata), (RunStatus::Done, &metadata));
    assert_eq!(fixture.open().call(ops::RunShow { id: done.id }).unwrap().metadata, metadata);
}

#[test]
fn a_list_has_the_start_of_each_task_and_no_secret() {
    let (fixture, later) = (shop(), "sk-ant-api03-zyxwvutsrqponmlkjihgfedcba");
    let metadata = labels(&[("first", KEY), ("later", later)]);
    let task = format!("  Où est\r\n\t{KEY} {later} {}", "é".repeat(200));
    assert_eq!(run(&fixture, &task, RunOptions { metadata, ..answering() }).metadata["first"], "[redacted]");
    let fixture = fixture.var("ANTHROPIC_API_KEY", later);
    let row = fixture.open().call(ops::Runs::default()).unwrap().runs.remove(0);
    assert_eq!(row.task.unwrap(), format!("Où est [redacted] [redacted] {}…", "é".repeat(51)));
    assert_eq!(row.metadata, labels(&[("first", "[redacted]"), ("later", "[redacted]")]));
}

#[test]
fn metadata_past_its_limits_is_refused_and_leaves_no_run() {
    let workspace = shop();
    let start = |metadata| {
        workspace.open().start(RunTarget::new(HELPER, Some("Help.")), RunOptions { metadata, ..answering() }).wait()
    };
    let many = |count| Metadata::from_iter((0..count).map(|number| (format!("{number:064}"), "v".repeat(1_024))));
    for refused in
        [many(33), labels(&[("", "v")]), labels(&[(&"k".repeat(65), "v")]), labels(&[("k", &"v".repeat(1_025))])]
    {
        assert_eq!(start(refused).unwrap_err().kind(), ErrorKind::Usage);
    }
    assert!(workspace.open().call(ops::Runs::default()).unwrap().runs.is_empty());
    assert_eq!(start(many(32)).unwrap().metadata, many(32));
}
