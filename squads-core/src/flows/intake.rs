//! Questions the person before anything is built, and writes one thin context file.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::brief;
use crate::flow::{Flow, Outcome, Recall, Run, Step, ToolUse};
use crate::model::Role;
use crate::parse::fences::unwrapped_markdown;
use crate::parse::markdown::{label, lines};
use crate::parse::task_context::TaskContext;
use crate::parse::words::slug;
use crate::store::files;
use crate::{Error, Layer, Result};

const DEFAULT_QUESTIONS: usize = 8;
/// How many replies in a row may be sent back.
const TRIES: usize = 3;
const FOLDER: &str = ".agents/context";

const INTERVIEW: &str = "Before anything is built, find out what the person needs: the real problem, what must not be \
    touched, what can be reused, what counts as done, and how to recover from failure. Ask nothing that the notes, the \
    answers so far or the code can tell you. To ask, reply with `## Question`, then what you assume, then one open \
    question. Offer no choices: the person corrects your assumption. Once you know enough, or the person says so, \
    write the context file instead.";
const LAST_CALL: &str = "Ask nothing more, and write the context file. Mark what you only assume.";
const FILE_FORMAT: &str = "The file is your whole reply, in under 300 words: `# ` and a short title, then `## Goal`, \
    `## Acceptance criteria`, `## Verify` (a list of shell commands, each in backticks, that fail now and pass once \
    the work is done), `## Decisions` (with what must not be touched, what to reuse and how to recover) and \
    `## Rejected options`.";
const REHEARSAL: &str = "# Rehearsal\n\n## Goal\n\nThis is where the goal would be.\n\n## Verify\n\n- `make test`";

/// Questions the person about a request, one question at a time, and writes a context file for `loop`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Intake {
    /// What is wanted, however vaguely.
    pub request: Option<String>,
    /// Files with a meeting's transcript or dictated notes, relative to the workspace's root.
    #[serde(default)]
    pub notes: Vec<PathBuf>,
    /// Who asks, as `squad/agent`. The default is a lead.
    pub agent: Option<String>,
    /// How many questions it may ask. The default is 8.
    pub questions: Option<usize>,
}

/// The context file that an intake wrote.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct IntakeDetails {
    /// Where it is, from the workspace's root.
    pub path: String,
    /// Its goal.
    pub goal: String,
    /// Its checks.
    pub verify: Vec<String>,
}

enum Reply {
    Question(String),
    File(TaskContext),
}

impl Flow for Intake {
    const NAME: &'static str = "intake";
    type Output = IntakeDetails;

    fn target(&self) -> String {
        self.agent.clone().unwrap_or_else(|| Self::NAME.into())
    }

    async fn play(&self, run: &Run) -> Result<Outcome<IntakeDetails>> {
        let request = self.request.as_deref().unwrap_or_default().trim();
        if request.is_empty() && self.notes.is_empty() {
            return Err(Error::usage("there is nothing to ask about").with_hint("give a request, or `--notes FILE`"));
        }
        let agent = brief::agent_or_first(run, self.agent.as_deref(), Role::Lead)?;
        let notes = self
            .notes
            .iter()
            .map(|path| Ok(Layer::new("handoff", brief::text(run, path)?).at_path(run.store().shown(path))));
        let notes: Vec<_> = notes.collect::<Result<_>>()?;
        let mut talk = format!("Request: {}", if request.is_empty() { "see the notes" } else { request });
        let mut number = 0;
        loop {
            number += 1;
            let may_ask = number <= self.questions.unwrap_or(DEFAULT_QUESTIONS);
            let step = Step {
                layers: notes.iter().cloned().chain([Layer::new("input", talk.clone())]).collect(),
                rehearsal: Some(REHEARSAL.into()),
                recall: Recall::of(Some(request)),
                tools: ToolUse::ReadOnly,
                ..Step::new(
                    format!("turn-{number}"),
                    &agent,
                    [if may_ask { INTERVIEW } else { LAST_CALL }, FILE_FORMAT].join("\n\n"),
                )
            };
            match reply(run, step, may_ask).await? {
                Reply::File(context) => return deliver(run, context).await,
                Reply::Question(question) => {
                    let answer = run.ask(&format!("question-{number}"), &question).await?;
                    let answer = if answer.trim().is_empty() { "(nothing; your assumption stands)" } else { &answer };
                    talk += &format!("\n\nYou asked: {question}\nThe person answered: {answer}");
                }
            }
        }
    }
}

/// Sends back a reply that the person should not be given.
async fn reply(run: &Run, step: Step, may_ask: bool) -> Result<Reply> {
    let mut fault = "";
    for number in 1..=TRIES {
        let task = if number == 1 { step.task.clone() } else { format!("{}\n\nYour last reply {fault}.", step.task) };
        let text = run.step(Step { key: format!("{}/{number}", step.key), task, ..step.clone() }).await?.text;
        match read(&text, may_ask) {
            Ok(reply) => return Ok(reply),
            Err(found) => fault = found,
        }
    }
    Err(Error::failed(format!("the reply of {} {fault}", step.agent)).with_hint("try a stronger model"))
}

fn read(text: &str, may_ask: bool) -> Result<Reply, &'static str> {
    let text = unwrapped_markdown(text);
    let lines = lines(text, 1);
    let heading = |name| lines.iter().find(|line| line.heading().is_some_and(|(_, title)| label(title) == name));
    if heading("goal").is_some() {
        let start = lines.iter().find(|line| line.heading().is_some()).map_or(0, |line| line.span_in(text).start);
        let context = TaskContext::parse(&text[start..]);
        return if context.goal.is_empty() { Err("had an empty `## Goal`") } else { Ok(Reply::File(context)) };
    }
    let question = text[heading("question").map_or(0, |line| line.span_in(text).end)..].trim();
    let is_choice = |line: &&str| {
        let line = line.trim_start_matches(['-', '*', '(', ' ']).to_lowercase();
        ["a)", "b)", "a.", "b.", "a:", "b:", "option "].iter().any(|start| line.starts_with(start))
    };
    // A mark inside an address or a piece of code ends no question.
    let asked = question.split_whitespace().filter(|word| word.trim_end_matches('*').ends_with('?')).count();
    match asked + question.matches('？').count() {
        _ if !may_ask || question.is_empty() => Err("was not the context file"),
        _ if question.lines().filter(is_choice).count() > 1 => Err("offered choices instead of an assumption"),
        0 if heading("question").is_none() => Err("was neither a question nor the context file"),
        0 | 1 => Ok(Reply::Question(question.to_owned())),
        _ => Err("asked more than one question"),
    }
}

async fn deliver(run: &Run, context: TaskContext) -> Result<Outcome<IntakeDetails>> {
    let (store, text) = (run.store(), run.store().secrets().redact(context.text + "\n"));
    let path = run.local_effect("file", async || {
        let _lock = store.lock_edits()?;
        write_new(&store.root().join(FOLDER), &text).map(|path| store.shown(&path))
    });
    let path = path.await?;
    run.notice(match context.verify.is_empty() {
        true => format!("wrote {path}, which has no verify command yet"),
        false => format!("wrote {path}. Read its verify commands, then `squads loop AGENT --context {path}` runs them"),
    });
    Ok(Outcome::done(text).with(IntakeDetails { path, goal: context.goal, verify: context.verify }))
}

/// Under a name from its first line that no other text has.
fn write_new(folder: &Path, text: &str) -> Result<PathBuf> {
    let stem = text.lines().map(slug).find(|stem| !stem.is_empty()).unwrap_or_default();
    let (mut path, mut number) = (folder.join(format!("{stem}.md")), 1);
    while files::read(&path)?.is_some_and(|other| other != text.as_bytes()) {
        number += 1;
        path = folder.join(format!("{stem}-{number}.md"));
    }
    files::write(&path, text).map(|()| path)
}
