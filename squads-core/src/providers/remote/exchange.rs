//! The coordinator's files: what a worker starts from, and how its changes come back.
//!
//! A worker's patch is merged apart from the working tree, and what the merge changes is held to the agent's policy.
//! Only then is any file written. Taking the same patch twice changes nothing, so a crash may repeat it.

use std::path::{Path, PathBuf};

use super::index::{Change, Index};
use super::parcel::{Files, Patch, Places};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::{Failure, Reply, Request, Session};
use crate::runtime::wait_for;
use crate::store::{Store, files};

/// The repository of the session's working folder, uncommitted changes included.
pub async fn outgoing(store: &Store, session: &Session) -> Result<Files> {
    let needs_git = |error: Error| {
        error.with_kind(ErrorKind::Usage).with_hint("a command on a worker needs a git repository with a commit")
    };
    let index = Index::of(store, &session.policy, &session.workdir).await.map_err(needs_git)?;
    let commit = shared_commit(&index).await.map_err(needs_git)?;
    let places = places(&index, session);
    if index.git(&["check-ignore", "--", &format!("./{}", places.workdir.display())]).await.is_ok()
        && places.workdir != Path::new("")
    {
        return Err(needs_git(Error::usage("git ignores this working folder").in_file(&session.workdir)));
    }
    let tree = index.snapshot().await?;
    let patch = index.patch(&commit, &tree).await?;
    index.clear_for_travel(&patch, &commit, &tree).await.map_err(cannot_send)?;
    Ok(Files { commit, patch, places })
}

pub fn cannot_send(error: Error) -> Error {
    error
        .map_message(|why| format!("the call cannot be sent to a worker: {why}"))
        .with_hint("all that is not pushed travels with it, so push large changes, and keep keys in .env")
}

/// The newest commit under `HEAD` that has been pushed. With no remote, workers fetch from this repository.
async fn shared_commit(index: &Index<'_>) -> Result<String> {
    let unpushed = index.git(&["rev-list", "--boundary", "HEAD", "--not", "--remotes", "--"]).await?;
    match unpushed.lines().find_map(|line| line.strip_prefix('-')) {
        Some(pushed) => Ok(pushed.to_owned()),
        None => index.git(&["rev-parse", "HEAD"]).await,
    }
}

fn places(index: &Index<'_>, session: &Session) -> Places {
    let within = |path: &Path| {
        let inner = crate::store::paths::within(&index.top, path)?;
        Some(PathBuf::from(inner.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")))
    };
    Places { workdir: within(&session.workdir).unwrap_or_default(), root: within(&session.root) }
}

/// Applies the `patch` that came with the answer to the call `id`, or else saves it and says why.
pub fn land(
    store: &Store,
    Request { agent, session, .. }: &Request,
    id: &str,
    answer: Result<Reply, Failure>,
    patch: &Patch,
) -> Result<Result<Reply, Failure>> {
    let kept = |text| keep(store, id, patch, text).map(|path| store.shown(&path));
    Ok(match answer {
        // A retry starts from clean files.
        Err(failure) => {
            let path = kept(None)?;
            let error = failure.error.map_message(|why| format!("{why} (its unfinished changes are in {path})"));
            Err(Failure { error, ..failure })
        }
        Ok(mut reply) if !session.policy.writes() => {
            reply.notices.push(format!("{agent} may not write, so its changes were left in {}", kept(None)?));
            Ok(reply)
        }
        Ok(reply) => match wait_for(apply(store, session, patch)) {
            Ok(()) => Ok(reply),
            Err(why) => {
                let path = kept(Some(&reply.text))?;
                return Err(Error::failed(format!("the changes of {agent} were not applied: {}", why.message()))
                    .with_hint(format!("they are in {path}, beside its answer; `git apply --3way` takes them")));
            }
        },
    })
}

/// Applies all of `patch`, or none.
async fn apply(store: &Store, session: &Session, patch: &Patch) -> Result<()> {
    let index = Index::of(store, &session.policy, &session.workdir).await?;
    let before = index.snapshot().await?;
    if let Err(conflict) = index.apply(patch, &["--cached", "--3way"]).await {
        index.git(&["read-tree", &before]).await?;
        let is_applied = index.apply(patch, &["--cached", "--reverse", "--check"]).await.is_ok();
        let words = conflict.message().split_whitespace().collect::<Vec<_>>().join(" ");
        return if is_applied {
            Ok(())
        } else {
            Err(Error::failed(format!("they conflict with newer ones ({words})")))
        };
    }
    let after = index.git(&["write-tree"]).await?;
    let places = places(&index, session);
    if let Some(objection) = index.changes(&before, &after).await?.iter().find_map(|it| objection(it, &places, session))
    {
        return Err(Error::failed(objection));
    }
    index.apply(&index.patch(&before, &after).await?, &[]).await
}

fn objection(
    Change { path, is_plain }: &Change,
    Places { workdir, root }: &Places,
    session: &Session,
) -> Option<String> {
    let in_root = root.as_ref().and_then(|root| path.strip_prefix(root).ok());
    let in_memory = in_root.filter(|path| path.starts_with(".agents/memory"));
    let Session { policy, workdir: here, .. } = session;
    let is_in_its_folders = |path: &Path| {
        policy.folders().is_none_or(|all| all.iter().any(|it| here.join(path).starts_with(here.join(it))))
    };
    let why = match path.strip_prefix(workdir).ok().or(in_memory) {
        None => "is outside the working folder",
        Some(inner) if policy.protects(inner) || in_root.is_some_and(|path| policy.protects(path)) => "is protected",
        Some(inner) if in_memory.is_none() && !is_in_its_folders(inner) => "is outside the folders that it may write",
        Some(_) if in_memory.is_some() && session.spares_memory => "is memory, which this run may not change",
        Some(inner) if policy.keeps_from_memory(in_memory.unwrap_or(inner)) => "is memory that it may only add to",
        Some(_) if !is_plain => "is a link",
        Some(_) => return None,
    };
    Some(format!("{} {why}", path.display()))
}

/// Saves a patch that was not applied, with the answer that came with it, and gives the patch's path.
pub fn keep(store: &Store, id: &str, patch: &Patch, answer: Option<&str>) -> Result<PathBuf> {
    let run = id.split('/').next().unwrap_or_default().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    let path = store.writable_state(format!("patches/{run}-{}.patch", &blake3::hash(id.as_bytes()).to_hex()[..8]))?;
    files::write(&path, patch.redacted(&store.secrets).bytes())?;
    if let Some(answer) = answer {
        files::write(&path.with_extension("md"), store.secrets.redact(answer).as_bytes())?;
    }
    Ok(path)
}
