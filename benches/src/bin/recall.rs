//! Measures how many of the lines that answer a question reach a prompt: `recall FOLDER [LIMIT...]`.
//!
//! Each folder in `FOLDER` holds a log, `state.md`, and `questions.json`: `[{"question": …, "evidence": [LINE, …]}]`.
//! `recall --serve` instead makes and times the prompts that `benches/recall_speed.py` and `recall_answers.py` ask for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs, io};

use serde::Deserialize;
use squads_benches::job::{self, AGENT, MODEL};
use squads_core::ops::memory::{MemoryKind, MemoryWrite};
use squads_core::{CompileOptions, Context, Keep, Layer, Workspace, fit_for};
use tempfile::TempDir;

const WAYS: [&str; 3] = ["The newest entries", "`fit`", "An agent's `state`"];

#[derive(Deserialize)]
struct Question {
    question: String,
    evidence: Vec<String>,
}

fn main() {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [flag] if flag == "--serve" => serve(),
        [folder] => measure(folder.as_ref(), 2_000),
        [folder, limits @ ..] => {
            limits.iter().for_each(|limit| measure(folder.as_ref(), limit.parse().expect("a limit is a number")));
        }
        [] => eprintln!("usage: recall FOLDER [LIMIT...]"),
    }
}

fn measure(folder: &Path, limit: usize) {
    let mut histories: Vec<PathBuf> =
        fs::read_dir(folder).expect("it is a folder").flatten().map(|it| it.path()).collect();
    histories.retain(|history| history.join("questions.json").is_file());
    histories.sort();
    assert!(!histories.is_empty(), "no folder in {} has a questions.json", folder.display());
    println!("\n| {limit} tokens | Questions | {} |\n|---|--:|--:|--:|--:|", WAYS.join(" | "));
    let mut all = [Tally::default(); 3];
    for history in histories {
        let read = |name| fs::read_to_string(history.join(name)).expect("it can be read");
        let questions: Vec<Question> = serde_json::from_str(&read("questions.json")).expect("they are questions");
        let (log, mut tallies) = (read("state.md"), [Tally::default(); 3]);
        let (_folder, workspace) = workspace_with(&log);
        for Question { question, evidence } in questions.iter().filter(|it| !it.evidence.is_empty()) {
            let prompts =
                [&fitted("", &log, limit), &fitted(question, &log, limit), &*compiled(&workspace, question, limit)];
            for (way, prompt) in prompts.into_iter().enumerate() {
                assert!(prompt.tokens == job::reference_count(&prompt.text) && prompt.tokens <= limit);
                let found = evidence.iter().filter(|line| prompt.text.contains(line.trim())).count();
                [&mut tallies[way], &mut all[way]].into_iter().for_each(|tally| tally.add(found, evidence.len()));
            }
        }
        print_row(&history.file_name().unwrap_or_default().to_string_lossy(), &tallies);
    }
    print_row("All", &all);
}

#[derive(Clone, Copy, Default)]
struct Tally {
    questions: usize,
    /// The sum of each question's share.
    shares: f64,
    lines: usize,
    found: usize,
}

impl Tally {
    fn add(&mut self, found: usize, lines: usize) {
        self.questions += 1;
        self.shares += found as f64 / lines as f64;
        self.lines += lines;
        self.found += found;
    }
}

/// The mean over questions, and in brackets the share of all lines.
fn print_row(name: &str, tallies: &[Tally; 3]) {
    let cells = tallies.map(|Tally { questions, shares, lines, found }| {
        format!("{:.1}% ({:.1}%)", 100.0 * shares / questions as f64, 100.0 * found as f64 / lines as f64)
    });
    println!("| {name} | {} | {} |", tallies[0].questions, cells.join(" | "));
}

fn workspace_with(log: &str) -> (TempDir, Workspace) {
    let folder = TempDir::new().expect("there is a temporary folder");
    for (name, text) in [("worker.md", "Answer from your memory."), ("SQUAD.md", "# Team"), ("state.md", log)] {
        let layer = job::FILES.iter().position(|file| file.ends_with(name)).expect("it is one of the layers");
        job::write(folder.path(), layer, text);
    }
    let workspace = job::open(folder.path());
    (folder, workspace)
}

fn fitted(query: &str, log: &str, limit: usize) -> Context {
    fit_for(query, &[Layer::new("log", log).keep(Keep::Relevant)], limit, MODEL).expect("nothing is pinned")
}

/// The limit is for the whole prompt, so the log has some 150 tokens less.
fn compiled(workspace: &Workspace, task: &str, limit: usize) -> Arc<Context> {
    let (max_tokens, model, task) = (Some(limit), Some(MODEL.into()), Some(task.into()));
    workspace
        .compile(AGENT, CompileOptions { max_tokens, model, task, ..CompileOptions::default() })
        .expect("it compiles")
}

/// One line of the standard input.
#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Request {
    /// Makes this the log, in memory and in a new workspace.
    Load {
        log: String,
    },
    Fit {
        query: String,
        limit: usize,
    },
    Compile {
        query: String,
        limit: usize,
    },
    /// Adds an entry to the workspace's log.
    Append {
        text: String,
    },
    /// Opens the workspace again, which then has only what was saved.
    Reopen,
}

fn serve() {
    let mut log = String::new();
    let (mut folder, mut workspace) = workspace_with(&log);
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line.expect("it can be read")).expect("it is a request");
        let began = Instant::now();
        let prompt = match request {
            Request::Fit { query, limit } => Some(Arc::new(fitted(&query, &log, limit))),
            Request::Compile { query, limit } => Some(compiled(&workspace, &query, limit)),
            Request::Load { log: new } => {
                ((folder, workspace), log) = (workspace_with(&new), new);
                None
            }
            Request::Append { text } => {
                let entry = MemoryWrite { text, squad: Some(AGENT.into()), agent: None, kind: MemoryKind::State };
                workspace.call(entry).map(|_| None).expect("it can be written")
            }
            Request::Reopen => {
                workspace = job::open(folder.path());
                None
            }
        };
        let seconds = began.elapsed().as_secs_f64();
        let prompt = serde_json::to_string(&prompt.as_deref()).expect("it is JSON");
        println!(r#"{{"seconds": {seconds}, "prompt": {prompt}}}"#);
    }
}
