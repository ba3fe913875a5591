//! Gives the Python and Node benchmarks the same job as the Rust ones. `benches/packages` runs it.
//!
//! `package-job write FOLDER [MARKDOWN]` makes a workspace, and in `rounds/` fresh layers for each round.
//! `package-job time FOLDER` prints the milliseconds of a compile with the files unchanged.

use std::path::Path;
use std::{env, fs, io};

use squads_benches::corpus::Corpus;
use squads_benches::job::{self, FILES, LAYER_BYTES};
use squads_benches::timing::Samples;

const ROUNDS: usize = 60;
const COMPILES: usize = 200;

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["write", folder] => write(folder.as_ref(), &Corpus::built_in()[0]),
        ["write", folder, markdown] => write(folder.as_ref(), &Corpus::of_folder(markdown.as_ref())[0]),
        ["time", folder] => {
            let (workspace, mut samples) = (job::open(folder.as_ref()), Samples::default());
            (0..COMPILES).for_each(|_| drop(samples.time(|| job::squads(&workspace))));
            println!("{}", samples.median());
            Ok(())
        }
        _ => Err(io::Error::other("usage: package-job write FOLDER [MARKDOWN] | time FOLDER")),
    }
}

fn write(root: &Path, corpus: &Corpus) -> io::Result<()> {
    for layer in 0..FILES.len() {
        job::write(root, layer, &corpus.text(layer, LAYER_BYTES));
        for round in 1..=ROUNDS {
            let folder = root.join(format!("rounds/{round}"));
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("{layer}.md")), corpus.text(round * FILES.len() + layer, LAYER_BYTES))?;
        }
    }
    Ok(())
}
