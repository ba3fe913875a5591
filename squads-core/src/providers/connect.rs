//! Makes the provider that a route names.

use std::sync::Arc;

use super::commands::{OwnCommand, VendorCommand};
use super::route::{Route, is_vendor_command, own_command, unknown_provider};
use crate::error::Result;
use crate::model::{ProviderSettings, Vendor};
use crate::provider::{Billing, Provider};
use crate::store::Store;

/// The provider of `route`, ready to be called. This uses no network and starts no program.
///
/// A missing key or command is an error of the kind `Auth`, whose hint says how to get one.
pub fn connect(store: &Store, route: &Route) -> Result<Arc<dyn Provider>> {
    let name = route.provider.as_str();
    if let Some(settings @ ProviderSettings { command: Some(line), .. }) = store.settings.providers.get(name) {
        return Ok(Arc::new(OwnCommand::new(store, name, line, settings)));
    }
    let vendor = Vendor::named(name).ok_or_else(|| unknown_provider(store, name))?;
    match vendor_command(store, route)? {
        Some(command) => Ok(Arc::new(command)),
        None => api(store, name, vendor),
    }
}

/// The vendor's command that `route` names, if it names one.
pub fn vendor_command(store: &Store, route: &Route) -> Result<Option<VendorCommand>> {
    let name = route.provider.as_str();
    let vendor = Vendor::named(name).filter(|_| is_vendor_command(store, name));
    vendor.and_then(|vendor| Some(VendorCommand::new(store, vendor, vendor.command?, &route.model))).transpose()
}

/// How the provider with this full name is paid for, told without its key or its command.
pub fn billing(store: &Store, provider: &str) -> Billing {
    match provider {
        name if is_vendor_command(store, name) || own_command(store, name).is_some() => Billing::Session,
        name if name == Vendor::OLLAMA.name => Billing::Free,
        _ => Billing::PerCall,
    }
}

#[cfg(feature = "http")]
fn api(store: &Store, name: &str, vendor: &'static Vendor) -> Result<Arc<dyn Provider>> {
    Ok(Arc::new(super::http::Http::new(store, name, vendor)?))
}

#[cfg(not(feature = "http"))]
fn api(_: &Store, name: &str, _: &'static Vendor) -> Result<Arc<dyn Provider>> {
    Err(crate::error::Error::usage(format!("this build of squads cannot reach `{name}`"))
        .with_hint("turn on the `http` feature of squads-core, or use a vendor's command"))
}
