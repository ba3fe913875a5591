//! The workspace that each release stores, and a model whose answer follows from the request alone.

use serde_json::json;
use squads_testkit::{Answer, Received};

pub const FILES: [(&str, &str); 14] = [
    (".gitignore", ".squads/state/\n"),
    (".squads/config.yml", "version: 1\nproviders:\n  echo: {command: cat > /dev/null; echo Heard., default: m}\n"),
    (".agents/squads/dev/SQUAD.md", "---\nlead: lead\nkpis: [{name: fixes, target: 5}]\n---\n# Squad: dev\n"),
    (".agents/squads/dev/lead.md", "---\nrole: lead\n---\nYou plan.\n"),
    (".agents/squads/dev/builder.md", "You build.\n"),
    (".agents/squads/dev/critic.md", "---\nrole: verifier\n---\nYou check.\n"),
    (".agents/squads/shop/SQUAD.md", "---\nlead: owner\n---\n# Squad: shop\n"),
    (".agents/squads/shop/owner.md", "---\nrole: lead\n---\nYou own the shop.\n"),
    (".agents/squads/shop/clerk.md", "You sell.\n"),
    (".agents/squads/press/SQUAD.md", "# Squad: press\n"),
    (".agents/squads/press/writer.md", "---\noutputs: [draft.md]\n---\nYou write.\n"),
    (".agents/squads/press/editor.md", "---\ninputs: [draft.md]\n---\nYou edit.\n"),
    (".agents/squads/press/agency.md", "agents: [writer, editor]\ntasks: {post: [writer, editor]}\n"),
    ("menu.txt", "soup\n"),
];

/// Which call of its step the request is, from 1.
pub fn turn(request: &Received) -> usize {
    request.body["messages"].as_array().unwrap().len().div_ceil(2)
}

pub fn answer(request: &Received) -> Answer {
    let (agent, is_first) = (request.agent(), turn(request) == 1);
    let asks = |words: &str| request.mentions(words);
    let write = |path: &str| Answer::call("file_write", json!({"path": path, "content": "done\n"}));
    Answer::text(match &*agent {
        _ if asks("MAKE-a") && is_first => return write("a"),
        _ if asks("MAKE-b") && is_first => return write("b"),
        _ if asks("COMMIT-IT") && is_first => return Answer::call("shell", json!({"command": "git commit -m Stew"})),
        _ if asks("\n\nREAD-IT") && is_first => return Answer::call("file_read", json!({"path": "menu.txt"})),
        _ if asks("Add the lasting facts") => "## PAGE: Flour\n- Flour comes on Fridays. [source: call.md]".into(),
        "dev/lead" if asks("Write a short brief") => "- worker: builder | task: READ-IT".into(),
        "shop/owner" if asks("Write a short brief") => "- worker: clerk | task: Sell".into(),
        "dev/critic" => "Sound.\n## VERDICT: APPROVED".into(),
        _ => format!("Report of {agent}.\n## MEMORY\nNote of {agent}.\n## STATUS: DONE"),
    })
}
