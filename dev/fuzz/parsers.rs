//! The one fuzz target. The first line of an input picks the parser; the properties are in `squads-core/src/fuzz`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    squads_core::fuzz::check(input);
});
