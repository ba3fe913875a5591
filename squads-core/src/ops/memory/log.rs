//! Adds dated entries to the Markdown logs in memory, and leaves every byte that was there.
//!
//! A small log is replaced in one step. A large one that grows at its end is appended to instead, so the
//! cost of an entry does not grow with the log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use jiff::ZonedDateTime;

use crate::error::{AtPath, Result};
use crate::parse::dates::{End, newest_end};
use crate::parse::fences::{fences_of_tail, missing_closer};
use crate::parse::{entries, front_matter};
use crate::store::{Stamp, Store, files};

/// How much of each end of a large log is read.
const STRETCH: usize = 128 << 10;

/// Adds `## <date>: <title>` and `body` at the end of the log that holds its newest entries.
///
/// If a recent entry already has the same `key`, nothing is written and the answer is `false`.
pub fn append_entry(store: &Store, path: &Path, title: &str, body: &str, key: Option<&str>) -> Result<bool> {
    let body = files::unix_lines(store.secrets.redact(body).into_owned());
    let mut entry = entries::entry(ZonedDateTime::now().date(), &store.secrets.redact(title), &body);
    let mark = key.map(entries::key_mark);
    // Last, so that an entry that a crash cut short is not taken for written.
    entry.extend(mark.iter().flat_map(|mark| [mark, "\n"]));
    let is_in = |text: &str| mark.as_ref().is_some_and(|mark| text.contains(mark));
    if let Some(written) = append_in_place(store, path, &entry, is_in)? {
        return Ok(written);
    }
    store.edit(path, |text| {
        if is_in(text) {
            return Ok(false);
        }
        let top = (entries::newest(text) == End::Head).then(|| entries::dated(text).into_iter().next());
        match top.flatten() {
            Some((_, first)) => text.insert_str(first.start, &format!("{entry}\n")),
            None => *text += &(gap_after(text, missing_closer(text)) + &entry),
        }
        Ok(true)
    })
}

/// Answers nothing unless the log is large, is UTF-8, and has its newest entries last.
fn append_in_place(store: &Store, path: &Path, entry: &str, is_in: impl Fn(&str) -> bool) -> Result<Option<bool>> {
    let _lock = store.lock_edits()?;
    let reach = (STRETCH + entry.len()) as u64;
    let Some((mut file, size)) = files::open(path)?.filter(|(_, size)| *size > 2 * reach) else { return Ok(None) };
    let head = whole_lines(&mut file, 0..STRETCH as u64, size).at(path)?;
    let tail = whole_lines(&mut file, size - reach..size, size).at(path)?;
    let Some((head, tail)) = head.zip(tail) else { return Ok(None) };
    let (is_crlf, head, tail) = (tail.contains("\r\n"), files::unix_lines(head), files::unix_lines(tail));
    let head = head.trim_start_matches('\u{feff}');
    if newest_end(&head[front_matter::end(head)..], &tail) == End::Head {
        return Ok(None);
    }
    if is_in(&tail) {
        return Ok(Some(false));
    }
    let open = fences_of_tail(&tail).pop().filter(|fence| !fence.is_closed);
    let added = gap_after(&tail, open.and_then(|fence| missing_closer(&tail[fence.range]))) + entry;
    let added = if is_crlf { added.replace('\n', "\r\n") } else { added };
    let log = files::open_log(path)?;
    let stamp = || log.metadata().and_then(|metadata| Stamp::read(&metadata)).at(path);
    let before = stamp()?;
    files::append_whole(&log, path, added.as_bytes()).at(path)?;
    let after = stamp()?;
    log.sync_data().at(path)?;
    store.note_append(path, &before, &after);
    Ok(Some(true))
}

/// The lines that lie wholly in `range` of a file of `size` bytes, if there are any and they are UTF-8.
fn whole_lines(file: &mut File, range: Range<u64>, size: u64) -> std::io::Result<Option<String>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    let start = if range.start == 0 { Some(0) } else { memchr::memchr(b'\n', &bytes) };
    let end = if range.end == size { Some(bytes.len()) } else { memchr::memrchr(b'\n', &bytes) };
    Ok(start.zip(end).and_then(|(start, end)| str::from_utf8(&bytes[start..end]).ok()).map(str::to_owned))
}

/// What has to come between `text` and a new entry.
fn gap_after(text: &str, closer: Option<String>) -> String {
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    match closer {
        Some(closer) => format!("{line_end}{closer}\n\n"),
        None if text.is_empty() || text.ends_with("\n\n") => String::new(),
        None => format!("{line_end}\n"),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::{Env, Settings};

    /// The log after the same entry has been added twice, with `TODAY` for its date and `KEY` for its mark.
    fn after_adding(log: &str, body: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let env = Env::from_iter([("MY_TOKEN", "hunter2hunter2")]);
        let (store, path) = (Store::new(folder.path().into(), Settings::default(), env), folder.path().join("log.md"));
        fs::write(&path, log).unwrap();
        let written = [(); 2].map(|()| append_entry(&store, &path, "A\ntitle", body, Some("run/step")).unwrap());
        assert_eq!(written, [true, false]);
        let text = fs::read_to_string(path).unwrap();
        text.replace(&ZonedDateTime::now().date().to_string(), "TODAY").replace(&entries::key_mark("run/step"), "KEY")
    }

    #[test]
    fn an_entry_cannot_start_another_or_swallow_the_next_or_leak_a_key() {
        assert_eq!(
            after_adding("", "## 1999-01-01: fake\r\n---\nhunter2hunter2\n```sh\n# kept"),
            "## TODAY: A title\n\n **1999-01-01: fake**\n\n[redacted]\n```sh\n# kept\n```\nKEY\n"
        );
    }

    #[test]
    fn dates_in_an_entry_do_not_turn_the_log_round() {
        let body = "- 2999-01-01 deadline\n### 2001-01-01\n```\n# 2000-01-01 comment\n```";
        for log in ["", "## 2020-01-01: first\n"] {
            assert_eq!(entries::newest(&after_adding(log, body).replace("TODAY", "2021-01-01")), End::Tail);
        }
    }

    #[test]
    fn an_entry_goes_to_the_newest_end_of_a_log_of_any_size() {
        const NEW: &str = "## TODAY: A title\n\nbody\nKEY\n";
        for filler in [String::new(), "words\n".repeat(STRETCH)] {
            let (old, new) = (format!("## 2020-01-01\n{filler}"), "## 2020-01-02\n");
            let top = "---\ndate: 2019-01-01\n---\n# Log\n\n";
            let cases = [
                (format!("{top}{old}{new}"), format!("{top}{old}{new}\n{NEW}")),
                (format!("{top}{new}{filler}## 2020-01-01\n"), format!("{top}{NEW}\n{new}{filler}## 2020-01-01\n")),
                (format!("{old}```rust\nopen"), format!("{old}```rust\nopen\n```\n\n{NEW}")),
                (old.replace('\n', "\r\n"), format!("{old}\n{NEW}").replace('\n', "\r\n")),
            ];
            for (index, (before, after)) in cases.into_iter().enumerate() {
                assert!(after_adding(&before, "body") == after, "case {index}, {} bytes", before.len());
            }
        }
    }
}
