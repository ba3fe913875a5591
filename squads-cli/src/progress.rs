//! Shows a run's events on standard error: a live line for each agent at work on a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use squads_core::Event;

use crate::console::{Console, printable};
use crate::follow::spending;

const TICK: Duration = Duration::from_millis(100);
const SHOWN_BYTES: usize = 120;

pub struct Progress<'a> {
    console: &'a Console,
    bars: MultiProgress,
    working: HashMap<String, ProgressBar>,
}

impl<'a> Progress<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self { console, bars: MultiProgress::new(), working: HashMap::new() }
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::StepStarted { key, agent, provider, model, prompt_tokens, .. } => {
                self.say(&format!("{agent}: {model} through {provider}, {prompt_tokens} tokens of context"));
                let style = ProgressStyle::with_template("{spinner} {prefix:.bold} {elapsed} {wide_msg:.dim}");
                let bar = self.bars.add(ProgressBar::new_spinner().with_style(style.expect("the template is valid")));
                bar.set_prefix(printable(agent).into_owned());
                if !bar.is_hidden() {
                    bar.enable_steady_tick(TICK);
                }
                self.working.insert(key.clone(), bar);
            }
            Event::Text { key, text, .. } => self.set_line(key, |line| {
                let line = line + &printable(text).replace(['\n', '\t'], " ");
                if line.len() > SHOWN_BYTES {
                    line[line.ceil_char_boundary(line.len() - SHOWN_BYTES / 2)..].to_owned()
                } else {
                    line
                }
            }),
            Event::Tool { key, name, .. } => self.set_line(key, |_| format!("using {} ", printable(name))),
            Event::Retry { reason, seconds: 0.0, .. } => self.say(&format!("{reason}; trying again")),
            Event::Retry { reason, seconds, .. } => self.say(&format!("{reason}; trying again in {seconds:.1} s")),
            Event::StepFinished { step, .. } => {
                self.working.remove(&step.key).inspect(ProgressBar::finish_and_clear);
                let ended = if step.error.is_some() { "failed" } else { "answered" };
                self.say(&format!(
                    "{}: {ended} after {:.1} s, {}",
                    step.agent,
                    step.seconds,
                    spending(&step.usage, step.cost)
                ));
            }
            Event::Notice { message, .. } => self.say(&format!("note: {message}")),
            Event::RunFinished { .. } => self.clear(),
            _ => {}
        }
    }

    /// Takes the live lines away, before a question or the result.
    pub fn clear(&mut self) {
        self.working.drain().for_each(|(_, bar)| bar.finish_and_clear());
    }

    fn say(&self, line: &str) {
        self.bars.suspend(|| self.console.note(line));
    }

    fn set_line(&self, key: &str, change: impl FnOnce(String) -> String) {
        if let Some(bar) = self.working.get(key) {
            bar.set_message(change(bar.message()));
        }
    }
}

/// Shows how far a batch has come: a bar on a terminal, and elsewhere a line for each tenth.
pub struct Counter<'a> {
    console: &'a Console,
    bar: ProgressBar,
}

impl<'a> Counter<'a> {
    pub fn new(console: &'a Console) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {msg}").expect("the template is valid");
        Self { console, bar: ProgressBar::no_length().with_style(style) }
    }

    pub fn show(&mut self, event: &Event) {
        let Event::Progress { finished, total, text, .. } = event else { return };
        if self.bar.is_hidden() && finished * 10 / total > (finished - 1) * 10 / total {
            self.console.note(text);
        }
        self.bar.set_length(*total as u64);
        self.bar.set_position(*finished as u64);
        self.bar.set_message(text.clone());
    }
}
