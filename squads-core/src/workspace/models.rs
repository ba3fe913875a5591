//! The providers and models that a workspace's settings and keys lead to.

use std::sync::Arc;

use super::Workspace;
use crate::error::Result;
use crate::provider::Provider;
use crate::providers::catalog::{self, Price};
use crate::providers::{self, Route, Wanted};

impl Workspace {
    /// The provider and model that `wanted` comes to here.
    pub fn route(&self, wanted: &Wanted<'_>) -> Result<Route> {
        providers::route(&self.host.store, wanted)
    }

    /// The built-in provider of `route`, for a program that wraps it in one of its own. Its calls have no budget.
    pub fn connect(&self, route: &Route) -> Result<Arc<dyn Provider>> {
        providers::connect(&self.host.store, route)
    }

    /// How many tokens `model` holds, if that is known without asking a server.
    pub fn window(&self, model: &str) -> Option<usize> {
        catalog::window(&self.host.store, model)
    }

    /// What `model` costs, if that is known.
    pub fn price(&self, model: &str) -> Option<Price> {
        catalog::price(&self.host.store, model)
    }
}
