//! What the tool names in persona files mean: Claude's, Copilot's and plain ones.

use serde::{Deserialize, Serialize};

use super::Pattern;
use Capability::{Edit, Grep, List, Read, Run, WebFetch, WebSearch, Workspace, Write};

/// One kind of thing that an agent can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// Read a file.
    Read,
    /// List files.
    List,
    /// Search in files.
    Grep,
    /// Make, replace, move or delete a file.
    Write,
    /// Change part of a file.
    Edit,
    /// Run the programs that [`Policy::verdict`](super::Policy::verdict) lets through.
    Run,
    /// Search the web.
    WebSearch,
    /// Fetch a page.
    WebFetch,
    /// Use the workspace's own operations, such as memory and goals.
    Workspace,
}

impl Capability {
    /// Every capability.
    pub const ALL: [Self; 9] = [Read, List, Grep, Write, Edit, Run, WebSearch, WebFetch, Workspace];
}

pub(super) enum Meaning {
    Whole(&'static [Capability]),
    /// Some calls of programs, as in `Bash(git add:*)`.
    Calls(Vec<Pattern>),
    /// A part of a tool that we cannot tell from the rest, as in `Write(docs/**)`.
    Part(&'static [Capability]),
    /// A tool that comes with [`Write`], and does the work of this program.
    Like(&'static str),
    Unknown,
}

pub(super) fn meaning(written: &str) -> Meaning {
    let (name, scope) = match written.split_once('(') {
        Some((name, scope)) => (name, scope.trim().trim_end_matches(')').trim()),
        None => (written, "*"),
    };
    let plain = name.trim().to_lowercase().replace(['_', '-', ' '], "");
    match (capabilities(name.trim(), &plain), scope) {
        _ if matches!(&*plain, "filemove" | "movefile") => Meaning::Like("mv"),
        _ if matches!(&*plain, "filedelete" | "deletefile") => Meaning::Like("rm"),
        ([], _) => Meaning::Unknown,
        (capabilities, "*" | "**" | ":*") => Meaning::Whole(capabilities),
        ([Run], _) => {
            let patterns: Option<_> = scope.split(',').map(Pattern::rule).collect();
            patterns.map_or(Meaning::Part(&[Run]), Meaning::Calls)
        }
        (capabilities, _) => Meaning::Part(capabilities),
    }
}

fn capabilities(name: &str, plain: &str) -> &'static [Capability] {
    match plain.trim_end_matches("/*") {
        "" => &[],
        "*" => &Capability::ALL,
        // Claude's `Edit` changes files that exist. Copilot's `edit` also makes them.
        "edit" if name == "Edit" => &[Edit],
        "multiedit" | "notebookedit" | "fileedit" | "editfile" | "replace" => &[Edit],
        "edit" | "editfiles" | "edit/editfiles" | "applypatch" | "patch" => &[Write, Edit],
        "write" | "filewrite" | "writefile" | "createfile" | "edit/createfile" => &[Write],
        "read" | "fileread" | "readfile" | "read/readfile" | "view" | "notebookread" | "readmanyfiles" => &[Read],
        "glob" | "ls" | "list" | "filelist" | "listdirectory" | "filesearch" | "findtestfiles" => &[List],
        "search/filesearch" | "search/listdirectory" => &[List],
        "grep" | "filegrep" | "grepsearch" | "searchfilecontent" | "textsearch" | "search/textsearch" | "usages"
        | "search/usages" => &[Grep],
        "search" | "codebase" | "search/codebase" => &[Read, List, Grep],
        "bash" | "shell" | "powershell" | "terminal" | "execute" | "runshellcommand" | "runcommands" => &[Run],
        "terminalcommand" | "runinterminal" | "execute/runinterminal" | "runcommands/runinterminal" => &[Run],
        "websearch" | "googlewebsearch" | "web/search" => &[WebSearch],
        "webfetch" | "fetch" | "web/fetch" => &[WebFetch],
        "web" => &[WebSearch, WebFetch],
        "squads" | "mcpsquads" => &[Workspace],
        _ => &[],
    }
}
