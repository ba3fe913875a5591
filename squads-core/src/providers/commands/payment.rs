//! Decides whether a key or a login pays for a vendor's command.

use crate::error::Result;
use crate::model::{Payer, Vendor};
use crate::providers::access::{Access, Chooser};
use crate::store::Store;

pub struct Payment {
    pub(in crate::providers) access: Access,
    payer: Payer,
}

impl Payment {
    pub fn of(store: &Store, vendor: &'static Vendor, model: &str) -> Result<Self> {
        let server = if *vendor == Vendor::OPENCODE { super::opencode::server_of(model) } else { vendor };
        let access = Access::of(store, server)?;
        let payer = match store.settings.of_vendor(vendor).and_then(|settings| settings.pay_with) {
            // A login is as much the user's as a key is.
            _ if access.chosen_by != Chooser::User && access.key.is_none() && access.url.is_none() => {
                return Err(access.missing_key());
            }
            _ if access.chosen_by != Chooser::User => Payer::Key,
            Some(Payer::Key) if access.key.is_none() && access.url.is_none() => return Err(access.missing_key()),
            Some(payer) => payer,
            None if access.key.is_some() || access.url.is_some() => Payer::Key,
            None => Payer::Login,
        };
        Ok(Self { access, payer })
    }

    /// Tells the user who pays.
    pub fn notice(&self, provider: &str) -> String {
        match (self.payer, &self.access.key) {
            (Payer::Login, _) => format!("{provider} is paid by its own login"),
            (Payer::Key, Some(_)) => format!("{provider} is paid by the key in {}", self.access.vendor.key_variable()),
            (Payer::Key, None) => format!("{provider} calls your server with no key"),
        }
    }

    /// What the command gets as its key, unless its login pays.
    pub(super) fn key(&self) -> Option<&str> {
        (self.payer == Payer::Key).then(|| self.access.key_or_placeholder())
    }
}
