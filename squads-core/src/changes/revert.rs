//! Works out what a file would hold without one change, keeping what was done to it since. It writes nothing.

use std::path::Path;

use similar::TextMerge;

use super::pack::Pack;
use super::version::{Change, Digest, Version};
use crate::store::files;

/// A version with its content.
pub type Content = (Version, Vec<u8>);

/// `now` without `change`, or why there is no such thing.
pub fn reverted(Change { before, after, .. }: &Change, now: Content, pack: &Pack) -> Result<Content, String> {
    let copy = |version: Version| {
        version.digest().map_or(Ok(Vec::new()), |digest| pack.whole(digest).ok_or_else(|| pack.why_lost(digest)))
    };
    match (*before, *after, now.0) {
        (before, _, present) if present == before => Ok(now),
        (before, after, present) if present == after => Ok((before, copy(before)?)),
        // To swap a folder and a file takes two moves, and an undo may have been killed between them.
        (before, after, Version::Absent) if before.is_folder() != after.is_folder() => Ok((before, copy(before)?)),
        (
            Version::File { mode: old_mode, content: old },
            Version::File { mode: new_mode, content: new },
            Version::File { mode, content },
        ) => {
            let mode = one_sided(new_mode, mode, old_mode).ok_or("its mode has been changed since")?;
            let bytes = match one_sided(new, content, old) {
                Some(wanted) if wanted == content => now.1,
                Some(_) => copy(*before)?,
                None => merged(&copy(*after)?, &now.1, &copy(*before)?)?,
            };
            Ok((Version::File { mode, content: Digest::of(&bytes) }, bytes))
        }
        (_, _, Version::Absent) => Err("it has been deleted since".into()),
        (_, Version::Absent, _) => Err("another has been put in its place since".into()),
        _ => Err("it has been changed since".into()),
    }
}

/// The one of two values that differs from their `base`, unless both do in their own ways.
fn one_sided<T: PartialEq>(base: T, one: T, other: T) -> Option<T> {
    if one == base { Some(other) } else { (other == base || other == one).then_some(one) }
}

/// Merges by lines. Their ends and their encoding are only bytes to it, but for UTF-16, where a line end is two.
fn merged(base: &[u8], one: &[u8], other: &[u8]) -> Result<Vec<u8>, &'static str> {
    let all = [base, one, other];
    let is_utf16 = [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| all.iter().all(|bytes| bytes.starts_with(*mark)));
    let text = |bytes: &[u8]| match is_utf16 {
        true => files::decode(bytes, Path::new("")).ok(),
        false => Some(bytes.iter().copied().map(char::from).collect()),
    };
    let [Some(base), Some(one), Some(other)] = all.map(|bytes| text(bytes).filter(|text| !text.contains('\0'))) else {
        return Err("it has been changed since, and is not text");
    };
    let merge = TextMerge::from_lines(&*base, &*one, &*other);
    if merge.is_conflicted() {
        return Err("the same lines have been changed since");
    }
    let text = merge.to_string();
    Ok(if is_utf16 { files::encode_like(all[0], &text) } else { text.chars().map(|byte| byte as u8).collect() })
}
