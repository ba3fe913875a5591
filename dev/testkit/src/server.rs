//! The socket, and as much HTTP as model clients need.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::Answer;
use crate::dialect::{Dialect, Turn};

/// A request as the server got it.
#[derive(Debug, Clone)]
pub struct Received {
    /// The path, without its query.
    pub path: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The body, or null if it is not JSON.
    pub body: Value,
}

impl Received {
    /// The agent whose prompt it is, as `squad/agent`.
    pub fn agent(&self) -> String {
        let body = self.body.to_string();
        body.split("Your role (").nth(1).and_then(|rest| rest.split(')').next()).unwrap_or_default().to_owned()
    }

    /// Whether `text` is in any string of the body.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }
}

/// A running server, which stops listening when it is dropped.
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
        let (pages, requests, sockets, connections, is_stopped) = Default::default();
        let state = State { script: Box::new(script), pages, requests, sockets, connections, is_stopped };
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

    /// Answers `path` with `body`. Other paths that are no model's get 404.
    #[must_use]
    pub fn with_page(self, path: &str, body: impl ToString) -> Self {
        lock(&self.state).pages.insert(path.to_owned(), Answer::raw(200, &[], body));
        self
    }

    /// The address, with no path and no final slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests to a model so far.
    pub fn requests(&self) -> Vec<Received> {
        lock(&self.state).requests.clone()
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
    let request = read(socket)?;
    let mut state = lock(state);
    let (dialect, answer) = match Dialect::of_path(&request.path) {
        Some(dialect) => {
            state.requests.push(request.clone());
            (dialect, (state.script)(&request))
        }
        None => (Dialect::Chat, state.pages.get(&request.path).cloned().unwrap_or(Answer::raw(404, &[], "{}"))),
    };
    let number = state.requests.len();
    drop(state);
    let stays_open = request.headers.get("connection").is_none_or(|wish| !wish.eq_ignore_ascii_case("close"));
    write(socket, dialect, &answer, number).map(|()| stays_open && matches!(answer, Answer::Text(_) | Answer::Calls(_)))
}

fn read(socket: &TcpStream) -> io::Result<Received> {
    let mut reader = BufReader::new(socket);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).ok_or(io::ErrorKind::InvalidData)?;
    let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Received { path: path.to_owned(), headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn write(mut socket: &TcpStream, dialect: Dialect, answer: &Answer, number: usize) -> io::Result<()> {
    let (text, calls) = match answer {
        Answer::Refuse(refusal) => return write(socket, dialect, &refusal.in_words_of(dialect), number),
        Answer::Raw { status, headers, body } => {
            let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let head = format!("HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\n{headers}");
            return socket.write_all(
                format!("{head}content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len()).as_bytes(),
            );
        }
        Answer::Silence => return io::copy(&mut socket, &mut io::sink()).map(drop),
        Answer::Flood { status, sent } => {
            socket.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\ndata: ").as_bytes())?;
            loop {
                sent.fetch_add(socket.write(&[b'x'; 1 << 16])?, Ordering::Relaxed);
            }
        }
        Answer::Bytes(bytes) => return socket.write_all(bytes),
        Answer::Calls(calls) => ("", &calls[..]),
        Answer::Endless => ("more ", &[][..]),
        Answer::Garbled(text, _) => (&**text, &[][..]),
        Answer::Text(text) | Answer::CutOff(text) | Answer::BreakOff(text) | Answer::Stall(text) => (&**text, &[][..]),
    };
    let (content, end) = dialect.frames(&Turn { number, text, calls, cut_off: matches!(answer, Answer::CutOff(_)) });
    if matches!(answer, Answer::Text(_) | Answer::Calls(_)) {
        socket
            .write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")?;
        let mut chunks = content.iter().chain(&end).map(String::as_str).filter(|frame| !frame.is_empty()).chain([""]);
        return chunks.try_for_each(|chunk| socket.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes()));
    }
    socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
    content.iter().try_for_each(|frame| socket.write_all(frame.as_bytes()))?;
    match answer {
        Answer::BreakOff(_) => Ok(()),
        Answer::Garbled(_, bytes) => socket.write_all(bytes),
        Answer::Endless => loop {
            thread::sleep(Duration::from_millis(5));
            socket.write_all(content.concat().as_bytes())?;
        },
        Answer::Stall(_) => io::copy(&mut socket, &mut io::sink()).map(drop),
        _ => socket.write_all(end.concat().as_bytes()),
    }
}
