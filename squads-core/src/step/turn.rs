//! A step from its prompt to its answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::prompt::{self, ASSUMED_WINDOW, Prompt};
use super::{Event, PromptSpec, Run};
use crate::context::{Layer, LayerStatus};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Record, StepSummary};
use crate::model::{Agent, Money, Squad};
use crate::policy::Policy;
use crate::provider::{Failure, Message, Provider, Remedy, Reply, Request, Session, Speaker};
use crate::providers::{self, Route, Scripted, catalog};
use crate::store::Watch;

const DEFAULT_TIMEOUT_MINUTES: f64 = 15.0;

/// One agent's turn, as a flow asks for it.
#[derive(Debug, Clone, Default)]
pub struct Step {
    /// Its place in the flow, such as `research/round-1/analyst`.
    pub key: String,
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// What to do, and in what form to reply.
    pub task: String,
    /// What the flow hands on, such as `handoff` and `input` layers.
    pub layers: Vec<Layer<'static>>,
    /// A model or tier that beats the agent's own, though not the caller's.
    pub model: Option<String>,
    /// A folder to work in that beats any other.
    pub workdir: Option<PathBuf>,
    /// What the scripted model answers in a rehearsal.
    pub rehearsal: Option<String>,
}

impl Step {
    /// A turn of `agent` on `task`.
    pub fn new(key: impl Into<String>, agent: impl Into<String>, task: impl Into<String>) -> Self {
        Self { key: key.into(), agent: agent.into(), task: task.into(), ..Self::default() }
    }
}

/// What an agent answered. It is never empty and never cut off.
#[derive(Debug, Clone)]
pub struct Answer {
    /// The answer.
    pub text: String,
    /// What it took.
    pub summary: StepSummary,
}

/// A step that is under way.
pub(super) struct Turn<'a> {
    pub run: &'a Run,
    pub squad: Arc<Squad>,
    pub agent: Arc<Agent>,
    pub provider: Arc<dyn Provider>,
    pub window: usize,
    pub timeout: Duration,
    pub request: Request,
    pub summary: StepSummary,
    spec: PromptSpec,
    prompt: Prompt,
}

impl Run {
    /// Has an agent take one turn.
    ///
    /// An error of the kind `Failed` is the step's own, and is journaled like an answer: a flow may
    /// go on without it. After any other the flow should end, so that a resumed run tries again.
    pub async fn step(&self, step: Step) -> Result<Answer> {
        let (summary, text) = match self.journal.replay(&format!("{}#step", step.key))? {
            Some(taken) => taken,
            None => Turn::prepare(self, step).await?.take().await?,
        };
        let StepSummary { error, .. } = &summary;
        error.clone().map_or(Ok(Answer { text, summary }), Err)
    }

    /// The provider that answers, the route under which it is recorded, and the model's window.
    async fn connect(
        &self,
        spec: &PromptSpec,
        squad: &Squad,
        agent: &Agent,
    ) -> Result<(Route, Arc<dyn Provider>, usize)> {
        let (store, options) = (self.store(), &self.options);
        let wanted = spec.wanted(&store.settings, squad, agent);
        let unrouted =
            |name: &str| Route { provider: name.into(), model: providers::model_for(store, &wanted), notices: vec![] };
        let route = match &options.own_provider {
            _ if options.rehearse => unrouted("scripted"),
            Some(own) => unrouted(own.name()),
            None => providers::route(store, &wanted)?,
        };
        let key = (route.provider.clone(), route.model.clone());
        if let Some((provider, window)) = self.connections.borrow().get(&key) {
            return Ok((route, Arc::clone(provider), *window));
        }
        let provider = match &options.own_provider {
            _ if self.is_rehearsal() => Arc::new(Scripted::new()),
            Some(own) => Arc::clone(own),
            None => providers::connect(store, &route)?,
        };
        let window = match catalog::window(store, &route.model) {
            // Ollama serves a model with less than it can hold, and cuts a longer prompt in silence.
            Some(window) if route.provider != "ollama" => window,
            known => provider.window(&route.model).await.into_iter().chain(known).min().unwrap_or(ASSUMED_WINDOW),
        };
        self.connections.borrow_mut().insert(key, (Arc::clone(&provider), window));
        Ok((route, provider, window))
    }
}

impl<'a> Turn<'a> {
    async fn prepare(run: &'a Run, step: Step) -> Result<Self> {
        let (store, options, settings) = (run.store(), &run.options, &run.store().settings);
        let (squad, agent) = store.agent(&mut Watch::default(), &step.agent)?;
        let mut spec = PromptSpec {
            agent: agent.address(),
            task: step.task,
            layers: step.layers.into_iter().chain(options.layers.iter().cloned()).collect(),
            provider: options.provider.clone(),
            model: options.model.clone().or(step.model),
            max_tokens: options.max_tokens,
            workdir: step.workdir.or_else(|| options.workdir.clone()),
            ceiling: None,
        };
        let (route, mut provider, window) = run.connect(&spec, &squad, &agent).await?;
        if run.is_rehearsal() {
            provider = Arc::new(Scripted::always(
                step.rehearsal.unwrap_or_else(|| format!("{} rehearsed its turn.", spec.agent)),
            ));
        }
        spec.ceiling = Some(prompt::prompt_ceiling(settings, window));
        let policy = Policy::of(settings, &squad, &agent);
        route.notices.iter().chain(policy.notices()).for_each(|notice| run.notice(notice));

        let seconds = options.timeout_seconds.or(agent.timeout_seconds.map(|seconds| seconds as f64));
        let seconds = seconds.unwrap_or(settings.agent_timeout_minutes.unwrap_or(DEFAULT_TIMEOUT_MINUTES) * 60.0);
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero());
        let timeout = timeout.ok_or_else(|| {
            Error::usage(format!("{seconds} seconds is no time-out")).with_hint("give one above zero")
        })?;
        let request = Request {
            agent: spec.agent.clone(),
            model: route.model.clone(),
            temperature: agent.temperature,
            effort: [&options.effort, &agent.effort, &squad.effort].into_iter().find_map(Clone::clone),
            session: Session {
                root: store.root().into(),
                workdir: run.host.workdir(&spec, &squad)?,
                policy,
                ..Session::default()
            },
            ..Request::default()
        };
        let Route { provider: name, model, .. } = route;
        let summary = StepSummary {
            key: step.key,
            agent: spec.agent.clone(),
            provider: name,
            model,
            cost: Some(Money::ZERO),
            ..StepSummary::default()
        };
        let prompt = run.host.compile(&spec)?;
        Ok(Self { run, squad, agent, provider, window, timeout, request, summary, spec, prompt })
    }

    async fn take(mut self) -> Result<(StepSummary, String)> {
        let (run, began) = (self.run, Instant::now());
        self.show_prompt()?;
        let StepSummary { key, agent, provider, model, prompt_tokens, .. } = self.summary.clone();
        run.link.emit(Event::StepStarted { key, agent, provider, model, prompt_tokens });

        let answer = match self.converse().await.map_err(|error| run.store().secrets.redact_error(error)) {
            Ok(answer) => answer,
            Err(error) if error.kind() == ErrorKind::Failed => {
                self.summary.error = Some(error);
                String::new()
            }
            Err(stop) => return Err(stop),
        };
        self.summary.seconds = began.elapsed().as_secs_f64();
        self.correspond(&self.prompt, &answer).await?;
        // Needs no sync of its own: it follows from the replies, which have been synced.
        run.journal.append(&[Record::Step { summary: self.summary.clone(), answer: answer.clone() }])?;
        run.journal.export(&self.summary, &self.prompt, &answer)?;
        if run.marked.borrow_mut().insert(self.spec.agent.clone()) {
            run.journal.mark_latest(run.store(), &self.spec.agent)?;
        }
        run.link.emit(Event::StepFinished { step: self.summary.clone() });
        Ok((self.summary, answer))
    }

    /// Puts the prompt in the request and the journal. A step that a crash cut short keeps the prompt it had.
    fn show_prompt(&mut self) -> Result<()> {
        let (journal, key) = (&self.run.journal, &self.summary.key);
        let earlier = journal.replay(&format!("{key}#prompt"))?.filter(|_| journal.can_replay(&self.reply_key(1)));
        let system_bytes;
        if let Some(earlier) = earlier {
            (self.prompt, system_bytes) = earlier;
        } else {
            system_bytes = self.prompt.system_and_message().0.len();
            let (key, agent, context) = (key.clone(), self.spec.agent.clone(), Arc::clone(&self.prompt));
            journal.append(&[Record::Prompt { key, agent, context, system_bytes }])?;
        }
        let (system, message) = self.prompt.text.split_at_checked(system_bytes).unwrap_or(("", &self.prompt.text));
        self.request.system = system.to_owned();
        self.request.messages = vec![Message::new(Speaker::User, message)];
        self.summary.prompt_tokens = self.prompt.tokens;

        let mut dropped: Vec<&str> = self
            .prompt
            .layers
            .iter()
            .filter(|layer| layer.status == LayerStatus::Dropped)
            .map(|layer| layer.path.as_deref().unwrap_or(&layer.name))
            .collect();
        dropped.dedup();
        if !dropped.is_empty() {
            let (agent, limit) = (&self.spec.agent, self.prompt.max_tokens);
            self.run.notice(format!("{agent}: dropped to fit {limit} tokens: {}", dropped.join(", ")));
        }
        Ok(())
    }

    async fn converse(&mut self) -> Result<String> {
        let reply = match self.reply(1).await {
            Err(Failure { remedy: Remedy::Shorten { window }, .. }) => {
                self.refit(window)?;
                self.reply(1).await
            }
            first => first,
        };
        self.accept(reply.map_err(|failure| failure.error)?)
    }

    /// Shrinks a prompt that the model found too long, since its count or its window was not what we took it for.
    fn refit(&mut self, window: Option<usize>) -> Result<()> {
        self.window = window.unwrap_or(self.window).min(self.window);
        let ceiling = prompt::prompt_ceiling(&self.run.store().settings, self.window);
        let ceiling = if ceiling < self.prompt.tokens { ceiling } else { self.prompt.tokens * 2 / 3 };
        self.run.notice(format!(
            "{}: the model found the prompt too long, so it is fitted to {ceiling} tokens",
            self.spec.agent
        ));
        self.spec.ceiling = Some(ceiling);
        self.prompt = self.run.host.compile(&self.spec).map_err(|error| error.with_kind(ErrorKind::Failed))?;
        self.show_prompt()
    }

    fn accept(&self, reply: Reply) -> Result<String> {
        let agent = &self.spec.agent;
        if reply.cut_off {
            return Err(Error::failed(format!("the answer of {agent} was cut off at its output limit"))
                .with_hint("ask for less, or raise `max_output_tokens` in .squads/config.yml and the budget"));
        }
        if !reply.tool_calls.is_empty() {
            return Err(Error::failed(format!("{agent} called a tool that it was not given")));
        }
        if reply.text.trim().is_empty() {
            return Err(
                Error::failed(format!("{agent} gave an empty answer")).with_hint("try again, or try another model")
            );
        }
        Ok(reply.text)
    }

    pub fn reply_key(&self, number: usize) -> String {
        format!("{}#reply-{number}", self.summary.key)
    }
}
