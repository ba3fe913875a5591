//! Where a vendor is reached, and with which key.
//!
//! A settings file comes with a cloned repository, so an address that only it names is sent no key.
//! The user agrees to an address by putting it in their own variables, or by giving it in code.

use crate::model::Vendor;
use crate::store::Store;

/// The address that replaces the vendor's own, without a final slash.
pub fn base_url<'a>(store: &'a Store, vendor: &Vendor) -> Option<&'a str> {
    let url = users_url(store, vendor).or_else(|| store.settings.of_vendor(vendor)?.base_url.as_deref())?;
    Some(url.trim().trim_end_matches('/')).filter(|url| !url.is_empty())
}

fn users_url<'a>(store: &'a Store, vendor: &Vendor) -> Option<&'a str> {
    store.env.get(&vendor.url_variable()).or_else(|| match vendor.name {
        "gemini" => store.env.get("GOOGLE_GEMINI_BASE_URL"),
        "ollama" => store.env.get("OLLAMA_HOST"),
        _ => None,
    })
}
