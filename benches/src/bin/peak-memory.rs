//! Prints the most heap that one compile of a workspace takes, in bytes, with the vocabulary already loaded.
//!
//! It is a program of its own, since counting allocations would disturb the timings.

use peak_alloc::PeakAlloc;
use squads_benches::job;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() {
    let workspace = job::open(std::env::args().nth(1).expect("usage: peak-memory WORKSPACE").as_ref());
    squads_core::count_tokens("Loads the tokenizer's vocabulary unconditionally", job::MODEL);
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    job::squads(&workspace);
    println!("{}", HEAP.peak_usage() - before);
}
