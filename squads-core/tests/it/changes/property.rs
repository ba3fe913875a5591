//! Undo against random work on random trees. A failure names its seed.

use fastrand::Rng;

use super::*;

/// Few names, so that files, folders and links often take each other's places.
fn path(random: &mut Rng) -> String {
    Vec::from_iter((0..random.usize(1..=3)).map(|_| *random.choice(&["a", "b", "c d", "é"]).unwrap())).join("/")
}

/// Shell lines, each of which may well fail. Links lead only to siblings.
fn script(random: &mut Rng) -> String {
    let line = |_| {
        let (one, other, number) = (path(random), path(random), random.u16(..));
        let line = match random.u8(..11) {
            0 | 1 => format!("mkdir -p \"$(dirname '{one}')\"; seq {} > '{one}'", number % 20),
            2 => format!(r"printf '{number}\r\n\351\0' >> '{one}'"),
            3 => format!("echo {number} >> '{one}'"),
            4 => format!("rm -r '{one}'"),
            5 => format!("mv '{one}' '{other}'"),
            6 => format!("mkdir -p '{one}'"),
            7 => format!("chmod {} '{one}'", random.choice(["700", "755", "711", "775"]).unwrap()),
            8 => format!("ln -sfn a '{one}'"),
            9 => format!("cp -a '{one}' '{other}'"),
            _ => format!("rm -r '{one}'; echo {number} > '{one}'"),
        };
        format!("({line}) 2> /dev/null || true\n")
    };
    (0..8).map(line).collect()
}

fn calls(fixture: &Fixture, random: &mut Rng) -> Vec<Call> {
    let call = |_| match random.u8(..4) {
        0 => write(&path(random), &random.u16(..).to_string()),
        1 => edit(&path(random), "1\n2\n", "one\n"),
        _ => program(fixture, &script(random)),
    };
    (0..4).map(call).collect()
}

#[test]
fn undoing_runs_from_the_last_to_the_first_gives_back_each_earlier_tree() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let fixture = project(&(script(random) + &script(random)));
        let play = |_| (tree(&fixture), start(&fixture, &calls(&fixture, random)).wait().unwrap().id);
        for (before, id) in Vec::from_iter((0..3).map(play)).into_iter().rev() {
            for _ in 0..2 {
                let report = undo(&fixture, &id);
                assert!(report.is_complete, "seed {seed}: {report:#?}");
                assert_eq!(tree(&fixture), before, "seed {seed}");
            }
        }
    }
}

#[test]
fn no_line_that_a_person_wrote_later_is_lost() {
    for seed in 100..130 {
        let random = &mut Rng::with_seed(seed);
        let fixture = project(&(script(random) + &script(random)));
        let id = start(&fixture, &calls(&fixture, random)).wait().unwrap().id;
        fixture.sh(&script(random));
        for mark in 0..8 {
            fixture.sh(&format!("(echo mine-{mark} >> '{}') 2> /dev/null || true", path(random)));
        }
        let mine = || fixture.sh("grep -rao --exclude-dir=.squads 'mine-.' . | sort");
        let (written, report) = (mine(), undo(&fixture, &id));
        assert_eq!(mine(), written, "seed {seed}: {report:#?}");
        let once = tree(&fixture);
        undo(&fixture, &id);
        assert_eq!(tree(&fixture), once, "seed {seed}");
    }
}
