//! The one error type: what went wrong, where, and what to try.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_COMPARED: usize = 100;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call was wrong: an unknown name, a bad option, a limit too small.
    Usage,
    /// A file holds a mistake that a person must mend.
    File,
    /// The operating system refused a read or a write.
    Io,
    /// The work was tried and did not succeed.
    Failed,
    /// A provider has no key or login, or rejected the one it has.
    Auth,
    /// A provider's quota or credit is used up.
    Quota,
    /// A provider cannot be reached or does not answer, and may again later.
    Unavailable,
    /// Going on could break a budget, or a limit on turns.
    Budget,
    /// A person has to answer or approve before the work goes on.
    Waiting,
    /// The caller stopped the work.
    Cancelled,
}

/// Which error of its kind an [`Error`] is, for those that a program may want to treat apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The model answered with no text.
    EmptyAnswer,
    /// Its answer was cut off at the output limit.
    CutOff,
    /// The agent reached its `max_turns`.
    MaxTurns,
    /// What a prompt must hold, such as its task, is longer than its limit.
    TooLong,
    /// A call took longer than its time-out.
    TimedOut,
    /// A vendor's command passed its own allowance, which may leave the run money to go on with.
    Allowance,
    /// A child flow reached its own budget.
    ChildBudget,
    /// The server said that it does not take tools.
    ToolsRefused,
    /// The server could not read a call of a tool that its model wrote.
    GarbledCall,
    /// A person said no.
    Denied,
    /// A labelled issue could not be resolved.
    Unresolved,
}

/// An error whose place and hint are fields, so that every language can read them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Problem")]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Option<PathBuf>,
    line: Option<usize>,
    hint: Option<String>,
    /// Which error of its kind it is, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    code: Option<ErrorCode>,
    /// The HTTP status, if a server refused a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip)]
    unfinished: Option<String>,
    #[serde(skip)]
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error with no place and no hint yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            path: None,
            line: None,
            hint: None,
            code: None,
            status: None,
            unfinished: None,
            cause: None,
        }))
    }

    /// A wrong call.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// A mistake in a file. Parsers give the line, and whoever opened the file adds the path.
    pub fn file(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::File, message)
    }

    /// Work that was tried and did not succeed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// A refusal by the operating system.
    pub fn io(path: impl Into<PathBuf>, cause: io::Error) -> Self {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space and try again",
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                "check the permissions of this path and its folder"
            }
            _ => "check that this path exists and is what it should be",
        };
        Self::new(ErrorKind::Io, cause.to_string()).in_file(path).with_hint(hint).caused_by(Arc::new(cause))
    }

    /// A name that is not among `known`. The hint offers the nearest one, or else lists them.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let hint = match Self::nearest(name, &known) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if known.is_empty() => "there are none yet".to_owned(),
            None if known.len() > 20 => format!("choose from {}, …", known[..20].join(", ")),
            None => format!("choose from {}", known.join(", ")),
        };
        Self::usage(format!("no {what} is named `{name}`")).with_hint(hint)
    }

    /// The one of `known` that `name` is most like, if it is much like any.
    pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
        // Comparing takes the product of two lengths, in time and in memory.
        let start = |name: &str| name[..name.floor_char_boundary(LONGEST_COMPARED)].to_lowercase();
        let alike =
            known.iter().map(|other| (strsim::normalized_damerau_levenshtein(&start(name), &start(other)), *other));
        // Models leave out the `mcp__server__` before a tool's own name.
        let in_full = known.iter().find(|other| other.strip_suffix(name).is_some_and(|start| start.ends_with("__")));
        let nearest = alike.filter(|(likeness, _)| *likeness >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0));
        in_full.copied().or(nearest.map(|(_, nearest)| nearest))
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.path.get_or_insert_with(|| path.into());
        self
    }

    /// Names the file from `root`, if it lies inside.
    #[must_use]
    pub(crate) fn within(mut self, root: &Path) -> Self {
        if let Some(inside) =
            self.path().and_then(|path| path.strip_prefix(root).ok()).filter(|it| it.file_name().is_some())
        {
            self.0.path = Some(inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").into());
        }
        self
    }

    /// Names the line, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Says what to try.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Changes the kind, as when a bad value turns out to come from a file.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Says which error of its kind it is.
    #[must_use]
    pub fn with_code(mut self, code: ErrorCode) -> Self {
        self.0.code = Some(code);
        self
    }

    /// Keeps the HTTP status with which a server refused.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Rewrites the message, to add context or to take out a secret.
    #[must_use]
    pub fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self
    }

    /// Keeps the error behind this one, for [`std::error::Error::source`].
    #[must_use]
    pub fn caused_by(mut self, cause: Arc<dyn std::error::Error + Send + Sync>) -> Self {
        self.0.cause = Some(cause);
        self
    }

    /// Keeps what the agent said of the work that this error left unfinished.
    #[must_use]
    pub fn with_unfinished(mut self, account: String) -> Self {
        self.0.unfinished = Some(account).filter(|account| !account.is_empty());
        self
    }

    /// How far an agent says it came, if it was stopped at its limit of turns.
    pub fn unfinished(&self) -> Option<&str> {
        self.0.unfinished.as_deref()
    }

    /// What a caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Which error of its kind it is, where that is known.
    pub fn code(&self) -> Option<ErrorCode> {
        self.0.code
    }

    /// The HTTP status, if a server refused a call.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// What went wrong, without the place or the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// What to try.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.path(), self.line()) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

/// Names the path in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::io(path.as_ref(), cause))
    }
}
