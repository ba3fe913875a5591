//! What travels between a coordinator and a worker. Each parcel has a version and a limit, and holds no key.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::model::{Money, Secrets, Usage};
use crate::policy::Policy;
use crate::provider::{Failure, Reply, Request};

const VERSION: u64 = 2;
/// Temporal takes 2 MiB, its own wrapping included.
pub const LARGEST: usize = 2_000_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteJob {
    Complete(Box<Call>),
    Window { provider: String, model: String },
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    /// Only its name: the address, key or shell line behind it is the worker's own.
    pub provider: String,
    pub request: Request,
    pub policy: Policy,
    pub allowance: Option<Money>,
    pub spares_memory: bool,
    /// Present if the provider runs its own tools.
    pub files: Option<Files>,
}

/// A repository as it stands, told as a difference from a commit that workers can fetch.
#[derive(Serialize, Deserialize)]
pub struct Files {
    pub commit: String,
    pub patch: Patch,
    #[serde(flatten)]
    pub places: Places,
}

/// Where things are, from the top of a repository.
#[derive(Serialize, Deserialize)]
pub struct Places {
    pub workdir: PathBuf,
    /// The workspace's root, if it is in this repository.
    pub root: Option<PathBuf>,
}

/// A git patch. It need not be UTF-8, so each byte is held as one character.
#[derive(Default, Serialize, Deserialize)]
pub struct Patch(String);

impl Patch {
    pub fn of(bytes: &[u8]) -> Self {
        Self(encoding_rs::mem::decode_latin1(bytes).into_owned())
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.chars().map(|byte| byte as u8).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn redacted(&self, secrets: &Secrets) -> Self {
        Self(secrets.redact(&self.0).into_owned())
    }
}

/// How a call is going.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct News {
    pub used: Option<Usage>,
    /// The latest tool, after its number in the call.
    pub tool: Option<(usize, String)>,
}

/// How a job ended.
#[derive(Serialize, Deserialize)]
pub struct RemoteOutcome {
    pub answer: Result<Reply, Failure>,
    pub patch: Patch,
    pub window: Option<usize>,
}

impl From<Result<Reply, Failure>> for RemoteOutcome {
    fn from(answer: Result<Reply, Failure>) -> Self {
        Self { answer, patch: Patch::default(), window: None }
    }
}

pub fn wrap(content: &impl Serialize, secrets: &Secrets) -> Result<Value> {
    let parcel = json!({ "version": VERSION, "content": secrets.redact_json(content)? });
    match parcel.to_string().len() {
        ..=LARGEST => Ok(parcel),
        size => Err(too_large(size)),
    }
}

pub fn too_large(size: usize) -> Error {
    let megabytes = |bytes: usize| bytes as f64 / 1e6;
    Error::failed(format!("{:.1} MB is more than the {} MB that Temporal carries", megabytes(size), megabytes(LARGEST)))
}

pub fn open<T: DeserializeOwned>(parcel: &Value) -> Result<T> {
    let content = (parcel["version"] == VERSION).then(|| T::deserialize(&parcel["content"]).ok());
    content.flatten().ok_or_else(|| {
        Error::usage("the coordinator and a worker are different versions of squads")
            .with_hint("install the same version on every machine")
    })
}
