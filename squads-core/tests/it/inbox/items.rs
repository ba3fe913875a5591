//! What is listed, and for how long.

use std::fs;

use squads_core::model::{Memory, Money};
use squads_core::ops::{InboxDismiss, InboxItem, MailSend, TaskAdd, TaskBlock, TaskRelease, from_json};

use super::*;

fn only_need(fixture: &Fixture) -> InboxItem {
    let [item] = inbox(fixture).needs_you.try_into().unwrap();
    item
}

fn give_task(fixture: &Fixture, to: &str) -> String {
    let task: TaskAdd = from_json("a task", json!({ "title": "Try the mirror", "to": to })).unwrap();
    fixture.open().call(task).unwrap().id
}

#[test]
fn a_stuck_squad_is_one_item_until_it_succeeds() {
    let (fixture, failing) = (Fixture::new().agent("a/one", "Work."), always(FAILED));
    cycle(&fixture, options(&failing));
    assert_eq!(needs(&fixture), [InboxKind::Failed]);
    let second = cycle(&fixture, options(&failing));
    cycle(&fixture, options(&failing));
    let item = only_need(&fixture);
    assert_eq!((item.kind, item.run, item.squad.unwrap()), (InboxKind::Parked, Some(second.id), "a".to_owned()));
    assert!(item.title.contains("2 runs") && item.reason.unwrap().contains("the site is down"), "{}", item.title);

    assert!(item.next.unwrap().starts_with("squads task add"));
    give_task(&fixture, "a");
    cycle(&fixture, options(&always("# Report\n\n**Prices** fell.")));
    let view = inbox(&fixture);
    assert!(view.needs_you.is_empty() && view.produced[0].title.contains("Prices fell."), "{}", view.text);
}

#[test]
fn a_stop_is_listed_though_its_cycle_left_no_run() {
    let (fixture, model) = (Fixture::new().agent("a/one", "Work."), Arc::new(Scripted::always("Done.").priced()));
    let poor = || RunOptions { budget: Some(Money::from_micros(1)), ..options(&model) };
    assert_eq!(cycle(&fixture, poor()).id, "");
    let item = only_need(&fixture);
    assert_eq!((item.kind, &item.run), (InboxKind::Stopped, &None));
    cycle(&fixture, poor());
    assert_eq!(only_need(&fixture).id, item.id);
    cycle(&fixture, options(&model));
    let view = inbox(&fixture);
    assert!(view.needs_you.is_empty() && view.cost.spent > Some(Money::ZERO));
}

#[test]
fn a_dismissed_item_stays_away_and_a_new_trouble_does_not() {
    let fixture = squads();
    run(&fixture, "a/one", options(&always(FAILED)));
    let dismiss = |id: String| fixture.open().call(InboxDismiss { id });
    assert_eq!(dismiss(only_need(&fixture).id).unwrap().kind, InboxKind::Failed);
    assert_eq!(needs(&fixture), []);
    run(&fixture, "a/one", options(&always(FAILED)));
    run(&fixture, "b/one", options(&committing()));
    assert_eq!(needs(&fixture), [InboxKind::Approval, InboxKind::Failed]);
    assert!(dismiss(inbox(&fixture).needs_you.remove(0).id).unwrap_err().hint().unwrap().contains("squads deny"));
    assert!(dismiss("../x".into()).is_err());
}

#[test]
fn tasks_mail_and_files_are_listed_until_they_are_dealt_with() {
    let fixture = squads()
        .file(".agents/squads/c/SQUAD.md", "---\ndepends_on: [nobody]\nschedule: often\n---\n")
        .agent("c/one", "---\nmax_turns: many\n---\n");
    let (workspace, id) = (fixture.open(), give_task(&fixture, "a"));
    workspace.call(from_json::<TaskBlock>("", json!({ "id": id, "reason": "No access" })).unwrap()).unwrap();
    let mail = json!({ "from": "a/one", "to": "human", "subject": "Which plan?" });
    workspace.call(from_json::<MailSend>("", mail).unwrap()).unwrap();
    cycle(&fixture, options(&always("Done.")));
    let broken = InboxKind::Broken;
    assert_eq!(needs(&fixture), [InboxKind::BlockedTask, broken, broken, broken, InboxKind::Mail]);

    workspace.call(from_json::<TaskRelease>("", json!({ "id": id, "note": "Use the guest login" })).unwrap()).unwrap();
    fs::remove_dir_all(fixture.path(".agents/squads/c")).unwrap();
    let model = always("Done.");
    cycle(&fixture, options(&model));
    assert!(format!("{:?}", model.requests()).contains("Use the guest login"));
    assert_eq!(needs(&fixture), [InboxKind::Mail]);
}

#[test]
fn only_calls_that_changed_something_outside_are_listed() {
    let gh = "case \"$*\" in *' 9'*) exit 1;; *comment*) echo https://github.example/a/b/issues/7#c1;; esac";
    let fixture = Fixture::new().agent("a/one", "---\nprograms: [gh]\n---\nTriage.").program("gh", gh);
    let lines = [
        "gh issue list",
        "gh issue close 9",
        "gh api repos/a/b -X GET -f state=open",
        "gh issue close 12 -R a/b",
        "gh issue comment 7 --body Thanks",
        "gh api -X DELETE repos/a/b/labels/old",
    ];
    let call = |model: Scripted, line| model.then("a/one", calling("shell", json!({ "command": line })));
    run(&fixture, "a/one", options(&Arc::new(lines.into_iter().fold(Scripted::always("Done."), call))));
    let outside = inbox(&fixture).outside;
    assert_eq!(
        Vec::from_iter(outside.iter().map(|item| &*item.title)),
        [
            "a/one ran `gh api -X DELETE repos/a/b/labels/old`",
            "a/one commented on issue #7",
            "a/one closed issue #12 in a/b"
        ]
    );
    assert_eq!(outside[1].url.as_deref(), Some("https://github.example/a/b/issues/7#c1"));
}

/// Makes the run `id` look as if it had been played in 2020, and gives its new id.
fn backdate(fixture: &Fixture, id: &str) -> String {
    let (old, runs) = (format!("2020{}", &id[4..]), fixture.path(".squads/state/runs"));
    fs::rename(runs.join(id), runs.join(&old)).unwrap();
    let journal = runs.join(&old).join("journal.jsonl");
    let text = fs::read_to_string(&journal).unwrap().replace(id, &old);
    fs::write(journal, text.replace(&format!("\"at\":\"{}", &id[..4]), "\"at\":\"2020")).unwrap();
    old
}

#[test]
fn old_trouble_stays_and_old_results_go_and_no_old_journal_is_read_twice() {
    let fixture = squads();
    let failed = backdate(&fixture, &run(&fixture, "a/one", options(&always(FAILED))).id);
    backdate(&fixture, &run(&fixture, "b/one", options(&always("Found it."))).id);
    let produced = |since: &str| fixture.open().call(Inbox { since: Some(since.into()) }).map(|it| it.produced.len());
    assert_eq!((produced("3d").unwrap(), produced("9000d").unwrap()), (0, 1));
    assert!(produced("3").is_err());

    fixture.write(&format!(".squads/state/runs/{failed}/journal.jsonl"), "no longer readable");
    assert_eq!(only_need(&fixture).run, Some(failed));
    let prune = json!({ "older_than": "0s", "unfinished": true });
    fixture.open().call(from_json::<squads_core::Prune>("", prune).unwrap()).unwrap();
    assert_eq!(needs(&fixture), []);
    assert_eq!(fs::read_dir(fixture.path(".squads/state/cache/inbox")).unwrap().count(), 0);
}

#[test]
fn long_lists_say_how_many_more_and_a_keys_words_stay_out() {
    let fixture = (0..12).fold(squads(), |fixture, number| fixture.agent(&format!("many/n{number}"), "Work."));
    (0..12).for_each(|number| drop(run(&fixture, &format!("many/n{number}"), options(&always(FAILED)))));
    let memory = Some(Memory::Key("customer-7".into()));
    run(&fixture, "a/one", RunOptions { memory, ..options(&always("## STATUS: BLOCKED her card is 4242")) });
    let view = inbox(&fixture);
    assert_eq!((view.needs_you.len(), view.text.matches("Next:").count()), (12, 10));
    assert!(view.text.contains("and 2 more") && !view.text.contains("her card"));
}
