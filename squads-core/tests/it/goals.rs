//! Goals and pauses, which are edits to files that people own.

use squads_core::ErrorKind;
use squads_core::ops::{GoalComplete, GoalList, GoalProgress, GoalSet, SquadPause, SquadUnpause};

use crate::support::Fixture;

const FILE: &str = ".agents/squads/mail/SQUAD.md";

fn set(text: &str) -> GoalSet {
    GoalSet { squad: "mail".into(), text: text.into(), ..GoalSet::default() }
}

fn progress(number: usize, text: &str) -> GoalProgress {
    GoalProgress { squad: "mail".into(), number, text: text.into() }
}

fn complete(number: usize) -> GoalComplete {
    GoalComplete { squad: "mail".into(), number }
}

#[test]
fn a_new_goal_follows_the_others_in_their_own_style() {
    let cases = [
        ("# Mail", "# Mail\n\n## Goals\n\n- [ ] New\n"),
        ("## Goals\n\nAim high.\n\n---\n## Next\n", "## Goals\n\nAim high.\n\n- [ ] New\n\n---\n## Next\n"),
        ("## Goals\n* [x] A\n  - note\n\n## Next\n", "## Goals\n* [x] A\n  - note\n* [ ] New\n\n## Next\n"),
        ("## GOALS\n1. A\n2. B", "## GOALS\n1. A\n2. B\n3. New\n"),
        ("## Goals\n- [ ] A\n### Done\n- [x] B\n", "## Goals\n- [ ] A\n- [ ] New\n### Done\n- [x] B\n"),
        ("## Goals\n### Done\n- B\n", "## Goals\n\n- New\n### Done\n- B\n"),
        ("## Goals\n| Goal |\n|---|\n| A |\n", "## Goals\n| Goal |\n|---|\n| A |\n\n- [ ] New\n"),
        ("```\n## Goals\n```\n", "```\n## Goals\n```\n\n## Goals\n\n- [ ] New\n"),
    ];
    for (before, after) in cases {
        let fixture = Fixture::new().file(FILE, before);
        for _ in 0..2 {
            assert_eq!(fixture.open().call(set(" New\n")).unwrap().text, "New");
            assert_eq!(fixture.read(FILE), after);
        }
    }
}

#[test]
fn progress_and_completion_change_one_line_of_any_kind_of_goal() {
    let table = "| Priority | Goal | Progress |\n|---|---|---|\n";
    let cases = [
        ("", "  - [ ] Ship [v2] (progress: none)", "  - [x] Ship [v2] (progress: a|b (half))"),
        ("", "1. Ship v2", "1. **Ship v2** | status: done (progress: a|b (half))"),
        (
            "",
            "1. **Ship** — metric: x | status: in-progress | target: 3",
            "1. **Ship** — metric: x | status: done | target: 3 (progress: a|b (half))",
        ),
        (table, "| P1 | Ship \\| go | 10% |", "| P1 | Ship \\| go | done |"),
    ];
    for (above, before, after) in cases {
        let file =
            |line| format!("\u{feff}# Mail\n---\nname: M\n---\n## Goals\n{above}{line}\n\nEnd").replace('\n', "\r\n");
        let fixture = Fixture::new().file(FILE, file(before));
        assert_eq!(fixture.open().call(progress(1, "a|b\n(half)")).unwrap().progress.unwrap(), "a|b (half)");
        assert!(fixture.open().call(complete(1)).unwrap().done);
        assert_eq!(fixture.read(FILE), file(after));
    }
}

#[test]
fn numbers_go_on_into_goals_md_and_end_with_the_last_goal() {
    let more = ".agents/memory/mail/goals.md";
    let text = |status| format!("---\nsquad: mail\n---\n\n## Active\n1. **B** — status: {status}\n");
    let fixture = Fixture::new().file(FILE, "## Goals\n- [ ] A\n").file(more, text("open"));
    assert_eq!(fixture.open().call(complete(2)).unwrap().number, 2);
    assert_eq!(fixture.read(more), text("done"));
    assert_eq!(fixture.open().call(GoalList::default()).unwrap().squads[0].goals.len(), 1);
    for number in [0, 3] {
        assert_eq!(fixture.open().call(complete(number)).unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn goals_set_at_the_same_moment_are_all_kept() {
    let fixture = &Fixture::new().file(FILE, "# Mail\n");
    std::thread::scope(|scope| {
        for number in 0..8 {
            scope.spawn(move || fixture.open().call(set(&format!("Goal {number}"))).unwrap());
        }
    });
    assert_eq!(fixture.open().call(GoalList::default()).unwrap().squads[0].goals.len(), 8);
}

#[test]
fn a_pause_that_is_ended_leaves_the_file_as_it_was() {
    let files = [
        "# Mail\n\n---\n\nText\n",
        "---\r\nname: Mail # label\r\nbudget:\r\n  daily: 5\r\n---\r\nText",
        "# Mail\n\n---\nStatus: active # for now\nname: Mail\nrepo:\n  status: green\n---\n",
    ];
    for before in files {
        let fixture = Fixture::new().file(FILE, before);
        let reason = Some("costs: \"high\" # --- really".to_owned());
        let pause = || fixture.open().call(SquadPause { squad: "mail".into(), reason: reason.clone() });
        assert_eq!(pause().unwrap().reason, reason);
        assert_eq!(pause().unwrap_err().kind(), ErrorKind::Failed);
        let unpause = || fixture.open().call(SquadUnpause { squad: "mail".into() }).unwrap().changed;
        assert_eq!([unpause(), unpause()], [true, false]);
        assert_eq!(fixture.read(FILE), before);
    }
}
