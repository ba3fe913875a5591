//! Puts the page together. It loads nothing from anywhere, and runs no script but its own.

use serde_json::Value;
use squads_core::{Error, Result};

/// The page, showing `snapshot`, or asking its server if that is null.
pub fn render(snapshot: &Value) -> Result<String> {
    let page = include_str!("page.html")
        .replace("%NONCE%", &random_token()?)
        .replace("%STYLE%", include_str!("page.css"))
        .replace("%SCRIPT%", include_str!("page.js"));
    // Last, so that nothing in it is taken for a placeholder. With no `<`, nothing in it can end its element.
    Ok(page.replace("%SNAPSHOT%", &snapshot.to_string().replace('<', "\\u003c")))
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::failed(format!("the system gave no random numbers: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
