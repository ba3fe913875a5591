//! `squads._native`: converts, works without the GIL, and converts back. The Python around it is in `python/squads`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use squads_bridge as bridge;
use squads_core::{CompileOptions, Error, Layer, Result};

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{Context, Run, Workspace, count_tokens, fit, fit_messages, init, main};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Does `work` while other Python threads run, and raises its error as a `SquadsError`.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let exception = |error: Error| {
        py.import("squads._errors")?.call_method1("from_json", (bridge::error_json(error, bridge::Spelling::Snake),))
    };
    py.detach(|| bridge::guarded(work)).or_else(|error| Err(PyErr::from_value(exception(error)?)))
}

/// A `squads.Layer`, whose text stays where Python holds it.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct HeldLayer {
    name: String,
    text: PyBackedStr,
    pinned: bool,
    keep: PyBackedStr,
    grows: bool,
    path: Option<String>,
    priority: i32,
    max_tokens: Option<f64>,
    whole: bool,
    bare: bool,
}

impl HeldLayer {
    fn borrowed(&self) -> Result<Layer<'_>> {
        let (name, path, keep) = (self.name.clone(), self.path.clone(), bridge::keep(&self.keep)?);
        let (text, max_tokens) = ((*self.text).into(), self.max_tokens.map(bridge::limit).transpose()?);
        let Self { pinned, grows, priority, whole, bare, .. } = *self;
        Ok(Layer { name, text, pinned, keep, grows, path, priority, max_tokens, whole, bare })
    }

    fn owned(&self) -> Result<Layer<'static>> {
        let Layer { name, text, pinned, keep, grows, path, priority, max_tokens, whole, bare } = self.borrowed()?;
        Ok(Layer { name, text: text.into_owned().into(), pinned, keep, grows, path, priority, max_tokens, whole, bare })
    }
}

/// The options of `compile`, in the order of its keywords.
#[derive(FromPyObject)]
struct Choices(Option<f64>, Option<String>, Option<String>, Option<String>, Option<PathBuf>, Vec<HeldLayer>);

#[pyclass(frozen, module = "squads._native")]
struct Workspace(squads_core::Workspace);

#[pymethods]
impl Workspace {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf, options: &str, command: Vec<OsString>) -> PyResult<Self> {
        detached(py, || bridge::open(&folder, options, command)).map(Self)
    }

    #[getter]
    fn root(&self) -> &Path {
        self.0.root()
    }

    fn compile(&self, py: Python<'_>, agent: &str, choices: Choices) -> PyResult<Context> {
        let Choices(max_tokens, model, provider, task, workdir, layers) = choices;
        detached(py, || {
            let max_tokens = max_tokens.map(bridge::limit).transpose()?;
            let layers = layers.iter().map(HeldLayer::owned).collect::<Result<_>>()?;
            self.0.compile(agent, CompileOptions { max_tokens, model, provider, task, workdir, layers }).map(Context)
        })
    }

    fn call(&self, py: Python<'_>, name: &str, parameters: &str) -> PyResult<String> {
        detached(py, || bridge::call(&self.0, name, parameters))
    }

    fn start(&self, py: Python<'_>, name: &str, parameters: &str, options: &str, functions: &str) -> PyResult<Run> {
        detached(py, || bridge::Run::start(&self.0, name, parameters, options, functions)).map(Run)
    }
}

/// A compiled prompt, of which Python copies only the parts that it asks for.
#[pyclass(frozen, module = "squads._native")]
struct Context(Arc<squads_core::Context>);

#[pymethods]
impl Context {
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        detached(py, || bridge::from_json("a context", json)).map(Self)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(String,)> {
        detached(py, || Ok((bridge::to_json(&self.0)?,)))
    }

    fn text(&self) -> &str {
        &self.0.text
    }

    fn counts(&self) -> (usize, usize, &str, &str, bool) {
        (self.0.tokens, self.0.max_tokens, &self.0.model, &self.0.tokenizer, self.0.exact)
    }

    fn layers(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || bridge::to_json(&self.0.layers))
    }
}

#[pyclass(frozen, module = "squads._native")]
struct Run(bridge::Run);

#[pymethods]
impl Run {
    fn next_signal(&self, py: Python<'_>) -> String {
        py.detach(|| self.0.next_signal().0)
    }

    fn start_part(
        &self,
        py: Python<'_>,
        part: &str,
        name: &str,
        parameters: &str,
        options: &str,
        functions: &str,
    ) -> PyResult<Self> {
        detached(py, || self.0.start_part(part, name, parameters, options, functions)).map(Self)
    }

    fn end(&self, py: Python<'_>, error: &str) -> PyResult<()> {
        detached(py, || self.0.end(error))
    }

    fn answer(&self, py: Python<'_>, call: u32, reply: &str) -> PyResult<()> {
        detached(py, || self.0.answer(call, reply))
    }

    fn stream(&self, py: Python<'_>, call: u32, piece: &str) -> PyResult<bool> {
        detached(py, || self.0.stream(call, piece))
    }

    fn fail(&self, call: u32, exception: &str) {
        self.0.fail(call, exception);
    }

    fn reply(&self, py: Python<'_>, key: &str, answer: Option<String>) -> PyResult<()> {
        detached(py, || self.0.reply(key, answer))
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

#[pyfunction]
fn fit(py: Python<'_>, layers: Vec<HeldLayer>, max_tokens: f64, model: &str, query: &str) -> PyResult<Context> {
    detached(py, || {
        let layers = layers.iter().map(HeldLayer::borrowed).collect::<Result<Vec<_>>>()?;
        Ok(Context(Arc::new(squads_core::fit_for(query, &layers, bridge::limit(max_tokens)?, model)?)))
    })
}

#[pyfunction]
fn fit_messages(py: Python<'_>, messages: &str, max_tokens: f64, model: &str, options: &str) -> PyResult<String> {
    detached(py, || bridge::fit_messages(messages, max_tokens, model, options))
}

#[pyfunction]
fn count_tokens(py: Python<'_>, text: &str, model: &str) -> PyResult<usize> {
    detached(py, || Ok(squads_core::count_tokens(text, model)))
}

#[pyfunction]
fn init(py: Python<'_>, folder: PathBuf, options: &str) -> PyResult<String> {
    detached(py, || bridge::init(&folder, options))
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>, command: Vec<OsString>) -> u8 {
    py.detach(|| bridge::main(arguments, command))
}
