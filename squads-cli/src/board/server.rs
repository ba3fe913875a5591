//! Serves the page on loopback, to whoever holds the address that was printed.
//!
//! The token keeps out other users and other sites. `Host` is checked against DNS rebinding, and
//! `Origin` against requests that another site makes the browser send.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use constant_time_eq::constant_time_eq;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use squads_core::ops::{InboxDismiss, from_json};
use squads_core::{Error, OpenOptions, Result, RunResult, Workspace};
use tokio::net::TcpListener;

use super::calls::{BOARD, Call};
use super::page;
use super::plays::Plays;
use crate::{App, Exit, follow};

struct Server {
    folder: PathBuf,
    options: OpenOptions,
    token: String,
    plays: Arc<Plays>,
}

pub fn serve(app: &App, port: u16) -> Result<Exit> {
    let failed = |error| Error::failed(format!("the board cannot listen: {error}")).with_hint("choose another --port");
    let (folder, options) = (app.folder.clone(), app.options.clone());
    let server = Arc::new(Server { folder, options, token: page::random_token()?, plays: Plays::new() });
    let routes = Router::new()
        .route("/", get(async || page::render(&Value::Null).map(Html).map_err(|error| answer(Err(error)))))
        .route("/api/run", post(start))
        .route("/api/resume", post(resume))
        .route("/api/mishap_dismiss", post(dismiss))
        .route("/api/{operation}", post(call))
        .layer(middleware::from_fn_with_state(Arc::clone(&server), guard))
        .with_state(Arc::clone(&server));
    follow::runtime()?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let url = format!("http://{}/?token={}", listener.local_addr().map_err(failed)?, server.token);
        app.console.show(&json!({ "url": url }), |_| &url)?;
        app.console
            .note("Whoever has this address can read prompts, approve commands and start runs. Ctrl-C ends the board.");
        tokio::select! {
            served = axum::serve(listener, routes) => served.map_err(failed)?,
            () = follow::interrupt() => {}
        }
        // A second Ctrl-C does not wait. What it cuts short can be resumed all the same.
        let unfinished = tokio::select! {
            unfinished = server.plays.end() => unfinished,
            () = follow::interrupt() => Vec::new(),
        };
        for RunResult { id, target, .. } in unfinished {
            app.console
                .note(format_args!("The run of {target} ended with the board. `squads resume {id}` takes it up."));
        }
        Ok(Exit::Done)
    })
}

impl Server {
    /// Opened for each request, since a workspace reads its settings and keys only once.
    fn workspace(&self) -> Result<Workspace> {
        Workspace::open_with(&self.folder, self.options.clone())
    }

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
    let Some(call) = Call::named(&operation) else { return StatusCode::NOT_FOUND.into_response() };
    let called = tokio::task::spawn_blocking(move || {
        let mut result = call.make(&server.workspace()?, parameters(&operation, &body)?)?;
        if operation == BOARD.name() {
            result["mishaps"] = json!(*server.plays.mishaps());
        }
        Ok(result)
    });
    answer(called.await.unwrap_or_else(|panic| Err(Error::failed(panic.to_string()))))
}

async fn start(State(server): State<Arc<Server>>, body: Bytes) -> Response {
    let started = async { server.plays.start(&server.workspace()?, parameters("run", &body)?).await };
    answer(started.await.map(|begun| json!(begun)))
}

async fn resume(State(server): State<Arc<Server>>, body: Bytes) -> Response {
    let resumed = async { server.plays.resume(&server.workspace()?, parameters("resume", &body)?).await };
    answer(resumed.await.map(|begun| json!(begun)))
}

async fn dismiss(State(server): State<Arc<Server>>, body: Bytes) -> Response {
    let dismiss = |InboxDismiss { id }| server.plays.dismiss(&id);
    answer(parameters("mishap_dismiss", &body).map(dismiss).map(|()| Value::Null))
}

fn parameters<T: DeserializeOwned>(operation: &str, body: &[u8]) -> Result<T> {
    from_json(operation, serde_json::from_slice(body).map_err(|error| Error::usage(error.to_string()))?)
}

fn answer(result: Result<Value>) -> Response {
    let (status, body) = result.map_or_else(|error| (StatusCode::BAD_REQUEST, json!(error)), |it| (StatusCode::OK, it));
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
