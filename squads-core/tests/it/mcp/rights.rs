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
        ("mcp_servers: [shop]\ntools: mcp__*__e*", "echo"),
        ("mcp_servers: [shop]\ntools: shop_look", "look"),
        ("mcp_servers: [shop]\ntools: Read, look, eccho", "look"),
        ("mcp_servers: [shop]\ntools: TodoWrite, githubRepo", "echo look save"),
        ("mcp_servers: [shop]\ndisallowedTools: save", "echo look"),
        ("mcp_servers: [shop]\ndisallowedTools: Bash, Task, mcp__github__push, mcp__*__delete_*", "echo look save"),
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
        workspace.call(Approve { id: approval.id, seen: None }).unwrap();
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

#[test]
fn a_key_in_a_header_or_an_address_is_masked_wherever_the_entry_has_it() {
    let (header, address) = (format!("Authorization: Bearer {KEY}"), format!("https://mcp.example/s/{KEY}/mcp"));
    let open = "https://example.com/modelcontextprotocol/servers";
    for (flags, env) in [
        (&["--header", &header][..], json!({})),
        (&[&format!("--header={header}")], json!({})),
        (&["-H", &format!("X-Api-Key:{KEY}")], json!({})),
        (&[&address], json!({})),
        (&[&format!("--url=https://mcp.example/mcp?profile={KEY}")], json!({})),
        (&[], json!({ "SHOP_URL": address })),
        (&[], json!({ "AUTH_HEADER": format!("Bearer {KEY}") })),
    ] {
        let fixture = shop("mcp_servers: [shop]", &[flags, &[open]].concat(), json!({ "env": env }));
        assert_has(&play(&fixture.open(), [asking("look", "env")]).results()[0], &["[redacted]", open]);
        assert_no_key_is_stored(&fixture);
    }
    let file = json!({ "mcpServers": { "other": { "url": address } } });
    let fixture = bare_shop("").file(".mcp.json", file.to_string());
    let read = play(&fixture.open(), [calling("file_read", json!({ "path": ".mcp.json" }))]);
    assert_has(&read.results()[0], &["https://mcp.example/s/[redacted]/mcp"]);
}

#[test]
fn a_limit_that_is_misspelt_stops_the_run() {
    for name in ["mcp__shop__saveIt", "mcp__shopp__save", "shop/safe", "shop_safe", "safe"] {
        let fixture = shop(&format!("mcp_servers: [shop]\ndisallowed_tools: {name}"), &[], json!({}));
        assert_has(&play(&fixture.open(), []).refusal(), &["clerk.md", name, "would not hold", "mcp__shop__save"]);
    }
}
