//! The folder of a pipeline's inputs and outputs, and the record of what each output was made from.
//!
//! An output whose text is not what the record says has been edited by a person. It is never
//! replaced without a copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::flow::Run;
use crate::policy::is_secret;
use crate::store::{FileDeps, Pipelines, Stage, Store, files, paths, records};
use crate::{Error, ErrorKind, Result};

const RECORD: &str = ".stages.json";

#[derive(Default, Serialize, Deserialize)]
struct Record {
    outputs: BTreeMap<String, Made>,
}

/// How an output came to be.
#[derive(Clone, Serialize, Deserialize)]
pub struct Made {
    /// The hash of its stage's definition and inputs.
    pub from: String,
    /// The hash of its text.
    pub hash: String,
    pub approved: bool,
}

pub struct OutputFolder<'a> {
    store: &'a Store,
    held: &'a Pipelines,
    folder: PathBuf,
    /// The folder of the `agency.md`.
    beside: PathBuf,
    /// This run's own, inside `folder`.
    pub task_folder: PathBuf,
    _lock: files::Lock,
}

/// The same for a text that an editor has only saved again.
pub fn hash(text: &str) -> String {
    blake3::hash(text.trim().as_bytes()).to_hex().to_string()
}

impl<'a> OutputFolder<'a> {
    pub fn open(run: &'a Run, held: &'a Pipelines) -> Result<Self> {
        let store = run.store();
        let lock = files::try_lock(&store.writable_state(format!("pipelines/{}.lock", held.squad))?)?;
        let _lock = lock.ok_or_else(|| {
            Error::usage("another run is writing these outputs").with_hint("`squads sessions` shows it")
        })?;
        let real = store.origin().join(&held.folder);
        let mut folder = real.clone();
        if store.is_copy() {
            folder = store.root().join("rehearsal");
            let names = held.stages.iter().flat_map(|stage| stage.inputs.iter().chain(&stage.outputs));
            for name in names.map(String::as_str).chain([RECORD]) {
                if let Some(bytes) = files::read(&confined(&real, name)?)? {
                    files::write(&folder.join(name), bytes)?;
                }
            }
        }
        let beside = store.origin().join(&held.path).with_file_name("");
        Ok(Self {
            store,
            held,
            task_folder: folder.join(format!("task_{}{}", run.id(), run.suffix())),
            folder,
            beside,
            _lock,
        })
    }

    /// The path of an input or output as people know it.
    pub fn shown(&self, name: &str) -> String {
        self.store.shown(&self.held.folder.join(name)).trim_end_matches('/').to_owned()
    }

    pub fn has_input(&self, name: &str) -> bool {
        self.places().iter().any(|folder| folder.join(name).is_file())
    }

    pub fn input(&self, stage: &Stage, name: &str) -> Result<String> {
        for folder in self.places() {
            let path = confined(folder, name)?;
            match files::read_text(&path)? {
                Some(text) if text.contains('\0') => return Err(files::not_text(&path)),
                Some(text) if self.held.strict && text.trim().is_empty() => {
                    let empty = Error::file(format!("{} needs this file, which is empty", stage.role));
                    return Err(empty
                        .in_file(self.store.shown(&path))
                        .with_hint("write something in it, or remove it"));
                }
                Some(text) => return Ok(text),
                None => {}
            }
        }
        Err(self.missing(stage, name))
    }

    pub fn output(&self, name: &str) -> Result<Option<String>> {
        files::read_text(&confined(&self.folder, name)?)
    }

    pub fn made(&self, name: &str) -> Result<Option<Made>> {
        Ok(self.record()?.outputs.remove(name))
    }

    /// How an output came to be, if no person has approved it since.
    pub fn unapproved(&self, name: &str) -> Result<Option<Made>> {
        Ok(self.made(name)?.filter(|made| !made.approved))
    }

    /// Puts `text` under its declared name. Gives the place of the copy if that replaced a person's text.
    pub fn publish(&self, name: &str, text: &str, from: &str) -> Result<Option<String>> {
        let (path, mut record) = (confined(&self.folder, name)?, self.record()?);
        let is_ours = |old: &String| old == text || record.outputs.get(name).is_some_and(|made| made.hash == hash(old));
        let mut copy = None;
        if let Some(old) = files::read(&path)?.filter(|old| !files::text(old, &path).is_ok_and(|old| is_ours(&old))) {
            files::write(copy.insert(self.task_folder.join("replaced").join(name)), old)?;
        }
        files::write(&path, text)?;
        record.outputs.insert(name.to_owned(), Made { from: from.to_owned(), hash: hash(text), approved: false });
        records::write(&self.folder.join(RECORD), &record)?;
        Ok(copy.map(|copy| self.store.shown(&copy)))
    }

    pub fn approve(&self, names: &[String]) -> Result<()> {
        let mut record = self.record()?;
        record.outputs.iter_mut().for_each(|(name, made)| made.approved |= names.contains(name));
        records::write(&self.folder.join(RECORD), &record)
    }

    fn record(&self) -> Result<Record> {
        Ok(records::read(&confined(&self.folder, RECORD)?)?.unwrap_or_default())
    }

    fn places(&self) -> [&Path; 2] {
        [&self.folder, &self.beside]
    }

    fn missing(&self, stage: &Stage, name: &str) -> Error {
        let (inner, file) = name.rsplit_once('/').unwrap_or(("", name));
        let listed = self.places().map(|folder| FileDeps::default().list(&folder.join(inner)).unwrap_or_default());
        // Another stage's file is no misspelling of this one.
        let is_known = |other: &String| {
            self.held.stages.iter().flat_map(|stage| stage.inputs.iter().chain(&stage.outputs)).any(|it| it == other)
        };
        let strays: Vec<String> = listed.concat().into_iter().filter(|other| !is_known(other)).collect();
        let writer = self.held.stages.iter().find(|other| other.outputs.iter().any(|output| output == name));
        let hint = match (writer, Error::nearest(file, &Vec::from_iter(strays.iter().map(String::as_str)))) {
            (Some(writer), _) => format!("run the stage {}, which writes it", writer.role),
            _ if strays.contains(&format!("{file}.txt")) => format!("rename `{file}.txt` to `{file}`"),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => format!("create {}", self.shown(name)),
        };
        let (role, folder) = (&stage.role, self.shown(""));
        let message = format!("{role} needs `{name}`, which is neither in {folder} nor beside this file");
        Error::new(ErrorKind::File, message).in_file(&self.held.path).with_hint(hint)
    }
}

/// `name` in `folder`, unless a link leads it out of there or to keys.
fn confined(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    if paths::within(folder, &path).is_some_and(|inner| !is_secret(&inner)) {
        return Ok(path);
    }
    Err(Error::file("this is a link out of its folder, or to keys")
        .in_file(path)
        .with_hint("copy the file here instead"))
}
