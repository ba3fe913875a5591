use std::cell::{Cell, RefCell};
use std::future::ready;

use futures::executor::block_on;
use tokio::sync::Notify;
use tokio::task::yield_now;

use super::*;

/// Each word is a node: `b:a,c` depends on a and c, and `b@2` is in phase 2.
fn schedule(nodes: &str) -> Result<Schedule> {
    let node = |word: &str| {
        let (word, phase) = word.split_once('@').map_or((word, None), |(word, phase)| (word, phase.parse().ok()));
        let (id, needs) = word.split_once(':').unwrap_or((word, ""));
        Node { id: id.into(), depends_on: needs.split_terminator(',').map(Into::into).collect(), phase, path: None }
    };
    Schedule::new("squad", nodes.split_whitespace().map(node))
}

fn phases(nodes: &str) -> String {
    schedule(nodes).unwrap().phases().iter().map(|phase| phase.join(" ")).collect::<Vec<_>>().join(" | ")
}

#[test]
fn needs_stars_and_phases_order_the_nodes() {
    assert_eq!(phases(""), "");
    assert_eq!(phases("c:b b:A,a a d"), "a d | b | c");
    assert_eq!(phases("judge:* audit:* a b:a"), "a | b | judge audit");
    assert_eq!(phases("judge:* report:judge mail:report a"), "a | judge | report | mail");
    assert_eq!(phases("x:* y:* a:x b:y"), "y | b | x | a");
    assert_eq!(phases("c@7 b@2 a@1 free"), "a free | b | c");
}

#[test]
fn a_need_beats_a_phase_and_the_conflict_is_reported() {
    assert_eq!(phases("a:c@1 b@2 c@3"), "c | a | b");
    let conflicts = schedule("a:c@1 b@2 c@3").unwrap().conflicts().to_vec();
    assert_eq!(
        conflicts.iter().map(Error::message).collect::<Vec<_>>(),
        ["a has an earlier phase than c, but depends on it"]
    );
    assert!(schedule("a@1 b:a@2").unwrap().conflicts().is_empty());
}

#[test]
fn errors_print_the_cycle_or_the_nearest_name() {
    let error = |nodes| schedule(nodes).unwrap_err();
    assert!(error("out:a a:b b:c c:a,in in").message().ends_with(": a → b → c → a"));
    assert!(error("a:a").message().ends_with(": a → a"));
    assert_eq!(error("research a:reserch").hint(), Some("did you mean `research`?"));
    assert_eq!(error("a a").message(), "more than one squad is named `a`");
}

#[test]
fn a_failure_skips_only_those_that_need_it() {
    let schedule = schedule("judge:* bad@1 b:bad c:b good late@2").unwrap();
    let mut started = Vec::new();
    let outcomes = block_on(schedule.drive(1, |id, earlier| {
        started.push(format!("{id}({})", earlier.iter().map(|(id, _)| *id).collect::<Vec<_>>().join(" ")));
        ready(if id == "bad" { Err("broke") } else { Ok(id) })
    }));
    assert_eq!(started, ["bad()", "good()", "late(bad)", "judge(bad good b late c)"]);
    assert_eq!(outcomes[0], ("bad", NodeOutcome::Failed("broke")));
    assert_eq!(outcomes[4], ("c", NodeOutcome::Skipped { failed: "bad".into() }));
}

#[tokio::test]
async fn a_node_does_not_wait_for_the_rest_of_the_phase_before_it() {
    let (schedule, gate, ended) =
        (schedule("slow quick next:quick").unwrap(), &Notify::new(), &RefCell::new(Vec::new()));
    let work = |id| async move {
        match id {
            "slow" => gate.notified().await,
            "next" => gate.notify_one(),
            _ => {}
        }
        ended.borrow_mut().push(id);
        Ok::<_, ()>(())
    };
    schedule.drive(2, |id, _| work(id)).await;
    assert_eq!(*ended.borrow(), ["quick", "next", "slow"]);
}

#[tokio::test]
async fn any_schedule_runs_each_node_once_after_its_needs_and_within_the_limit() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..200 {
        let node = |at: usize| {
            let needs: String = (0..at).filter(|_| random.u8(..4) == 0).map(|other| format!("{other},")).collect();
            format!("{at}:{needs}{}{}", ["*", "", "", ""][random.usize(..4)], ["", "@1", "@2", "@3"][random.usize(..4)])
        };
        let nodes = (0..8).map(node).collect::<Vec<_>>().join(" ");
        let (schedule, limit) = (schedule(&nodes).unwrap(), random.usize(1..4));
        let (running, ended) = (&Cell::new(0), &RefCell::new(Vec::new()));
        let work = |id: &str| {
            let node = &schedule.graph[NodeIndex::new(id.parse().unwrap())];
            assert!(node.depends_on.iter().all(|need| need == "*" || ended.borrow().contains(need)), "{nodes}");
            assert!(running.replace(running.get() + 1) < limit, "{nodes}");
            async move {
                yield_now().await;
                running.set(running.get() - 1);
                ended.borrow_mut().push(node.id.clone());
                Ok::<_, ()>(())
            }
        };
        schedule.drive(limit, |id, _| work(id)).await;
        ended.borrow_mut().sort();
        assert_eq!(ended.borrow().concat(), "01234567");
    }
}

#[test]
fn a_drive_can_move_between_threads() {
    let schedule = schedule("a b:a").unwrap();
    let drive = schedule.drive(2, |id, _| ready(Ok::<_, ()>(id.len())));
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| block_on(drive)).join().unwrap()).len(), 2);
}
