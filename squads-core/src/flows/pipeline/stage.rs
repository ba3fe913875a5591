//! One stage: what is out of date, one step for each such output, and a person's approval.
//!
//! The reply is the file. So a model needs no tools and no format, however many outputs there are.

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::output_folder::{OutputFolder, hash};
use crate::flow::{ApprovalRequest, Run, Step, ToolUse};
use crate::flows::mail::step_with_mail;
use crate::parse::fences::{unwrapped, unwrapped_markdown};
use crate::parse::markers;
use crate::store::{FileDeps, Pipelines, Stage, files, markdown_stem};
use crate::{Error, ErrorCode, Layer, Result};

pub struct StageJob<'a> {
    pub run: &'a Run,
    pub held: &'a Pipelines,
    pub output_folder: &'a OutputFolder<'a>,
    pub stage: &'a Stage,
    /// Its place in the order, from 1.
    pub number: usize,
    pub request: Option<&'a str>,
    pub is_forced: bool,
}

/// A stage whose outputs are in place.
pub struct Taken {
    pub ran: bool,
    pub was_forced: bool,
    /// Its first output.
    pub text: String,
}

/// What the files were like when the stage began.
#[derive(Default, Serialize, Deserialize)]
struct Look {
    /// The hash of the definition and the inputs.
    from: String,
    /// The outputs to write.
    due: Vec<String>,
    inputs: Vec<Layer<'static>>,
}

impl StageJob<'_> {
    pub async fn take(self) -> Result<Taken> {
        let Self { run, output_folder, stage, .. } = self;
        let Look { from, due, mut inputs } =
            run.local_effect(&format!("{}#look", stage.role), async || self.look()).await?;
        for name in &due {
            let text = self.write(name, &from, inputs.clone()).await?;
            inputs.push(Layer::new("input", text).at_path(format!("{name}, which you have just written")));
        }
        if stage.approval {
            self.await_approval().await?;
        }
        let first =
            async || Ok(stage.outputs.first().map_or(Ok(None), |name| output_folder.output(name))?.unwrap_or_default());
        let text = run.local_effect(&format!("{}#result", stage.role), first).await?;
        Ok(Taken { ran: !due.is_empty(), was_forced: self.is_forced, text })
    }

    fn look(&self) -> Result<Look> {
        let Self { run, output_folder, stage, .. } = self;
        let input = |name: &String| Ok(Layer::new("input", output_folder.input(stage, name)?).at_path(name));
        let inputs: Vec<Layer<'static>> = stage.inputs.iter().map(input).collect::<Result<_>>()?;
        let (from, mut due, mut is_current) = (self.fingerprint(&inputs)?, Vec::new(), true);
        for name in &stage.outputs {
            let found = if self.is_forced { None } else { output_folder.output(name)?.zip(output_folder.made(name)?) };
            match found {
                Some((_, made)) if made.from == from => continue,
                Some((text, made)) if made.hash != hash(&text) => run.notice(format!(
                    "{} was edited, so it is kept though what it was made from has changed; `--from {}` writes it anew",
                    output_folder.shown(name),
                    stage.role
                )),
                _ => due.push(name.clone()),
            }
            is_current = false;
        }
        if is_current {
            run.notice(format!("{} has nothing to do", stage.role));
        }
        if due.is_empty() {
            return Ok(Look::default());
        }
        Ok(Look { from, due, inputs })
    }

    fn fingerprint(&self, inputs: &[Layer<'_>]) -> Result<String> {
        let (store, deps) = (self.run.store(), &mut FileDeps::default());
        let (squad, agent) = store.definitions().agent_with(deps, &self.stage.agent)?;
        let mut texts: Vec<String> = inputs.iter().map(|input| hash(&input.text)).collect();
        for path in store.definitions().skills_with(deps, &squad, &agent)?.into_iter().filter_map(|skill| skill.path) {
            texts.push(hash(&files::read_text(&store.root().join(path))?.unwrap_or_default()));
        }
        let Stage { inputs, outputs, post_process, .. } = self.stage;
        let model = (agent.model.as_ref().or(squad.models.default.as_ref()), agent.temperature, &agent.tools);
        let told = (agent.body.trim(), &self.held.goal, self.request);
        Ok(hash(&json!([texts, inputs, outputs, post_process, model, told]).to_string()))
    }

    async fn write(&self, name: &str, from: &str, layers: Vec<Layer<'static>>) -> Result<String> {
        let Self { run, output_folder, stage, .. } = self;
        let (key, stem) = (format!("{}/{name}", stage.role), self.stem(name));
        let request = self.request.map(|request| format!("The request: {request}\n\n")).unwrap_or_default();
        // An agency folder's goal is its squad's text already.
        let goal = if run.store().definitions().guest_named(&self.held.squad).is_some() { "" } else { &self.held.goal };
        let task = format!(
            "{goal}\n\n{request}Do your part, and reply with the whole text of {name} and nothing else. \
             Your reply is saved under that name, so do not write the file yourself."
        );
        let rehearsal = Some(format!("This is where {} would write {name}.", stage.role));
        let lists_tools = run.store().definitions().agent(&stage.agent)?.1.tools.is_some();
        let tools = if lists_tools { ToolUse::All } else { ToolUse::None };
        let step = Step { layers, rehearsal, tools, ..Step::new(&key, &stage.agent, task.trim()) };
        let answer = if lists_tools { step_with_mail(run, step).await } else { run.step(step).await };
        run.copy_transcript(&key, &output_folder.task_folder.join("logs"), &stem)?;
        let text = match answer {
            Err(error) if !self.held.strict && error.code() == Some(ErrorCode::EmptyAnswer) => String::new(),
            Ok(answer) if markers::gives_up(&answer.text) => {
                return Err(
                    Error::failed(format!("it says that it could not write {name}")).with_hint("its reply is in logs/")
                );
            }
            answer => self.processed(&key, name, &answer?.text).await?,
        };
        if text.is_empty() {
            let empty = format!("nothing is left of its reply for {name}");
            if self.held.strict {
                return Err(Error::failed(empty).with_hint("compare `post_process` with the reply in logs/"));
            }
            run.notice(format!("{}: {empty}", stage.role));
        }
        let save = async || {
            files::write(&output_folder.task_folder.join(format!("{stem}.md")), &text)?;
            output_folder.publish(name, &text, from)
        };
        if let Some(copy) = run.local_effect(&format!("{key}#save"), save).await? {
            run.notice(format!("what {} said before is kept as {copy}", output_folder.shown(name)));
        }
        Ok(text)
    }

    /// `{stage}_{role}_{timestamp}`, with the output's name after it for all but the first.
    fn stem(&self, name: &str) -> String {
        let started = self.run.started().strftime("%Y%m%d-%H%M%S");
        let stem = format!("{:02}_{}_{started}", self.number, self.stage.role.replace(['/', '\\', ':'], "-"));
        match self.stage.outputs.first().is_some_and(|first| first == name) {
            true => stem,
            false => format!("{stem}_{}", name.trim_end_matches(".md").replace('/', "-")),
        }
    }

    /// The part that `post_process` picks: its first group, or else its whole match.
    async fn processed(&self, key: &str, name: &str, reply: &str) -> Result<String> {
        let pick = async |pattern| {
            let found = Regex::new(pattern).map_err(|error| Error::failed(error.to_string()))?.captures(reply);
            Ok(found.and_then(|found| found.get(1).or(found.get(0))).map_or("", |part| part.as_str()).trim().to_owned())
        };
        let text = match &self.stage.post_process {
            Some(pattern) => {
                &self.run.effect(&format!("{key}#part"), reply.into(), async || pick(pattern).await).await?
            }
            None if markdown_stem(name).is_some() => unwrapped_markdown(reply),
            None => unwrapped(reply),
        };
        Ok(if text.is_empty() { String::new() } else { format!("{text}\n") })
    }

    /// Later stages read the outputs only afterwards, so the person can edit them first.
    async fn await_approval(&self) -> Result<()> {
        let Self { run, output_folder, stage, .. } = self;
        // Not journaled, since another run may have got the approval while this one was waiting.
        let unapproved = stage.outputs.iter().filter_map(|name| output_folder.unapproved(name).transpose());
        let matter = unapproved.map(|made| made.map(|made| made.from + &made.hash)).collect::<Result<String>>()?;
        if matter.is_empty() {
            return Ok(());
        }
        let files = stage.outputs.iter().map(|name| output_folder.shown(name)).collect::<Vec<_>>();
        let (agent, action) = (stage.agent.clone(), format!("pass on {}", files.join(", ")));
        let request = ApprovalRequest { agent, action, files, matter: Some(matter), ..ApprovalRequest::default() };
        run.approval(&format!("{}#approval", stage.role), request).await?;
        run.effect(&format!("{}#approved", stage.role), (), async || output_folder.approve(&stage.outputs)).await
    }
}
