//! Requests as JSON that a table can edit: `{"target": …, "headers": {…}, "body": {…}}`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use squads_testkit::{Answer, ModelServer};

/// Turns an accepted request into a refused one: where to edit it, the new value (null removes the old one), and
/// words of the error.
pub type Row<'a> = (&'a Value, &'a str, Value, &'a str);

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn events(&self) -> Vec<Value> {
        self.body.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok()).collect()
    }

    /// The values that the events have at `pointer`.
    pub fn all(&self, pointer: &str) -> Vec<Value> {
        self.events().iter().filter_map(|event| event.pointer(pointer)).filter(|it| !it.is_null()).cloned().collect()
    }

    pub fn joined(&self, pointer: &str) -> String {
        self.all(pointer).iter().filter_map(Value::as_str).collect()
    }
}

pub fn send(server: &ModelServer, request: &Value) -> Response {
    let mut socket = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let headers = request["headers"].as_object().into_iter().flatten();
    let headers: String = headers.map(|(name, value)| format!("{name}: {}\r\n", value.as_str().unwrap())).collect();
    let (target, body) = (request["target"].as_str().unwrap(), request["body"].to_string());
    let head = format!("POST {target} HTTP/1.1\r\n{headers}connection: close\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let body = if head.contains("chunked") { unchunked(body) } else { body.to_owned() };
    Response { status: head[9..12].parse().unwrap(), head: head.to_owned(), body }
}

fn unchunked(mut chunks: &str) -> String {
    let mut body = String::new();
    while let Some((size, rest)) = chunks.split_once("\r\n") {
        let size = usize::from_str_radix(size, 16).unwrap();
        body += &rest[..size];
        chunks = &rest[size + 2..];
    }
    body
}

/// Each request goes to a new server, which shows that signatures need no state.
pub fn ask(request: &Value, answer: Answer) -> Response {
    send(&ModelServer::start([answer]), request)
}

pub fn two_calls() -> Answer {
    Answer::Calls(vec![("read".into(), json!({"path": "a é.txt"})), ("read".into(), json!({"path": "b.txt"}))])
}

pub fn schema() -> Value {
    json!({
        "type": "object", "properties": {"minimum": {"type": "string"}}, "required": ["minimum"],
        "additionalProperties": false,
    })
}

pub fn edited(request: &Value, pointer: &str, value: Value) -> Value {
    let mut request = request.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match (request.pointer_mut(parent).unwrap_or_else(|| panic!("nothing at {parent}")), value) {
        (Value::Array(items), value) if key == "-" => items.push(value),
        (Value::Array(items), Value::Null) => drop(items.remove(key.parse().unwrap())),
        (Value::Array(items), value) => items[key.parse::<usize>().unwrap()] = value,
        (parent, Value::Null) => drop(parent.as_object_mut().unwrap().remove(key).unwrap()),
        (parent, value) => parent[key] = value,
    }
    request
}

/// Sets fields of the body.
pub fn with(request: &Value, fields: Value) -> Value {
    let set = |request, (key, value): (&String, &Value)| edited(&request, &format!("/body/{key}"), value.clone());
    fields.as_object().unwrap().iter().fold(request.clone(), set)
}

pub fn accepts(request: &Value) {
    assert_eq!(ask(request, Answer::text("Done.")).status, 200);
}

pub fn check(rows: &[Row<'_>]) {
    for (accepted, pointer, value, words) in rows {
        accepts(accepted);
        let server = ModelServer::start([Answer::text("Done.")]);
        let response = send(&server, &edited(accepted, pointer, value.clone()));
        let violations = server.violations();
        assert!(response.status >= 400 && response.body.contains(words), "{pointer} = {value}: {}", response.body);
        assert_eq!(violations.len(), 1);
    }
}
