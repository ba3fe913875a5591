//! Every front gives the prompt that the library gives.

use std::env;
use std::path::PathBuf;

use squads_core::model::Env;
use squads_core::{CompileOptions, LayerStatus, OpenOptions, Workspace};

use crate::support::Sandbox;

const TASK: &str = "比较价格 🦀 <|endoftext|> \"quoted\"";
const PYTHON: &str = "
import squads, sys
context = squads.Workspace('.').compile('research/analyst', max_tokens=2000, model='gpt-4o', task=sys.argv[1])
sys.stdout.buffer.write(context.text.encode())";
const NODE: &str = "
const { Workspace } = require(process.argv[1]);
const options = { maxTokens: 2000, model: 'gpt-4o', task: process.argv[2] };
process.stdout.write(Workspace.open('.').compile('research/analyst', options).text);";

#[test]
#[ignore = "needs both packages: run scripts/test-same-prompt"]
fn rust_the_command_python_and_node_give_the_same_bytes() {
    let installed = PathBuf::from(env::var_os("SQUADS_INSTALLED").unwrap());
    let installed = |path: &str| installed.join(path).to_str().unwrap().to_owned();
    let sandbox = Sandbox::initialised();
    sandbox.link_tool("node");
    let log: String = (1..=900).map(|n| format!("- Café {n}: 价格上涨 📈\r\n")).collect();
    sandbox.write(".agents/memory/research/analyst/state.md", log);

    let options = OpenOptions { env: Some(Env::default()), ..OpenOptions::default() };
    let workspace = Workspace::open_with(sandbox.path(""), options).unwrap();
    let (model, task) = (Some("gpt-4o".to_owned()), Some(TASK.to_owned()));
    let options = CompileOptions { max_tokens: Some(2000), model, task, ..CompileOptions::default() };
    let context = workspace.compile("research/analyst", options).unwrap();
    assert_eq!(context.layer("state").unwrap().status, LayerStatus::Cut);

    let command = ["context", "research/analyst", "--max-tokens", "2000", "--model", "gpt-4o", "--task", TASK];
    let package = installed("node_modules/squads");
    let fronts: [(String, &[&str]); 5] = [
        (env!("CARGO_BIN_EXE_squads").to_owned(), &command),
        (installed("venv/bin/python"), &["-c", PYTHON, TASK]),
        (installed("venv/bin/squads"), &command),
        ("node".to_owned(), &["-e", NODE, &package, TASK]),
        (installed("node_modules/.bin/squads"), &command),
    ];
    for (program, arguments) in fronts {
        let output = sandbox.program(&program).args(arguments).output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(String::from_utf8(output.stdout).unwrap(), context.text, "{program}: {complaint}");
    }
}
