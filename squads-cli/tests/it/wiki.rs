//! `squads wiki`, with real git and a server on loopback.

use squads_testkit::{Answer, ModelServer};

use crate::support::Sandbox;

#[test]
fn commits_are_read_once_and_committing_the_wiki_brings_nothing_new() {
    let server =
        ModelServer::start([Answer::text("## PAGE: Cache\n- The cache was dropped, since it served old prices.")]);
    let sandbox =
        Sandbox::initialised().var("ANTHROPIC_BASE_URL", &server.url()).var("ANTHROPIC_API_KEY", "sk-test-0123456789");
    let git = |arguments: &[&str]| {
        let mut git = sandbox.program("git");
        assert!(
            git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
                .args(arguments)
                .status()
                .unwrap()
                .success()
        );
    };
    let commit = |message| {
        git(&["add", "."]);
        git(&["commit", "-qm", message]);
    };
    git(&["init", "-q", "-b", "main"]);
    let unborn = sandbox.json(&["wiki", "update"]);
    assert!(unborn["output"] == "Nothing is new." && unborn["notices"][0].is_null(), "{unborn}");

    sandbox.write("shop.py", "");
    commit("Drop the cache\n\nIt served old prices.");
    assert!(sandbox.ok(&["wiki", "update"]).contains("created .agents/wiki/cache.md"));
    assert!(sandbox.ok(&["wiki", "search", "price"]).contains("old prices. [commit: "));
    commit("Update the wiki");
    assert_eq!(sandbox.ok(&["wiki", "update"]), "Nothing is new.\n");

    sandbox.ok(&["wiki", "lint"]);
    sandbox.write(".agents/wiki/bare.md", "Trust me.");
    assert_eq!(sandbox.run(&["wiki", "lint"]).code, 1);
}

#[test]
fn the_example_wiki_is_sound_and_its_eval_can_be_rehearsed() {
    let (sandbox, example) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/wiki"));
    assert_eq!(sandbox.json(&["-C", example, "wiki", "lint"])["pages"], 9);
    assert_eq!(sandbox.ok(&["-C", example, "wiki", "update", "--rehearse"]), "Nothing is new.\n");
    let report = sandbox.json(&["-C", example, "wiki", "eval", "--rehearse"]);
    assert_eq!(report["details"]["cases"][9]["consulted"][0], "上海试点");
}
