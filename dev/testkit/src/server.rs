//! The server: its socket, its script and its records.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::service::Service;
use crate::{Answer, Received, errors, http, reply, rules, streams};

/// A running server, which stops listening when it is dropped.
///
/// Dropping it panics if a request broke a rule, unless the test asked for [`violations`](Self::violations).
pub struct ModelServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    script: Box<dyn FnMut(&Received) -> Answer + Send>,
    pages: BTreeMap<String, Answer>,
    requests: Vec<Received>,
    /// Those that are open, by their number.
    sockets: BTreeMap<usize, Arc<TcpStream>>,
    connections: usize,
    violations: Vec<String>,
    expects_violations: bool,
    is_lenient: bool,
    is_stopped: bool,
}

impl ModelServer {
    /// Gives `answers` in order, and the last one from then on.
    pub fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let mut answers: VecDeque<Answer> = answers.into_iter().collect();
        Self::answering(move |_| {
            let next = if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() };
            next.unwrap_or_else(|| Answer::raw(400, &[], "no request was expected"))
        })
    }

    /// Asks `script` for each answer.
    pub fn answering(script: impl FnMut(&Received) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let state = State {
            script: Box::new(script),
            pages: BTreeMap::from([("/api/show".to_owned(), Answer::raw(200, &[], streams::ollama::show()))]),
            requests: Vec::new(),
            sockets: BTreeMap::new(),
            connections: 0,
            violations: Vec::new(),
            expects_violations: false,
            is_lenient: false,
            is_stopped: false,
        };
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !lock(&shared).is_stopped) {
                let state = Arc::clone(&shared);
                thread::spawn(move || keep(&Arc::new(socket), &state));
            }
        });
        Self { address, state }
    }

    /// Answers `path` with `body`. Other paths that are no model's get 404, except Ollama's `/api/show`.
    #[must_use]
    pub fn with_page(self, path: &str, body: impl ToString) -> Self {
        lock(&self.state).pages.insert(path.to_owned(), Answer::raw(200, &[], body));
        self
    }

    /// Checks no rules, and has no model reason unless the script says so.
    #[must_use]
    pub fn lenient(self) -> Self {
        lock(&self.state).is_lenient = true;
        self
    }

    /// The address, with no path and no final slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests to a model so far, with those that broke a rule.
    pub fn requests(&self) -> Vec<Received> {
        lock(&self.state).requests.clone()
    }

    /// The path and the error of each request that broke a rule. Once asked, the server does not panic over them.
    pub fn violations(&self) -> Vec<String> {
        let mut state = lock(&self.state);
        state.expects_violations = true;
        state.violations.clone()
    }

    /// How many connections clients have opened so far.
    pub fn connections(&self) -> usize {
        lock(&self.state).connections
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.is_stopped = true;
        state.sockets.values().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        TcpStream::connect(self.address).ok();
        if !state.violations.is_empty() && !state.expects_violations && !thread::panicking() {
            panic!("requests broke the service's rules:\n{}", state.violations.join("\n"));
        }
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves one request after another, as a real server does.
fn keep(socket: &Arc<TcpStream>, state: &Mutex<State>) {
    socket.set_nodelay(true).ok();
    let number = {
        let mut state = lock(state);
        let number = state.connections;
        state.connections += 1;
        state.sockets.insert(number, Arc::clone(socket));
        number
    };
    while serve(socket, state).is_ok_and(|stays_open| stays_open) {}
    lock(state).sockets.remove(&number);
}

/// Says whether the connection can take another request.
fn serve(socket: &TcpStream, state: &Mutex<State>) -> io::Result<bool> {
    let (method, request) = http::read(socket)?;
    let Some(service) = Service::of(&request) else {
        let page = lock(state).pages.get(&request.path).cloned().unwrap_or(Answer::raw(404, &[], "{}"));
        return reply::send_bytes(socket, &page).map(|()| false);
    };
    // Tests of fetching use a model's path to get a scripted response, and a fetch is no request to a model.
    let is_strict = !lock(state).is_lenient && method != "GET";
    let checked = if is_strict { rules::check(&service) } else { Ok(()) };
    let mut state = lock(state);
    state.requests.push(request.clone());
    let number = state.requests.len();
    let answer = match checked {
        Ok(()) => (state.script)(&request),
        Err(broken) => {
            state.violations.push(format!("{}: {}", request.path, broken.message));
            errors::for_broken_rule(&service, &broken)
        }
    };
    drop(state);
    let stays_open = reply::send(socket, &service, &answer, number, is_strict)?;
    Ok(stays_open && !request.header("connection").eq_ignore_ascii_case("close"))
}
