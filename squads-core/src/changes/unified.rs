//! Writes one change as a patch that `git apply` takes. What a patch cannot hold goes into remarks, which git skips.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::name::shown;
use super::pack::Pack;
use super::version::{Change, Version};
use crate::model::Secrets;
use crate::store::files;

/// After this long a diff is finished roughly, so that it is right but not the shortest.
const PATIENCE: Duration = Duration::from_secs(1);
const LINK: u32 = 0o120_000;

pub struct Patcher<'a> {
    pub pack: &'a Pack,
    pub secrets: &'a Secrets,
}

/// A line about the file `name`, and `details` that git will not take for a patch.
pub fn remark(name: &str, what: &str, details: &str) -> String {
    details.split_inclusive('\n').fold(format!("# {name}: {what}\n"), |text, line| text + "# " + line)
}

impl Patcher<'_> {
    pub fn patch(&self, Change { path, before, after }: &Change) -> String {
        let (path, modes) = (path.short(), [before, after].map(|version| git_mode(*version)));
        match modes {
            [None, None] => remark(&shown(path), "a folder, which a patch cannot hold", ""),
            [Some(old), Some(new)] if (old == LINK) != (new == LINK) => {
                self.of_one_kind(path, *before, Version::Absent) + &self.of_one_kind(path, Version::Absent, *after)
            }
            [old, new] if old == new && before.digest() == after.digest() => {
                remark(&shown(path), "a change of mode that a patch cannot hold", "")
            }
            _ => self.of_one_kind(path, *before, *after),
        }
    }

    fn of_one_kind(&self, path: &Path, before: Version, after: Version) -> String {
        let name = shown(path);
        let (why_not, hunks) = match self.hunks(before, after) {
            Ok((hunks, is_exact)) => match () {
                () if path.has_root() => ("it is outside the workspace", hunks),
                () if !is_exact || self.secrets.redact(&name) != name => {
                    ("it is not UTF-8, or has a secret masked", hunks)
                }
                () => return header(path, before, after, !hunks.is_empty()) + &hunks,
            },
            Err(why) => return remark(&name, &format!("not shown: {why}"), ""),
        };
        remark(&name, &format!("not in the patch: {why_not}"), &hunks)
    }

    /// As people may read them, and whether they are the change byte for byte.
    fn hunks(&self, before: Version, after: Version) -> Result<(String, bool), &'static str> {
        if before.digest() == after.digest() {
            return Ok((String::new(), true));
        }
        let read = |version: Version| -> Result<_, &'static str> {
            let Some(digest) = version.digest() else { return Ok((Some(Vec::new()), String::new())) };
            let whole = self.pack.whole(digest);
            let bytes = whole.clone().or_else(|| self.pack.stored(digest)).ok_or("its copy is lost")?;
            Ok((whole, self.text(&bytes).ok_or("it is binary")?))
        };
        let ((old_bytes, old), (new_bytes, new)) = (read(before)?, read(after)?);
        let readable = hunks(&old, &new);
        // What had to be masked or decoded may lie far from the lines that changed.
        let is_exact = old_bytes.zip(new_bytes).is_some_and(|(old_bytes, new_bytes)| {
            let each_byte = |bytes: &[u8]| String::from_iter(bytes.iter().copied().map(char::from));
            (old.as_bytes(), new.as_bytes()) == (&old_bytes, &new_bytes)
                || hunks(&each_byte(&old_bytes), &each_byte(&new_bytes)) == each_byte(readable.as_bytes())
        });
        Ok((readable, is_exact))
    }

    /// Secrets are taken out before lines are compared, since one may span several.
    fn text(&self, bytes: &[u8]) -> Option<String> {
        let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
        let text =
            if is_utf16 { files::decode(bytes, Path::new("")).ok()?.into() } else { String::from_utf8_lossy(bytes) };
        (!text.contains('\0')).then(|| self.secrets.mask_in_place(text).into_owned())
    }
}

fn header(path: &Path, before: Version, after: Version, has_hunks: bool) -> String {
    let ([old, new], modes) =
        (["a", "b"].map(|side| quoted(&Path::new(side).join(path))), [before, after].map(git_mode));
    let mut header = format!("diff --git {old} {new}\n");
    header += &match modes {
        [None, Some(mode)] => format!("new file mode {mode:06o}\n"),
        [Some(mode), None] => format!("deleted file mode {mode:06o}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old:06o}\nnew mode {new:06o}\n"),
        _ => String::new(),
    };
    if has_hunks {
        header += &format!(
            "--- {}\n+++ {}\n",
            modes[0].map_or("/dev/null", |_| &old),
            modes[1].map_or("/dev/null", |_| &new)
        );
    }
    header
}

/// For git only a line feed ends a line, where `similar` would also take a lone carriage return.
fn hunks(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let (diff, mut text) = (TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new), String::new());
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for line in hunk.iter_changes() {
            let end = if line.value().ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            text += &format!("{}{}{end}", line.tag(), line.value());
        }
    }
    text
}

/// As git writes a name: in C's quotes, unless it is plain text.
fn quoted(path: &Path) -> String {
    let plain = shown(path);
    if !plain.contains(['"', '\\']) {
        return plain;
    }
    let escaped = |byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(byte) => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(escaped)))
}

/// git knows no folders, and of a file's mode only whether its owner may run it.
fn git_mode(version: Version) -> Option<u32> {
    match version {
        Version::File { mode, .. } => Some(if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 }),
        Version::Link { .. } => Some(LINK),
        Version::Absent | Version::Folder { .. } | Version::Uncopied { .. } => None,
    }
}
