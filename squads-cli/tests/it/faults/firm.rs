//! A small workspace in which every flow has work, and a model whose answer follows from the request alone.

use serde_json::json;
use squads_testkit::{Answer, ModelServer, Received};

use crate::support::Sandbox;

const FILES: [(&str, &str); 19] = [
    (".squads/config.yml", "daily_budget_usd: 25\n"),
    (".agents/squads/dev/SQUAD.md", "---\nlead: lead\n---\n# Squad: dev\n\n## Goals\n- [ ] Ship\n"),
    (".agents/squads/dev/lead.md", "---\nrole: lead\n---\nYou plan and build.\n"),
    (".agents/squads/dev/builder.md", "---\nrole: worker\n---\nYou build.\n"),
    (".agents/squads/dev/scout.md", "---\nrole: worker\n---\nYou look.\n"),
    (".agents/squads/dev/critic.md", "---\nrole: verifier\n---\nYou check.\n"),
    (".agents/squads/shop/SQUAD.md", "---\ndepends_on: [dev]\n---\n"),
    (".agents/squads/shop/clerk.md", "You sell.\n"),
    (".agents/squads/company/SQUAD.md", "---\ndepends_on: ['*']\n---\n"),
    (".agents/squads/company/judge.md", "---\nrole: evaluator\n---\nYou judge.\n"),
    (".agents/squads/press/SQUAD.md", "---\nstatus: paused\n---\n"),
    (".agents/squads/press/writer.md", "---\noutputs: [draft.md, title.md]\n---\nYou write.\n"),
    (".agents/squads/press/editor.md", "---\ninputs: [draft.md]\n---\nYou edit.\n"),
    (".agents/squads/press/agency.md", "agents: [writer, editor]\ntasks: {post: [writer, editor]}\n"),
    (".agents/wiki/refunds.md", "# Refunds\n\n- Refunds take 45 days.\n"),
    (".agents/raw/sources/call.md", "Refunds now take 30 days. Flour comes on Fridays.\n"),
    (
        ".agents/governance/cases.yml",
        "agent: shop/clerk\ncases:\n  - {task: How long do refunds take?, expect: ['45']}\n",
    ),
    ("check.sh", "[ $# = 0 ] && set a b c\ncat \"$@\"\n"),
    ("tally", "x"),
];

const PARTS: &str = "```yaml\nparts:\n- {name: a, goal: MAKE-a, check: sh check.sh a}\n\
    - {name: b, goal: MAKE-b, check: sh check.sh b}\n\
    - {name: c, goal: MAKE-c, check: sh check.sh c, depends_on: [a, b]}\n```";
const JUDGED: &str = "## FEEDBACK: dev\nCite sources.\n## PRIORITIES: dev\n1. Go on.\n## FEEDBACK: shop\nBe short.\n\
    ## BRIEFING\nAll is well.";
const PAGES: &str = "## PAGE: Refunds\n- Refunds take 30 days. [source: call.md]\n\
    ## STALE: refunds\n- Refunds take 45 days. [source: call.md]\n\
    ## PAGE: Flour\n- Flour comes on Fridays. [source: call.md]";

/// The workspace, committed to git.
pub fn firm(server: &ModelServer) -> Sandbox {
    let sandbox = Sandbox::new().served_by(server);
    FILES.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.sh("git init -q -b main && git add -A && git -c user.name=t -c user.email=t@t commit -qm Start");
    // What a killed process leaves in the temporary folder then goes with the sandbox.
    let temporary = sandbox.path("../home");
    sandbox.var("TMPDIR", temporary.to_str().unwrap())
}

pub fn answer(request: &Received) -> Answer {
    let (agent, turn) = (request.agent(), request.body["messages"].as_array().unwrap().len().div_ceil(2));
    // Twice, since the first call may be the one whose outcome is unknown.
    let writing = |path: &str, then: &str| match turn {
        1 | 2 => Answer::call("file_write", json!({"path": path, "content": "done\n"})),
        _ => Answer::text(then),
    };
    let asks = |words: &str| request.mentions(words);
    if let Some(part) = ["a", "b", "c"].into_iter().find(|part| asks(&format!("MAKE-{part}"))) {
        return writing(part, "Made.");
    }
    Answer::text(match &*agent {
        _ if asks("Add one to the tally") => return tally(request, turn),
        _ if asks("quickest prototype") => return writing("sketch", "## Conclusion\nIt works."),
        _ if asks("Split this goal") => PARTS.into(),
        _ if asks("Write a short brief") => "- worker: builder | task: Build\n- worker: scout | task: Look".into(),
        _ if asks("The person answered: Second") => "# Plan\n\n## Goal\nShip it.\n\n## Verify\n- `sh check.sh`".into(),
        _ if asks("find out what the person needs") => "## Question\nI assume Monday. When is it due?".into(),
        _ if asks("Add the lasting facts") => PAGES.into(),
        _ if asks("Explain this topic") || asks("How long do refunds") && asks("45 days") => "45 days. [1]".into(),
        _ if asks("A person from your team") => format!("Answer {turn}."),
        "dev/builder" if asks("in your inbox") => "## MAIL: scout | Built\nLook.\n## BOARD: add clerk | Sell".into(),
        "dev/builder" | "dev/scout" if asks("is committed for you") => return writing(&agent, "## COMMIT: Add a file"),
        "dev/critic" => "Sound.\n## VERDICT: APPROVED".into(),
        "company/judge" => JUDGED.into(),
        _ => format!("Report of {agent}.\n## MEMORY\nNote of {agent}.\n## STATUS: DONE"),
    })
}

/// An edit that is not safe to repeat. The model looks at the file, and edits again only if it has to.
fn tally(request: &Received, turn: usize) -> Answer {
    match turn {
        1 => Answer::call("file_edit", json!({"path": "tally", "old": "x", "new": "x+"})),
        3 if !request.body["messages"][4].to_string().contains("x+") => tally(request, 1),
        2 | 3 => Answer::call("file_read", json!({"path": "tally"})),
        _ => Answer::text("Added.\n## MAIL: scout | Counted\n## MEMORY\nThe tally is at one."),
    }
}
