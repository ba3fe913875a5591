//! Puts the page together. It loads nothing from anywhere, and runs no script but its own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};
use squads_core::{Error, Result};

macro_rules! modules {
    ($($name:literal)*) => { [$((concat!($name, ".mjs"), include_str!(concat!($name, ".mjs")))),*] };
}

const MODULES: &[(&str, &str)] = &modules! {
    "account" "api" "approvals" "buttons" "connection" "diff" "dom" "format" "forms" "guard" "inbox" "items"
    "main" "prose" "receipt" "run" "run-actions" "runs" "sheet" "spend" "squads" "step" "tasks" "transcript"
};
const STYLES: [&str; 3] = [include_str!("base.css"), include_str!("page.css"), include_str!("sheet.css")];

/// The page, showing `snapshot`, or asking its server if that is null.
pub fn render(snapshot: &Value) -> Result<String> {
    let page = include_str!("page.html")
        .replace("%NONCE%", &random_token()?)
        .replace("%UNSEEN%", &crate::unseen::pattern())
        .replace("%STYLE%", &STYLES.concat())
        .replace("%IMPORTS%", &import_map().to_string());
    // Last, so that nothing in it is taken for a placeholder. With no `<`, nothing in it can end its element.
    Ok(page.replace("%SNAPSHOT%", &snapshot.to_string().replace('<', "\\u003c")))
}

/// Holds each module as a `data:` address, so that they stay modules in one file. Nothing is relative to such an
/// address, so `./dom.mjs` becomes `board/dom.mjs`.
fn import_map() -> Value {
    let entry = |(name, source): &(&str, &str)| {
        let source = source.replace("from \"./", "from \"board/") + "//# sourceURL=board/" + name;
        let address = format!("data:text/javascript;base64,{}", STANDARD.encode(source));
        (format!("board/{name}"), address.into())
    };
    json!({ "imports": Map::from_iter(MODULES.iter().map(entry)) })
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::failed(format!("the system gave no random numbers: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
