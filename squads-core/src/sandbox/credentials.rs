//! Takes logins out of the settings of git and of package managers, which programs need for all the rest.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::policy::is_secret;
use crate::store::files;

/// What gives away a login in an `.npmrc`, for git too. A variable such as `${NPM_TOKEN}` is none.
pub const NPM_LOGIN: &str = r#"(_auth|token|password|key)[^=]*= *["']?[^ "'$]|://[^/]*@|npm_[a-z0-9]{20}"#;

static HAS_NPM_LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?i){NPM_LOGIN}")).expect("it is valid"));
static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("it is valid"));
static TELLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)token|passw|secret|_auth|authorization|header|cookie|api.?key|helper").expect("it is valid")
});
/// All that is kept of a file that is known to hold keys.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*((@[\w.-]+:)?registry\s*=.*|[\w-]+\s*=\s*(true|false|hoisted|isolated)\s*)$").expect("it is valid")
});

/// `text` without the user and the password of any address.
pub fn without_logins(text: &str) -> Cow<'_, str> {
    IN_ADDRESS.replace_all(text, "://")
}

/// The settings in the file at `path`, if there is one, without the lines that may hold a login.
pub fn harmless_settings(path: &Path) -> Option<String> {
    let text = files::read_text(path).ok()??;
    if path.ends_with(".npmrc") && !text.lines().any(|line| HAS_NPM_LOGIN.is_match(line)) {
        return Some(text);
    }
    let holds_keys = path.file_name().is_some_and(|name| is_secret(name.as_ref()));
    let is_harmless = |line: &Cow<'_, str>| match holds_keys {
        true => HARMLESS.is_match(line) && !TELLING.is_match(line),
        false => line.trim_start().starts_with('[') || !TELLING.is_match(line),
    };
    Some(text.lines().map(without_logins).filter(is_harmless).map(|line| line.into_owned() + "\n").collect())
}
