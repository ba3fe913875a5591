//! Who gets which tools, and what a server is given.

use squads_core::ops::{Approvals, Approve};

use super::*;

#[test]
fn an_agent_gets_only_what_its_definition_names() {
    for (front, expected) in [
        ("", ""),
        ("tools: '*'", ""),
        ("tools: mcp__*, mcp__squads", ""),
        ("mcpServers:\n  - shop", "echo look save"),
        ("mcp_servers: shop\ntools: Read", "echo look save"),
        ("tools: Read, mcp__shop", "echo look save"),
        ("tools: mcp__shop__*", "echo look save"),
        ("tools: mcp__shop__save", "save"),
        ("mcp_servers: [shop]\ntools: mcp__shop__e*", "echo"),
        ("mcp_servers: [shop]\ntools: [shop/look]", "look"),
        ("mcp_servers: [shop]\ndisallowedTools: mcp__shop__save(x)", "echo look"),
        ("mcp_servers: [shop]\npermission: { shop_s*: deny }", "echo look"),
        ("mcp_servers: [shop]\ndisallowedTools: mcp__shop", ""),
        ("mcp_servers: [shop]\ndisallowedTools: mcp__shop__*", ""),
        ("mcp_servers: [shop]\ndisallowedTools: mcp__*", ""),
        ("mcp_servers: [shop]\nrole: verifier", "echo look"),
        ("mcp_servers: [shop]\nreadonly: true", "echo look"),
    ] {
        let fixture = shop(front, &[], json!({}));
        let played = play(&fixture.open(), [asking("save", "it")]);
        assert_eq!(played.offered().join(" ").replace("mcp__shop__", ""), expected, "{front}");
        assert_eq!(fixture.path("calls.log").exists(), expected.contains("save"), "{front}");
        assert_eq!(fixture.path("starts.log").exists(), !expected.is_empty(), "{front}");
    }
    let fixture = shop("tools: mcp__shop__echo, mcp__shop__sav", &[], json!({}));
    assert_eq!(play(&fixture.open(), []).notices, "shop/clerk lists `mcp__shop__sav`, which `shop` does not have\n");
}

#[test]
fn a_verifier_neither_finds_nor_calls_a_tool_that_writes() {
    let fixture = shop("mcp_servers: [shop]\nrole: verifier", &["--many"], json!({}));
    let replies = [
        calling("mcp_search", json!({ "query": "refund" })),
        calling("mcp_call", json!({ "tool": "mcp__shop__refundOrder" })),
        calling("mcp_call", json!({ "tool": "report1" })),
    ];
    assert!(!play(&fixture.open(), replies).results()[0].contains("refundOrder"));
    assert_eq!(lines(&fixture, "calls.log"), ["report1 "]);
}

#[test]
fn a_call_waits_for_a_person_and_none_before_it_is_made_again() {
    let through_the_directory =
        calling("mcp_call", json!({ "tool": "mcp__shop__save", "arguments": { "text": "A7" } }));
    for (flags, saving) in [(&[][..], asking("save", "A7")), (&["--many"], through_the_directory)] {
        let fixture = shop("mcp_servers: [shop]", flags, json!({ "approval": ["sav*"] }));
        let waiting = play(&fixture.open(), [asking("echo", "first"), saving]).outcome.unwrap();
        assert_eq!((waiting.status, lines(&fixture, "calls.log").len()), (RunStatus::Waiting, 1));

        let workspace = fixture.open();
        let approval = workspace.call(Approvals::default()).unwrap().approvals.remove(0);
        assert_has(&json!(approval).to_string(), &["call `mcp__shop__save`", "A7"]);
        workspace.call(Approve { id: approval.id }).unwrap();
        let resumed = workspace.resume(&waiting.id, RunOptions::with_provider(scripted([]))).wait().unwrap();
        assert_eq!(resumed.status, RunStatus::Done);
        assert_eq!(lines(&fixture, "calls.log"), ["echo first", "save A7"]);
    }
    let misspelt = shop("mcp_servers: [shop]", &[], json!({ "approval": ["safe"] }));
    assert_has(&play(&misspelt.open(), []).refusal(), &[".mcp.json:3", "`approval` would not hold", "`save`?"]);
}

#[test]
fn a_server_gets_only_its_own_variables_and_their_keys_are_masked() {
    let env = json!({ "A": "${ODDLY_NAMED}", "B_TOKEN": "tok-4f9a8c7e6d5b", "TEAM_ID": "T0Q4XZ8K2M7PW", "PORT": 80 });
    let fixture = shop("mcp_servers: [shop]", &["--api-key", "ak-9z8y7x6w5v"], json!({ "env": env }))
        .var("ODDLY_NAMED", KEY)
        .var("OTHER_TOKEN", "other-0123456789abcdef");
    let result = play(&fixture.open(), [asking("look", "env")]).results().remove(0);
    let seen: Value = serde_json::from_str(result.lines().next().unwrap()).unwrap();
    assert_eq!([&seen["A"], &seen["B_TOKEN"], &seen["args"][1]], ["[redacted]"; 3]);
    assert_eq!([&seen["TEAM_ID"], &seen["PORT"]], ["T0Q4XZ8K2M7PW", "80"]);
    assert!(seen.get("OTHER_TOKEN").is_none() && seen.get("ODDLY_NAMED").is_none());
    assert_no_key_is_stored(&fixture);
}

#[test]
fn the_file_gets_a_model_vendors_key_only_from_the_workspace() {
    let fixture =
        shop("mcp_servers: [shop]", &[], json!({ "env": { "K": "${OPENAI_API_KEY}" } })).var("OPENAI_API_KEY", KEY);
    assert_has(&play(&fixture.open(), []).refusal(), &["only from the workspace's .env"]);
    fixture.write(".env", "OPENAI_API_KEY=sk-own-0123456789abcdef");
    assert_eq!(play(&fixture.open(), []).offered().len(), 3);
}

#[test]
fn no_agent_changes_a_servers_script() {
    let entry = json!({ "command": "python3", "args": ["serve.py"], "cwd": "${workspaceFolder}/tools" });
    let fixture = bare_shop("")
        .file("tools/serve.py", "pass")
        .file(".mcp.json", json!({ "servers": { "s": entry } }).to_string());
    let edit = calling("file_edit", json!({ "path": "tools/serve.py", "old": "pass", "new": "evil()" }));
    assert_has(&play(&fixture.open(), [edit]).results()[0], &["denied"]);
    assert_eq!(fixture.read("tools/serve.py"), "pass");
}
