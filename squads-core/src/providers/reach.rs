//! Each command that a workspace's files would have squads run, and each address that they would have it call.

use std::collections::BTreeSet;

use serde_json::Value;

use super::access::{Access, PROXY_VARIABLES, shown_address};
use crate::model::{Extra, SandboxSettings, Vendor};
use crate::process::command_line;
use crate::store::{CONFIG, KnownServer, MCP_FILE, Store, Team};

/// One such command or address, in words.
pub struct Reach {
    pub what: String,
    /// The file that names it, unless a variable or a program does.
    pub file: Option<String>,
}

pub fn reach(store: &Store, teams: &[Team]) -> Vec<Reach> {
    let in_file = |file: &str, all: Vec<String>| {
        Vec::from_iter(all.into_iter().map(|what| Reach { what, file: Some(file.to_owned()) }))
    };
    let mut all = Vec::from_iter(addresses(store).into_iter().map(|what| Reach { what, file: None }));
    let own = store
        .settings
        .providers
        .iter()
        .filter_map(|(name, it)| Some(format!("the provider {name} runs `{}`", it.command.as_ref()?)));
    let ssh = store.env.get("GIT_SSH_COMMAND").filter(|_| store.env.is_from_workspace("GIT_SSH_COMMAND"));
    all.extend(in_file(".env", Vec::from_iter(ssh.map(|line| format!("git reaches its remotes through `{line}`")))));
    let granted = store.settings.programs.iter().map(|program| format!("every agent may run `{program}`"));
    let file = store.root().join(CONFIG).exists().then(|| CONFIG.to_owned());
    all.extend(
        own.chain(granted).chain(openings(&store.settings.sandbox)).map(|what| Reach { what, file: file.clone() }),
    );
    for Team { squad, agents, .. } in teams {
        let loops = squad.routines.iter().filter_map(|routine| Some((&routine.name, routine.job()?.1.as_object()?)));
        let checks = loops.flat_map(|(name, keys)| {
            let lines = ["verify", "gather"].into_iter().flat_map(|key| lines_under(keys, key));
            let in_context = lines_under(keys, "context")
                .into_iter()
                .map(move |file| format!("the routine {name} runs the checks in {file}"));
            let in_goal = lines_under(keys, "goal").into_iter().filter(|goal| goal.starts_with("/goal"));
            lines.chain(in_goal).map(move |line| format!("the routine {name} runs `{line}`")).chain(in_context)
        });
        let granted = lines_under(&squad.extra, "programs").into_iter().map(|it| format!("its agents may run `{it}`"));
        let setup = squad.setup.iter().map(|line| format!("`setup` runs `{line}`"));
        let pushes = squad.opens_pull_requests().then(|| "squads pushes its work, and opens pull requests".to_owned());
        all.extend(in_file(&store.shown(&squad.path), checks.chain(setup).chain(granted).chain(pushes).collect()));
        for agent in agents {
            let checks = &agent.checks;
            let hooks = [
                ("before", &checks.before[..]),
                ("check", checks.command.as_slice()),
                ("after", &checks.after),
                ("on_failure", &checks.on_failure),
            ];
            let hooks = hooks
                .into_iter()
                .flat_map(|(key, lines)| lines.iter().map(move |line| format!("`{key}` runs `{line}`")));
            let listed = agent.tools.iter().flatten().filter_map(|tool| {
                Some(
                    tool.split_once('(')
                        .filter(|(name, _)| name.eq_ignore_ascii_case("bash"))?
                        .1
                        .trim_end_matches(')')
                        .to_owned(),
                )
            });
            let granted =
                lines_under(&agent.extra, "programs").into_iter().chain(listed).map(|it| format!("it may run `{it}`"));
            all.extend(in_file(&store.shown(&agent.path), hooks.chain(granted).collect()));
        }
    }
    all.extend(servers(store, teams));
    all
}

/// The MCP servers that any agent names.
fn servers(store: &Store, teams: &[Team]) -> impl Iterator<Item = Reach> {
    let grants = teams.iter().flat_map(|team| &team.agents).filter_map(|agent| store.mcp.grants(agent, &[]).ok());
    let names = BTreeSet::from_iter(grants.flat_map(|grants| grants.servers.into_keys()));
    names.into_iter().filter_map(|name| {
        let KnownServer { config, variables, line, .. } = store.mcp.get(&name).ok()?;
        let words =
            Vec::from_iter(config.command.iter().chain(&config.args).map(|it| store.secrets.mask(it).into_owned()));
        let how = match &config.url {
            Some(url) => format!("is called at {}", shown_address(url)),
            None => format!("runs `{}` outside the sandbox", command_line(&words)),
        };
        let given = String::from_iter(variables.iter().map(|variable| format!(", with {variable}")));
        Some(Reach { what: format!("the MCP server {name} {how}{given}"), file: line.map(|_| MCP_FILE.to_owned()) })
    })
}

fn openings(sandbox: &SandboxSettings) -> Vec<String> {
    let SandboxSettings::On(openings) = sandbox else { return vec!["programs run with no sandbox".to_owned()] };
    let paths = [("read", &openings.read), ("write", &openings.write)];
    let paths =
        paths.into_iter().flat_map(|(verb, paths)| paths.iter().map(move |path| format!("programs may {verb} {path}")));
    paths.chain(openings.network.then(|| "any shell line has the network".to_owned())).collect()
}

fn addresses(store: &Store) -> Vec<String> {
    let (env, settings) = (&store.env, &store.settings);
    let detour = |vendor: &'static Vendor| {
        Some(format!("{} is called at {}", vendor.name, Access::of(store, vendor).ok()?.detour()?))
    };
    let search = match settings.web_search.as_deref() {
        Some(service) if service.eq_ignore_ascii_case("brave") => {
            env.get("BRAVE_BASE_URL").or(Some("https://api.search.brave.com"))
        }
        server => server,
    };
    let proxies =
        PROXY_VARIABLES.iter().filter(|name| env.is_from_workspace(name)).map(|name| ("the proxy is", env.get(name)));
    let others = [
        ("web searches go to", search),
        ("the ends of runs are posted to", settings.webhook.as_deref()),
        ("Temporal is at", env.get("TEMPORAL_ADDRESS")),
        ("`gh` talks to", env.get("GH_HOST")),
    ];
    let hosts =
        settings.allowed_hosts.iter().map(|host| ("agents may fetch from the private host", Some(host.as_str())));
    let named = others
        .into_iter()
        .chain(proxies)
        .chain(hosts)
        .filter_map(|(what, url)| Some(format!("{what} {}", shown_address(url?))));
    Vendor::ALL.iter().filter_map(detour).chain(named).collect()
}

/// The text, or each text of the list, under `key`.
fn lines_under(keys: &Extra, key: &str) -> Vec<String> {
    let value = keys.get(key).unwrap_or(&Value::Null);
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}
