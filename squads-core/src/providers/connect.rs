//! Makes the provider that a route names.

use std::sync::Arc;

use super::access::Access;
use super::commands::{OwnCommand, VendorCommand};
use super::route::{Route, Wanted, is_vendor_command, own_command, unknown_provider};
use crate::error::{ErrorKind, Result};
use crate::model::{ProviderSettings, Transport, Vendor};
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

/// The same for an agent. Where a key is missing, the hint offers the vendor's command if the agent would then use it.
pub fn connect_for(store: &Store, route: &Route, wanted: &Wanted<'_>) -> Result<Arc<dyn Provider>> {
    connect(store, route).map_err(|error| {
        let is_free_to_choose = !wanted.prefers_api && wanted.provider.and_then(Transport::of).is_none();
        let vendor = Vendor::named(&route.provider).filter(|vendor| is_free_to_choose && **vendor != Vendor::GEMINI);
        let lacks_key = |vendor: &&'static Vendor| {
            !is_vendor_command(store, &route.provider) && Access::of(store, vendor).is_ok_and(|it| it.key.is_none())
        };
        match (vendor.filter(lacks_key).and_then(|vendor| vendor.command), error.hint()) {
            (Some(command), Some(hint)) if error.kind() == ErrorKind::Auth => {
                let hint = format!("{hint}, or install the `{command}` command and sign in");
                error.with_hint(hint)
            }
            _ => error,
        }
    })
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
