//! Carries tool calls from the `squads mcp` that a vendor's command started to the step that started that command.
//!
//! So the calls are made with the step's own identity, rights, settings and secrets, none of which the
//! child is told. It gets a ticket: a private file with a loopback port and a token, good for one step.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::error::{AtPath, Error, Result};
use crate::provider::McpServer;

const VERSION: u32 = 1;
const LONGEST_REQUEST: u64 = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 16;

#[derive(Serialize, Deserialize)]
struct Ticket {
    version: u32,
    address: SocketAddr,
    token: String,
}

/// What the child wants.
#[derive(Serialize, Deserialize)]
pub enum RelayRequest {
    List,
    Call { name: String, arguments: Value },
}

/// The step's end. Its ticket goes when it is dropped.
pub struct Relay {
    listener: TcpListener,
    token: blake3::Hash,
    ticket: NamedTempFile,
}

impl Relay {
    pub async fn open() -> Result<Self> {
        let open = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let mut random = [0; 32];
            getrandom::fill(&mut random).map_err(|problem| io::Error::other(problem.to_string()))?;
            let (token, ticket) = (blake3::Hash::from(random), NamedTempFile::with_prefix("squads-ticket-")?);
            let address = listener.local_addr()?;
            serde_json::to_writer(&ticket, &Ticket { version: VERSION, address, token: token.to_string() })?;
            Ok(Self { listener, token, ticket })
        };
        open.await.at("the port for `squads mcp`")
    }

    /// The server that passes its calls on to this, given what starts the `squads` command.
    pub fn server(&self, mut squads: McpServer) -> McpServer {
        squads.args.extend(["mcp", "--ticket", &self.ticket.path().to_string_lossy()].map(str::to_owned));
        squads
    }

    /// Answers each request that comes with the token, until an answer fails. That has to end the session.
    pub async fn serve(&self, answer: impl AsyncFn(RelayRequest) -> Result<Value>) -> Error {
        let callers = futures::stream::poll_fn(|context| self.listener.poll_accept(context).map(Result::ok));
        let exchange = async |(mut socket, _)| {
            if let Some(request) = self.read(&mut socket).await {
                socket.write_all(answer(request).await?.to_string().as_bytes()).await.ok();
            }
            Ok(())
        };
        match callers.map(Ok).try_for_each_concurrent(MOST_AT_ONCE, exchange).await {
            Ok(()) => std::future::pending().await,
            Err(error) => error,
        }
    }

    async fn read(&self, socket: &mut TcpStream) -> Option<RelayRequest> {
        let mut request = Vec::new();
        tokio::time::timeout(PATIENCE, socket.take(LONGEST_REQUEST).read_to_end(&mut request)).await.ok()?.ok()?;
        let (token, request): (String, RelayRequest) = serde_json::from_slice(&request).ok()?;
        // Hashes are compared in constant time.
        (blake3::Hash::from_hex(token).ok()? == self.token).then_some(request)
    }
}

/// The child's end: puts one request to the step that wrote `ticket`, and blocks for its answer.
pub fn ask<T: DeserializeOwned>(ticket: &Path, request: &RelayRequest) -> Result<T> {
    let exchange = || {
        let Ticket { version, address, token } = serde_json::from_slice(&std::fs::read(ticket)?)?;
        if version > VERSION || !address.ip().is_loopback() {
            return Err(io::Error::other("this squads cannot use its ticket"));
        }
        let (mut socket, mut answer) = (std::net::TcpStream::connect(address)?, Vec::new());
        socket.write_all(&serde_json::to_vec(&(token, request))?)?;
        socket.shutdown(Shutdown::Write)?;
        socket.read_to_end(&mut answer)?;
        Ok(serde_json::from_slice(&answer)?)
    };
    exchange().map_err(|problem| {
        Error::failed(format!("the run that started this server does not answer: {problem}"))
            .with_hint("a ticket lasts for one step, and needs the same version of squads at both ends")
    })
}
