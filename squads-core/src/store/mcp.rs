//! The MCP servers of a workspace, from `.mcp.json` and from code, with their variables filled in.
//!
//! They are read once, as the settings are, so that their keys are masked and their scripts protected from the start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{MAIN_SEPARATOR_STR, PathBuf};

use super::{Store, files};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Agent, McpServerConfig, Vendor};
use crate::parse::mcp::{self, Entry};
use crate::policy::mcp::McpGrants;

pub const MCP_FILE: &str = ".mcp.json";

#[derive(Default)]
pub struct McpServers {
    pub by_name: BTreeMap<String, KnownServer>,
    /// Why the file gave none.
    pub problem: Option<Error>,
}

pub struct KnownServer {
    pub name: String,
    pub config: McpServerConfig,
    /// Where its program runs.
    pub folder: PathBuf,
    /// The variables that it is given.
    pub variables: BTreeSet<String>,
    /// Where the file has it, unless it was given in code.
    pub line: Option<usize>,
    /// Why it cannot be used.
    pub problem: Option<Error>,
}

impl McpServers {
    /// The servers that `agent` names. `own` has the names of the program's tools.
    pub fn grants<'a>(&self, agent: &'a Agent, own: &[String]) -> Result<McpGrants<'a>> {
        McpGrants::of(agent, &self.names(), own)
    }

    fn names(&self) -> Vec<&str> {
        self.by_name.keys().map(String::as_str).collect()
    }

    /// The server `name`, if its entry is sound.
    pub fn get(&self, name: &str) -> Result<&KnownServer> {
        let missing = || {
            let error = Error::unknown("MCP server", name, self.by_name.keys());
            match Error::nearest(name, &self.names()) {
                Some(_) => error,
                None => error.with_hint(format!("add it to {MCP_FILE}, or take it out of the agent's definition")),
            }
        };
        let server = self.by_name.get(name).ok_or_else(|| self.problem.clone().unwrap_or_else(missing))?;
        server.problem.clone().map_or(Ok(server), |problem| Err(server.blamed(problem)))
    }
}

impl KnownServer {
    /// `error` as one of this server, at its entry.
    pub fn blamed(&self, error: Error) -> Error {
        let error = error.map_message(|why| format!("the MCP server `{}`: {why}", self.name));
        self.line.into_iter().fold(error, |error, line| error.in_file(MCP_FILE).at_line(line))
    }
}

impl Store {
    /// One that is `given` takes the place of the file's.
    pub(super) fn read_mcp_servers(&mut self, given: BTreeMap<String, McpServerConfig>) -> Result<()> {
        let text = files::read_text(&self.root.join(MCP_FILE)).map_err(|error| error.within(&self.root));
        let (entries, problem) = match text.and_then(|text| mcp::servers(&text.unwrap_or_default())) {
            Ok(entries) => (entries, None),
            Err(problem) => (Vec::new(), Some(problem.in_file(MCP_FILE))),
        };
        let mut servers = Vec::new();
        for Entry { name, line, config, problem } in entries {
            servers.push(self.filled_in(name, config, Some(line), problem));
        }
        for (name, config) in given {
            let (checked, server) = (mcp::check(&config), self.filled_in(name, config, None, None));
            checked.map_err(|error| server.blamed(error).with_kind(ErrorKind::Usage))?;
            servers.push(server);
        }
        self.protect_launchers(&servers);
        let by_name = servers.into_iter().map(|server| (server.name.clone(), server)).collect();
        self.mcp = McpServers { by_name, problem }.into();
        Ok(())
    }

    fn filled_in(
        &mut self,
        name: String,
        mut config: McpServerConfig,
        line: Option<usize>,
        mut problem: Option<Error>,
    ) -> KnownServer {
        let mut variables = BTreeSet::new();
        for text in config.texts_mut() {
            *text = mcp::expand(text, |name, default| {
                // The file may have come with a stranger's repository.
                let set = if line.is_some() { self.env.for_workspace_command(name) } else { self.env.get(name) };
                if let Some(value) = set {
                    self.secrets.add_given(name, value);
                    variables.insert(name.to_owned());
                }
                let value = self.editors_variable(name).or(set.or(default).map(str::to_owned));
                value.unwrap_or_else(|| {
                    problem.get_or_insert_with(|| unset(name));
                    String::new()
                })
            });
        }
        self.keep_secret(&name, &config);
        let folder = config.cwd.as_ref().map_or_else(|| self.root.clone(), |cwd| self.root.join(cwd));
        KnownServer { name, config, folder, variables, line, problem }
    }

    fn editors_variable(&self, name: &str) -> Option<String> {
        let path = match name {
            "workspaceFolder" | "CLAUDE_PROJECT_DIR" => self.root.clone(),
            "workspaceFolderBasename" => self.root.file_name()?.into(),
            "userHome" => self.env.home()?,
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.into(),
            _ => return None,
        };
        Some(path.to_string_lossy().into_owned())
    }

    /// Takes note of the keys that are written out in an entry.
    fn keep_secret(&mut self, server: &str, McpServerConfig { env, headers, args, url, .. }: &McpServerConfig) {
        env.iter().for_each(|(name, value)| self.secrets.add_given(name, value));
        let unnamed = format!("{server}'s url");
        url.iter().for_each(|url| self.secrets.add_given(&unnamed, url));
        let mut headers = Vec::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        for (at, argument) in args.iter().enumerate() {
            let before = args[..at].last().filter(|before| before.starts_with('-') && !before.contains('='));
            let joined = argument.split_once('=').filter(|(name, _)| !name.contains([':', ' ']));
            let (name, value) = joined.unwrap_or((before.map_or(&unnamed, |flag| flag), argument));
            self.secrets.add_named(before.unwrap_or(&unnamed), argument);
            if name == "-H" || name.ends_with("-header") || name.ends_with("-headers") {
                headers.extend(value.split_once(':').map(|(name, value)| (name.trim(), value)));
            } else if value.contains("://") {
                self.secrets.add_given(&unnamed, value);
            }
        }
        for (name, value) in headers {
            self.secrets.add_given(name, value.split_whitespace().last().unwrap_or_default());
        }
    }
}

fn unset(name: &str) -> Error {
    let hint = match name {
        _ if name.starts_with("input:") => "nobody is asked for inputs, so name a variable, as in ${TOKEN}".to_owned(),
        _ if Vendor::is_key_variable(name) => {
            format!("a model vendor's key comes only from the workspace's .env: put {name}=… there")
        }
        _ => format!("put {name}=… in .env, or give a default, as in ${{{name}:-value}}"),
    };
    Error::file(format!("`{name}` is not set")).with_hint(hint)
}
