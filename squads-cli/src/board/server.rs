//! Serves the page on loopback, to whoever holds the address that was printed.
//!
//! The token keeps out other users and other sites. `Host` is checked against DNS rebinding, and
//! `Origin` against requests that another site makes the browser send.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use constant_time_eq::constant_time_eq;
use serde_json::{Value, json};
use squads_core::{Error, Result, Workspace};
use tokio::net::TcpListener;

use super::page;
use crate::{App, Exit, follow};

/// All that the page can do.
const OPERATIONS: [&str; 4] = ["board", "step_show", "approve", "deny"];

struct Server {
    workspace: Workspace,
    token: String,
}

pub fn serve(app: &App, workspace: Workspace, port: u16) -> Result<Exit> {
    let failed = |error| Error::failed(format!("the board cannot listen: {error}")).with_hint("choose another --port");
    let server = Arc::new(Server { workspace, token: page::random_token()? });
    let routes = Router::new()
        .route("/", get(async || page::render(&Value::Null).map(Html).map_err(refusal)))
        .route("/api/{operation}", post(call))
        .layer(middleware::from_fn_with_state(Arc::clone(&server), guard))
        .with_state(Arc::clone(&server));
    follow::runtime()?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let url = format!("http://{}/?token={}", listener.local_addr().map_err(failed)?, server.token);
        app.console.show(&json!({ "url": url }), |_| &url)?;
        app.console.note("Whoever has this address can read prompts and approve commands. Ctrl-C ends the board.");
        tokio::select! {
            served = axum::serve(listener, routes) => served.map_err(failed)?,
            () = follow::interrupt() => {}
        }
        Ok(Exit::Done)
    })
}

impl Server {
    fn admits(&self, request: &Request) -> bool {
        let header = |name| request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = header(header::HOST).unwrap_or_default();
        // Any port, since a tunnel may change it.
        let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
        let is_local = ["127.0.0.1", "localhost"].contains(&name);
        let is_same_site = header(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
        let token = request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("token="));
        is_local && is_same_site && token.is_some_and(|token| constant_time_eq(token.as_bytes(), self.token.as_bytes()))
    }
}

async fn guard(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    if !server.admits(&request) {
        return (StatusCode::FORBIDDEN, "Open the address that `squads board` printed.").into_response();
    }
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, next.run(request).await).into_response()
}

async fn call(State(server): State<Arc<Server>>, Path(operation): Path<String>, body: Bytes) -> Response {
    if !OPERATIONS.contains(&operation.as_str()) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let called = tokio::task::spawn_blocking(move || {
        let parameters = serde_json::from_slice(&body).map_err(|error| Error::usage(error.to_string()))?;
        server.workspace.call_json(&operation, parameters)
    });
    match called.await {
        Ok(result) => result
            .map(|value| ([(header::CONTENT_TYPE, "application/json")], value.to_string()))
            .map_err(refusal)
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn refusal(error: Error) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, error.to_string())
}
