//! The seam between squads and whatever an agent may call.
//!
//! A tool only does its work. The step decides who may call it, waits for approval, journals the call, keeps
//! secrets out of its result, cuts that to fit, and reports it as events. The built-in tools are written the same way.

use std::any::Any;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::changes::{Actor, Recorder};
use crate::context::Keep;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Agent;
use crate::ops::{Entry, from_json, to_json};
use crate::policy::Policy;
use crate::provider::{Attachment, ToolSpec};
use crate::sandbox::Sandbox;
use crate::store::Store;
use crate::threads::locked;
use crate::tools::{Seen, SeenLines};

/// Something that an agent may call. A program passes its own in [`RunOptions::tools`](crate::RunOptions::tools).
pub trait Tool: Send + Sync + 'static {
    /// Its arguments, a struct. The model is told that struct's doc comment, and those of its fields.
    type Args: DeserializeOwned + JsonSchema;
    /// What the model gets back: text as it is, and anything else as JSON.
    type Output: Serialize;

    /// The name to call it by: up to 64 letters, digits, `_` and `-`.
    fn name(&self) -> &str;

    /// What its calls do.
    fn access(&self) -> Access;

    /// Makes one call. It is polled on the run's thread, so it need not be `Send`.
    ///
    /// Put work that blocks in [`run_blocking`](crate::flow::run_blocking). The future is dropped at the step's time-out.
    fn call(&self, args: Self::Args, context: &ToolContext) -> impl Future<Output = Result<Self::Output, ToolError>>;

    /// What this one call does, if calls differ, as when only a large refund needs a person.
    fn access_of(&self, _args: &Self::Args, _context: &ToolContext) -> Access {
        self.access()
    }

    /// Looks at a call that needs approval before any person does. With `false` it is made at once, and with an error never.
    fn asks_approval(
        &self,
        _args: Self::Args,
        _context: &ToolContext,
    ) -> impl Future<Output = Result<bool, ToolError>> {
        async { Ok(true) }
    }

    /// The program that this call runs, if that can change files. Its changes are recorded, and a person who is asked is shown it.
    fn command(&self, _args: &Self::Args, _context: &ToolContext) -> Option<Invocation> {
        None
    }

    /// The tool as the model is told of it, if not by the type of its arguments.
    fn spec(&self, _context: &ToolContext) -> ToolSpec {
        ToolSpec::of::<Self::Args>(self.name())
    }
}

/// A tool made of an async function. The doc comments of its arguments' type describe it.
pub fn from_fn<Args, Output>(
    name: impl Into<String>,
    access: Access,
    function: impl AsyncFn(Args, &ToolContext) -> Result<Output, ToolError> + Send + Sync + 'static,
) -> impl Tool
where
    Args: DeserializeOwned + JsonSchema + 'static,
    Output: Serialize + 'static,
{
    FromFn { name: name.into(), access, function, types: PhantomData }
}

struct FromFn<F, Args, Output> {
    name: String,
    access: Access,
    function: F,
    types: PhantomData<fn(Args) -> Output>,
}

impl<F, Args, Output> Tool for FromFn<F, Args, Output>
where
    F: AsyncFn(Args, &ToolContext) -> Result<Output, ToolError> + Send + Sync + 'static,
    Args: DeserializeOwned + JsonSchema + 'static,
    Output: Serialize + 'static,
{
    type Args = Args;
    type Output = Output;

    fn name(&self) -> &str {
        &self.name
    }

    fn access(&self) -> Access {
        self.access
    }

    async fn call(&self, args: Args, context: &ToolContext) -> Result<Output, ToolError> {
        (self.function)(args, context).await
    }
}

/// A program as it is started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
}

/// What a call of a tool does, from the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It changes nothing. So verifiers may make it, several run at once, and one that a crash cut short is made again.
    Reads,
    /// It may change something. It runs alone, and one that a crash cut short is not made again.
    Writes,
    /// The same, once a person has approved it with just these arguments.
    NeedsApproval,
}

/// Why a call has no result. The model is told, and goes on. `?` makes one of any other error.
#[derive(Debug)]
pub struct ToolError {
    pub(crate) error: Error,
    pub(crate) is_denial: bool,
}

impl ToolError {
    /// A call that did not succeed.
    pub fn new(message: impl Into<String>) -> Self {
        Error::failed(message).into()
    }

    /// A call that is not allowed, which the user hears of too. `what` names it and says why.
    pub fn denied(what: impl Into<String>) -> Self {
        Self { is_denial: true, ..Self::new(what) }
    }
}

impl<E: std::error::Error + 'static> From<E> for ToolError {
    fn from(cause: E) -> Self {
        let own = (&cause as &dyn Any).downcast_ref::<Error>().cloned();
        Self { error: own.unwrap_or_else(|| Error::failed(cause.to_string())), is_denial: false }
    }
}

/// Who makes a call, and where.
#[derive(Clone)]
pub struct ToolContext {
    pub(crate) store: Arc<Store>,
    pub(crate) operations: &'static [Entry],
    pub(crate) run: String,
    pub(crate) step: String,
    pub(crate) call: String,
    pub(crate) agent: Arc<Agent>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) workdir: PathBuf,
    pub(crate) sandbox: Sandbox,
    pub(crate) seen: Arc<Seen>,
    pub(crate) remembers: bool,
    pub(crate) timeout: Duration,
    pub(crate) notes: Arc<Mutex<ResultNotes>>,
}

/// What a call says about its result.
#[derive(Debug, Default)]
pub(crate) struct ResultNotes {
    /// The one end to keep of a long result, if not both.
    pub keep: Option<Keep>,
    /// Where it starts, if the tool takes an `offset` to go on from.
    pub page: Option<Page>,
    /// What the model now knows of a file.
    pub seen_lines: Option<SeenLines>,
    /// The variables whose values the tool itself took out.
    pub masked: BTreeSet<String>,
    /// Whether it is the output of a program that failed.
    pub is_failure: bool,
    pub attachments: Vec<Attachment>,
    /// Whether a model that cannot take those still gets its text.
    pub stands_without_files: bool,
    /// Where the sandbox stopped a program, which the user should hear too.
    pub denials: Vec<String>,
    /// What ends the step, since no model can mend it, such as a full disk.
    pub fatal: Option<Error>,
}

/// The place of a result in a longer text. Lines and columns are counted from 1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Page {
    pub line: usize,
    /// If the tool numbers its lines and takes a `column`.
    pub column: Option<usize>,
    pub all_lines: Option<usize>,
}

impl Page {
    /// Tells the model how to ask for what follows.
    pub fn go_on(all_lines: Option<usize>, line: usize, column: Option<usize>) -> String {
        let length = all_lines.map(|lines| format!("Lines in all: {lines}. ")).unwrap_or_default();
        let column = column.map(|column| format!(" and column {column}")).unwrap_or_default();
        format!("[{length}Go on with offset {line}{column}.]")
    }
}

impl ToolContext {
    /// The run's id.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// A name that this call has on every play of its run and no other call has, for a service's idempotency key.
    pub fn call_key(&self) -> String {
        format!("{}/{}", self.run, self.call)
    }

    /// The person whose keys the workspace was opened with, if it was opened for one.
    pub fn user(&self) -> Option<&str> {
        self.store.user.as_deref()
    }

    /// The key of the run's memory, such as the customer's id, if it has one.
    pub fn memory_key(&self) -> Option<&str> {
        self.store.memory_key()
    }

    /// Ends the run with `error` once this call returns, for a fault that no model can mend. The run can be resumed.
    pub fn interrupt(&self, error: Error) -> ToolError {
        self.notes().fatal = Some(error.clone().with_kind(ErrorKind::Usage));
        error.into()
    }

    /// The agent that calls.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// That agent's rights in this step.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The folder that it works in.
    pub fn workdir(&self) -> &Path {
        &self.workdir
    }

    /// Where to run a program for this agent.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The workspace's files.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Keeps only this end of a long result, in place of both.
    pub fn keep(&self, end: Keep) {
        self.notes().keep = Some(end);
    }

    /// Shows the model an image or a PDF with the result. If it takes none, the call is an error.
    pub fn attach(&self, file: Attachment) {
        self.notes().attachments.push(file);
    }

    /// `text` from the line `offset`, counted from 1. If it is cut, the model is told the `offset` to go on with.
    pub fn from_line(&self, text: &str, offset: Option<usize>) -> String {
        let line = offset.unwrap_or(1).max(1);
        self.notes().page = Some(Page { line, column: None, all_lines: None });
        text.split_inclusive('\n').skip(line - 1).collect()
    }

    /// Does `write`, which changes only the real `paths`, so that it can be shown and undone. This blocks.
    pub(crate) fn recording<T>(&self, paths: &[&Path], write: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.store.is_copy() || paths.is_empty() {
            return write();
        }
        let actor = Actor::new(&self.store, &self.run, &self.step, &self.workdir, &self.policy)?;
        Recorder::lock(&self.store)?.writing(actor, paths, write)
    }

    pub(crate) fn notes(&self) -> MutexGuard<'_, ResultNotes> {
        locked(&self.notes)
    }
}

/// The tools that a program gives its agents.
#[derive(Clone, Default)]
pub struct Tools(
    pub(crate) Vec<Arc<dyn AnyTool>>,
    /// The names of those that an agent gets only by listing them.
    BTreeSet<String>,
    /// The names of those that a model is not told of at first.
    BTreeSet<String>,
);

impl Tools {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// These, and `tool`.
    #[must_use]
    pub fn with(mut self, tool: impl Tool) -> Self {
        self.0.push(Arc::new(tool));
        self
    }

    /// These, and `tool` for only the agents that name it in their `tools`.
    #[must_use]
    pub fn with_if_listed(mut self, tool: impl Tool) -> Self {
        self.1.insert(Tool::name(&tool).to_owned());
        self.with(tool)
    }

    /// These, and `tool` for a model that has learned of it in another way.
    pub(crate) fn with_unoffered(mut self, tool: impl Tool) -> Self {
        self.2.insert(Tool::name(&tool).to_owned());
        self.with(tool)
    }

    pub(crate) fn offered(&self) -> impl Iterator<Item = &Arc<dyn AnyTool>> {
        self.0.iter().filter(|tool| !self.2.contains(tool.name()))
    }

    /// The names of those that are not kept for other agents.
    pub(crate) fn names_for(&self, agent: &Agent) -> Vec<String> {
        let mut names = self.names();
        names.retain(|name| !self.1.contains(name) || agent.tools.iter().flatten().any(|listed| listed == name));
        names
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.0.iter().map(|tool| tool.name().to_owned()).collect()
    }
}

/// What a call would do, before it is made.
pub(crate) struct CallPlan {
    pub access: Access,
    pub command: Option<Invocation>,
}

impl CallPlan {
    pub fn runs_git(&self) -> bool {
        self.command.as_ref().is_some_and(|it| it.words.first().is_some_and(|program| program == "git"))
    }
}

/// A [`Tool`] with its types erased.
pub(crate) trait AnyTool: Send + Sync {
    fn name(&self) -> &str;
    fn access(&self) -> Access;
    fn spec(&self, context: &ToolContext) -> ToolSpec;
    fn plan(&self, arguments: &Value, context: &ToolContext) -> Result<CallPlan>;
    fn call<'a>(
        &'a self,
        arguments: &'a Value,
        context: &'a ToolContext,
    ) -> LocalBoxFuture<'a, Result<String, ToolError>>;
    fn asks_approval<'a>(
        &'a self,
        arguments: &'a Value,
        context: &'a ToolContext,
    ) -> LocalBoxFuture<'a, Result<bool, ToolError>>;
}

impl<T: Tool> AnyTool for T {
    fn name(&self) -> &str {
        Tool::name(self)
    }

    fn access(&self) -> Access {
        Tool::access(self)
    }

    fn spec(&self, context: &ToolContext) -> ToolSpec {
        Tool::spec(self, context)
    }

    fn plan(&self, arguments: &Value, context: &ToolContext) -> Result<CallPlan> {
        let args = read_arguments(arguments)?;
        Ok(CallPlan { access: self.access_of(&args, context), command: self.command(&args, context) })
    }

    fn call<'a>(
        &'a self,
        arguments: &'a Value,
        context: &'a ToolContext,
    ) -> LocalBoxFuture<'a, Result<String, ToolError>> {
        let call = async move {
            Ok(match to_json(&Tool::call(self, read_arguments(arguments)?, context).await?)? {
                Value::String(text) => text,
                Value::Null => "done".to_owned(),
                value => value.to_string(),
            })
        };
        call.boxed_local()
    }

    fn asks_approval<'a>(
        &'a self,
        arguments: &'a Value,
        context: &'a ToolContext,
    ) -> LocalBoxFuture<'a, Result<bool, ToolError>> {
        async move { Tool::asks_approval(self, read_arguments(arguments)?, context).await }.boxed_local()
    }
}

pub(crate) fn read_arguments<T: DeserializeOwned + JsonSchema>(arguments: &Value) -> Result<T> {
    match as_object(arguments) {
        Value::String(_) => {
            Err(Error::usage("the arguments are no whole JSON object, so nothing was done; call it again"))
        }
        object => from_json("the arguments", object)
            .or_else(|_| from_json("the arguments", with_numbers_unquoted::<T>(as_object(arguments)))),
    }
}

/// Small models put numbers in quotes.
fn with_numbers_unquoted<T: JsonSchema>(mut arguments: Value) -> Value {
    let schema = ToolSpec::of::<T>("").parameters;
    for (name, value) in arguments.as_object_mut().into_iter().flatten() {
        if matches!(schema["properties"][name]["type"].as_str(), Some("integer" | "number"))
            && let Some(number) = value.as_str().and_then(|text| text.trim().parse().ok())
        {
            *value = Value::Number(number);
        }
    }
    arguments
}

/// Models also send nothing, or an object in a string.
pub(crate) fn as_object(arguments: &Value) -> Value {
    match arguments {
        Value::Null => Value::Object(Map::new()),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| arguments.clone()),
        other => other.clone(),
    }
}

impl ToolSpec {
    /// The tool `name` whose arguments are a `T`, described by that type's doc comments.
    pub fn of<T: JsonSchema>(name: &str) -> Self {
        Self::of_schema(name, T::json_schema)
    }

    /// A tool whose arguments a library has described, less the titles that such libraries add.
    pub fn new(name: &str, description: &str, parameters: Map<String, Value>) -> Self {
        let mut schema = Schema::from(parameters);
        schema.remove("$schema");
        schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
        let mut untitle = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("title")));
        schemars::transform::Transform::transform(&mut untitle, &mut schema);
        Self { name: name.to_owned(), description: description.to_owned(), parameters: schema.into() }
    }

    pub(crate) fn of_schema(name: &str, schema: fn(&mut SchemaGenerator) -> Schema) -> Self {
        let mut generator = SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
        let mut schema = schema(&mut generator);
        let description = schema.remove("description").and_then(|text| text.as_str().map(str::to_owned));
        schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
        // Only a type that holds itself cannot be written out in place.
        if !generator.definitions().is_empty() {
            schema.insert("$defs".to_owned(), generator.take_definitions(false).into());
        }
        schemars::transform::Transform::transform(&mut RecursiveTransform(shorten), &mut schema);
        Self { name: name.to_owned(), description: description.unwrap_or_default(), parameters: schema.into() }
    }
}

/// Takes out what tells a model nothing. Every word of a schema is paid for on every call.
fn shorten(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    if let Some(Value::Array(kinds)) = keys.get_mut("type")
        && let [kind, null] = &mut kinds[..]
        && *null == "null"
    {
        keys["type"] = kind.take();
    }
    if keys.get("type").is_some_and(|kind| kind == "integer" || kind == "number") {
        keys.retain(|key, value| key != "format" && !(key == "minimum" && *value == 0));
    }
    keys.retain(|key, value| !(key == "default" && value.is_null()));
}
