//! One session with one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ClientRequest, Implementation,
    PingRequest, ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::DynamicTransportError;
use rmcp::{ClientHandler, RoleClient, ServiceError};
use tokio::time::timeout;

use crate::error::{Error, ErrorKind, Result};
use crate::model::Secrets;
use crate::process::{Command, Piped};
use crate::store::{KnownServer, Store};
use crate::threads::sleep_while_awake;

const MOST_PAGES: usize = 1_000;
const TIME_FOR_A_PING: Duration = Duration::from_secs(2);
const SHOWN_BYTES: usize = 1_500;

pub struct Connection {
    service: RunningService<RoleClient, Client>,
    child: Option<Piped>,
    listed: tokio::sync::Mutex<Arc<[Tool]>>,
    /// Whether a call has gone unanswered since the server last showed that it lives.
    is_doubted: AtomicBool,
    /// How many calls were sent and answered. The server may still be at work on any other, even one that was given up.
    sent: AtomicUsize,
    answered: AtomicUsize,
}

/// Why a call has no result.
pub enum CallFailure {
    /// The server said no.
    Refused(String),
    /// It may have been made.
    Lost(String),
}

/// Offers the server nothing: no model, no folders and no person to ask.
#[derive(Default)]
struct Client {
    tools_have_changed: AtomicBool,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("squads", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_have_changed.store(true, Ordering::Relaxed);
    }
}

/// Refuses a server that could not be reached, as far as that shows without trying.
pub fn check(store: &Store, server: &KnownServer) -> Result<()> {
    let checked = match &server.config.command {
        Some(program) => command(store, server, program).check(),
        #[cfg(feature = "http")]
        None => super::http::config(&server.config).map(drop),
        #[cfg(not(feature = "http"))]
        None => Err(no_http()),
    };
    checked.map_err(|error| store.secrets.redact_error(server.blamed(error)).with_kind(ErrorKind::Usage))
}

#[cfg(not(feature = "http"))]
fn no_http() -> Error {
    Error::usage("this build of squads speaks no HTTP").with_hint("build it with the feature `http`")
}

fn command(store: &Store, KnownServer { config, folder, .. }: &KnownServer, program: &str) -> Command {
    Command::new(&store.env, program).args(&config.args).vars(&config.env.iter().collect()).in_folder(folder)
}

impl Connection {
    /// Starts or calls the server, and lists its tools.
    pub async fn open(store: &Store, server: &KnownServer, patience: Duration) -> Result<Self> {
        let mut child = None;
        let open = async {
            // Older servers hang or exit when they are asked in the newer way, so that comes second.
            let service = match greet(store, server, ClientLifecycleMode::Initialize, &mut child).await? {
                Err(refusal @ ClientInitializeError::JsonRpcError(_)) => {
                    let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                    greet(store, server, newer, &mut child).await?.or(Err(refusal))
                }
                greeted => greeted,
            };
            let service = service.map_err(|problem| match problem {
                ClientInitializeError::TransportError { error, .. } => transport_error(&error),
                problem => Error::failed(problem.to_string()),
            })?;
            list(&service).await.map(|listed| (service, listed))
        };
        let opened = tokio::select! {
            opened = open => Some(opened),
            () = sleep_while_awake(patience) => None,
        };
        let problem = match (opened, &child) {
            (Some(Ok((service, listed))), _) => {
                let (is_doubted, sent, answered) = Default::default();
                return Ok(Self { service, child, listed: listed.into(), is_doubted, sent, answered });
            }
            (Some(Err(problem)), Some(child)) => {
                child.exit().await.map_or(problem, |exit| Error::failed(format!("it {exit} as it started")))
            }
            (Some(Err(problem)), None) => problem,
            (None, _) => Error::failed(format!("it was not ready after {:.0} s", patience.as_secs_f64())),
        };
        let hint = problem.hint().unwrap_or("mend the server or its entry, and try again").to_owned();
        Err(problem.map_message(|why| with_last_words(why, child.as_ref(), 0, &store.secrets)).with_hint(hint))
    }

    /// Its tools, which are asked for again once it has said that they changed.
    pub async fn tools(&self) -> Result<Arc<[Tool]>> {
        let (mut listed, have_changed) = (self.listed.lock().await, &self.service.service().tools_have_changed);
        if have_changed.swap(false, Ordering::Relaxed) {
            let (stale, unanswered) = (RaisedOnDrop(Some(have_changed)), RaisedOnDrop(Some(&self.is_doubted)));
            *listed = list(&self.service).await?;
            stale.disarm();
            unanswered.disarm();
        }
        Ok(Arc::clone(&listed))
    }

    pub async fn is_usable(&self) -> bool {
        if self.service.is_transport_closed() {
            return false;
        }
        if self.is_doubted.load(Ordering::Relaxed) {
            let ping = self.service.send_request(ClientRequest::PingRequest(PingRequest::default()));
            let answers = matches!(timeout(TIME_FOR_A_PING, ping).await, Ok(Ok(_) | Err(ServiceError::McpError(_))));
            self.is_doubted.store(!answers, Ordering::Relaxed);
            return answers;
        }
        true
    }

    /// At the `limit`, or if the future is dropped, the server is told to give the call up.
    pub async fn call(
        &self,
        request: CallToolRequestParams,
        limit: Duration,
        secrets: &Secrets,
    ) -> Result<CallToolResult, CallFailure> {
        let unanswered = RaisedOnDrop(Some(&self.is_doubted));
        let earlier_calls = self.sent.fetch_add(1, Ordering::SeqCst);
        let began_alone = self.answered.load(Ordering::SeqCst) == earlier_calls;
        let before = self.child.as_ref().map_or(0, Piped::errors_written);
        let answer = tokio::select! {
            answer = self.service.call_tool(request) => Some(answer),
            () = sleep_while_awake(limit) => None,
        };
        let answered = |answer| {
            unanswered.disarm();
            self.answered.fetch_add(1, Ordering::SeqCst);
            answer
        };
        let why = match answer {
            Some(Ok(result)) => return answered(Ok(result)),
            Some(Err(ServiceError::McpError(refusal))) => {
                return answered(Err(CallFailure::Refused(refusal.message.into_owned())));
            }
            Some(Err(problem)) => self.cause_of(problem).await,
            None => format!("it did not answer in time: its `timeout` is {} ms", limit.as_millis()),
        };
        // What it wrote before this call, or beside another, may be about the calls of other runs.
        let in_full = with_last_words(&why, self.child.as_ref(), before, secrets);
        let was_alone = began_alone && self.sent.load(Ordering::SeqCst) == earlier_calls + 1;
        Err(CallFailure::Lost(if was_alone { in_full } else { why }))
    }

    async fn cause_of(&self, problem: ServiceError) -> String {
        if matches!(problem, ServiceError::TransportClosed | ServiceError::TransportSend(_))
            && let Some(child) = &self.child
            && let Some(exit) = child.exit().await
        {
            return format!("it {exit}, and is started again for the next call");
        }
        service_error(problem).message().to_owned()
    }
}

/// The outer error is ours, and the inner one the server's.
async fn greet(
    store: &Store,
    server: &KnownServer,
    lifecycle: ClientLifecycleMode,
    child: &mut Option<Piped>,
) -> Result<Result<RunningService<RoleClient, Client>, ClientInitializeError>> {
    match &server.config.command {
        Some(program) => {
            let (started, output, input) = command(store, server, program).start_piped()?;
            *child = Some(started);
            Ok(serve_client_with_lifecycle(Client::default(), (output, input), lifecycle).await)
        }
        #[cfg(feature = "http")]
        None => {
            let transport = super::http::transport(&store.env, &server.config)?;
            Ok(serve_client_with_lifecycle(Client::default(), transport, lifecycle).await)
        }
        #[cfg(not(feature = "http"))]
        None => Err(no_http()),
    }
}

async fn list(service: &RunningService<RoleClient, Client>) -> Result<Arc<[Tool]>> {
    service.list_all_tools_with_max_pages(MOST_PAGES).await.map(|listed| listed.items.into()).map_err(service_error)
}

fn service_error(problem: ServiceError) -> Error {
    match problem {
        ServiceError::TransportSend(problem) => transport_error(&problem),
        ServiceError::TransportClosed => Error::failed("the connection was lost"),
        problem => Error::failed(problem.to_string()),
    }
}

fn transport_error(problem: &DynamicTransportError) -> Error {
    #[cfg(feature = "http")]
    if let Some(problem) = problem.error.downcast_ref() {
        return super::http::explained(problem);
    }
    Error::failed(problem.error.to_string())
}

/// `why`, and the end of the child's standard error. That is masked before it is cut, so that no half of a key is left.
fn with_last_words(why: &str, child: Option<&Piped>, after: usize, secrets: &Secrets) -> String {
    let said = secrets.mask(child.map(|child| child.errors_after(after)).unwrap_or_default());
    match said[said.ceil_char_boundary(said.len().saturating_sub(SHOWN_BYTES))..].trim() {
        "" => why.to_owned(),
        end => format!("{why}; its standard error ends:\n{end}"),
    }
}

/// Sets a flag unless the work that it guards comes to its end.
struct RaisedOnDrop<'a>(Option<&'a AtomicBool>);

impl RaisedOnDrop<'_> {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for RaisedOnDrop<'_> {
    fn drop(&mut self) {
        self.0.inspect(|flag| flag.store(true, Ordering::Relaxed));
    }
}
