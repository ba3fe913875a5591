//! Runs every target on its seeds, on seeded mutations of them, and on the inputs that the fuzzer once broke it with.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::stored::STORED;
use super::{TARGETS, check};

const MUTATIONS_A_SEED: usize = 40;
#[rustfmt::skip]
const FRAGMENTS: [&str; 32] = [
    "\n", "\n\n", "\n---\n", "\n```\n", "\n## ", "\n# ", "\n- ", "  ", "\t", ": ", "：", "\"", "“", "[", "]", "{", "}", "(",
    ")", "|", "*", "&a ", ",", "\u{a0}", "\u{feff}", "é", "9999999999999999999", "-", "\\", "<b>", "`", "null",
];

fn inputs(folder: &str) -> Vec<Vec<u8>> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../dev/fuzz").join(folder)).unwrap();
    folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

fn holds(input: &[u8]) -> bool {
    std::panic::catch_unwind(|| check(input))
        .unwrap_or_else(|_| panic!("the input was {:?}", String::from_utf8_lossy(input)))
}

fn mutated(seed: &str, random: &mut Rng) -> String {
    let (target, text) = seed.split_once('\n').unwrap();
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..5) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..40));
        match random.u8(..8) {
            0 => text.truncate(start),
            1 | 2 => text.replace_range(start..end, ""),
            3 => text.insert_str(text.floor_char_boundary(random.usize(..=text.len())), &text.clone()[start..end]),
            _ => text.insert_str(start, FRAGMENTS[random.usize(..FRAGMENTS.len())]),
        }
    }
    format!("{target}\n{text}")
}

#[test]
fn each_target_has_a_seed_and_accepts_it() {
    let seeds = inputs("seeds");
    for name in TARGETS.map(|it| it.0).into_iter().chain(STORED.map(|it| it.0)) {
        assert!(seeds.iter().any(|seed| seed.starts_with(format!("{name}\n").as_bytes())), "{name} has no seed");
    }
    seeds.iter().for_each(|seed| assert!(holds(seed), "{} is refused", String::from_utf8_lossy(seed)));
}

#[test]
fn the_properties_hold_for_mutations_of_the_seeds() {
    for seed in inputs("seeds").into_iter().map(|seed| String::from_utf8(seed).unwrap()) {
        let mut random = Rng::with_seed(7);
        for _ in 0..MUTATIONS_A_SEED {
            holds(mutated(&seed, &mut random).as_bytes());
        }
    }
}

#[test]
fn the_properties_hold_for_what_once_broke_them() {
    for input in inputs("regressions") {
        holds(&input);
    }
}
