//! `.mcp.json` as people write it, and what `doctor` says of it.

use squads_core::doctor::{Doctor, Severity};

use super::*;

#[test]
fn an_editors_file_works_beside_broken_entries() {
    let text = r#"{
        // For the editor too.
        "inputs": [],
        "servers": {
            "old": { "type": "sse", "url": "http://localhost/sse" },
            "my shop": {
                "type": "stdio", /* "a comment, }" */
                "command": "${PYTHON:-python3}",
                "args": ["${workspaceFolder}/server.py", "${env:WORD}", "http://a//b,]", "$WORD",],
                "cwd": "inner",
                "alwaysAllow": [], "disabled": false, "tools": ["*"],
            },
        },
    }"#;
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let fixture =
        bare_shop("tools: mcp__my_shop__look").file(".mcp.json", text).file("inner/x", "").var("WORD", "hello");
    let results = play(&fixture.open(), [calling("mcp__my_shop__look", json!({ "text": "env" }))]).results();
    assert_has(&results[0], &[r#"["hello", "http://a//b,]", "$WORD"]"#]);
    assert!(fixture.path("inner/calls.log").exists());
}

#[test]
fn a_run_and_doctor_name_each_mistake() {
    for (entry, parts) in [
        (r#""shop": {"type": "sse", "url": "http://localhost/sse"}"#, &[".mcp.json:2", "`sse`", "/mcp"][..]),
        (r#""shop": {"command": "no-such-server"}"#, &[".mcp.json:2", "`no-such-server` is not installed"]),
        (r#""shop": {"command": "./serve"}"#, &[".mcp.json:2", "./serve is not a program"]),
        (r#""shop": {"command": "sh", "cwd": "gone"}"#, &[".mcp.json:2", "gone is not a folder"]),
        (r#""shop": {"command": "sh", "args": "-c"}"#, &[".mcp.json:2", "`args` cannot be read"]),
        (r#""shop": {"command": "sh", "env": {"T": "${TOKEN}"}}"#, &[".mcp.json:2", "`TOKEN` is not set", ".env"]),
        (r#""shop": {"command": "sh", "args": ["${input:key}"]}"#, &[".mcp.json:2", "nobody is asked"]),
        (r#""shop": {"command": "sh", "approvals": true}"#, &[".mcp.json:2", "did you mean `approval`"]),
        (r#""shop": {"command": "sh", "excludeTools": ["save"]}"#, &[".mcp.json:2", "`disallowed_tools`"]),
        (r#""shop": {"command": "sh", "disabled": true}"#, &[".mcp.json:2", "switched off"]),
        (r#""shop": {"command" "sh"}"#, &[".mcp.json:2", "not JSON"]),
        (r#""shops": {"command": "sh"}"#, &["clerk.md", "no MCP server is named `shop`", "`shops`?"]),
    ] {
        let fixture = bare_shop("tools: mcp__shop__echo")
            .agent("shop/other", "You need no server.")
            .file(".mcp.json", format!("{{\"mcpServers\": {{\n{entry}\n}}}}"));
        let workspace = fixture.open();
        assert_has(&play(&workspace, []).refusal(), parts);
        let other = workspace.start(RunTarget::new("shop/other", None), RunOptions::with_provider(scripted([])));
        assert_eq!(other.wait().unwrap().status, RunStatus::Done);

        let findings = workspace.call(Doctor {}).unwrap().findings;
        let found = findings.into_iter().find(|it| it.area == "mcp" && it.severity == Severity::Error).unwrap();
        let (path, line) = (found.path.unwrap(), found.line.unwrap_or(0));
        assert_has(&format!("{}:{line} {} {}", path.display(), found.message, found.fix.unwrap()), parts);
    }
    let inline = shop("mcpServers:\n  - shop:\n      command: python3", &[], json!({}));
    assert_has(&play(&inline.open(), []).refusal(), &["clerk.md", "move the definition to .mcp.json"]);
}

#[test]
fn doctor_dry_runs_and_rehearsals_start_no_server() {
    let fixture =
        shop("mcp_servers: [shop]", &["--token", KEY], json!({})).var("OPENAI_API_KEY", "sk-0123456789abcdef");
    let workspace = fixture.open();
    let findings = json!(workspace.call(Doctor {}).unwrap().findings).to_string();
    assert_has(
        &findings,
        &["1 MCP server in use", "the MCP server shop runs `python3 server.py --token '[redacted]'`"],
    );
    for (dry_run, rehearse) in [(true, false), (false, true)] {
        let options = RunOptions { dry_run, rehearse, ..RunOptions::default() };
        assert!(workspace.start(RunTarget::new(AGENT, None), options).wait().unwrap().error.is_none());
    }
    assert!(!fixture.path("starts.log").exists());
}
