//! As much HTTP as model clients need.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::Received;

/// Reads a request and its method.
pub fn read(socket: &TcpStream) -> io::Result<(String, Received)> {
    let mut reader = BufReader::new(socket);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().into_iter().flat_map(|line| line.split(' '));
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Ok((method.to_owned(), Received { path: path.to_owned(), query: query.to_owned(), headers, body }))
}

/// Writes a whole response, after which the connection must close.
pub fn write_whole(mut socket: &TcpStream, status: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\n{headers}");
    socket.write_all(format!("{head}content-length: {}\r\nconnection: close\r\n\r\n{body}", body.len()).as_bytes())
}

/// Writes a chunk for each frame, after which the connection can take another request.
pub fn write_chunks(mut socket: &TcpStream, content_type: &str, frames: &[String]) -> io::Result<()> {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ntransfer-encoding: chunked\r\n\r\n");
    socket.write_all(head.as_bytes())?;
    let mut chunks = frames.iter().map(String::as_str).chain([""]);
    chunks.try_for_each(|chunk| socket.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes()))
}

/// Begins a body that ends when the connection does, so that HTTP cannot tell whether it is whole.
pub fn write_open(mut socket: &TcpStream, content_type: &str, frames: &[String]) -> io::Result<()> {
    let head = format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n");
    [head].iter().chain(frames).try_for_each(|frame| socket.write_all(frame.as_bytes()))
}
