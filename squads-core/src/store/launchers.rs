//! Protects the project's scripts that start a provider or an MCP server, since those run outside the sandbox.

use std::path::Path;

use serde_json::Value;

use super::{Store, files, paths};

impl Store {
    pub(super) fn protect_launchers(&mut self) {
        let listed = files::read_text(&self.root.join(".mcp.json")).ok().flatten().unwrap_or_default();
        let listed: Value = serde_json::from_str(&listed).unwrap_or_default();
        let servers = listed["mcpServers"].as_object().into_iter().flat_map(|servers| servers.values());
        let of_servers = servers.flat_map(|it| it["args"].as_array().into_iter().flatten().chain([&it["command"]]));
        let of_providers = self.settings.providers.values().filter_map(|provider| provider.command.as_deref());
        let lines = of_servers.filter_map(Value::as_str).chain(of_providers);
        let words = lines.flat_map(|line| shlex::split(line).unwrap_or_default().into_iter().chain([line.to_owned()]));
        let scripts = Vec::from_iter(words.filter_map(|word| self.script(word.trim_end_matches(';'))));
        self.settings.protected_paths.extend(scripts);
    }

    /// The pattern for the file that `word` names, or the module as `python -m` does, if that is in the project.
    fn script(&self, word: &str) -> Option<String> {
        let module = self.root.join(word.replace('.', "/"));
        let package = Some(module.clone())
            .filter(|it| it.join("__main__.py").is_file() && !word.trim_matches(['.', '/']).is_empty());
        let file = [self.root.join(word), module.with_added_extension("py")]
            .into_iter()
            .find(|path| path.is_file())
            .or(package)?;
        let name = paths::within(&self.root, &file)?;
        Some(Path::new("/").join(name).to_string_lossy().into_owned())
    }
}
