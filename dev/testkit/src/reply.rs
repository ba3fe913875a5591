//! Acts out a scripted answer on the socket.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use crate::service::Service;
use crate::streams::{Ending, Turn};
use crate::{Answer, errors, http};

/// Says whether the connection can take another request.
pub fn send(
    mut socket: &TcpStream,
    service: &Service<'_>,
    answer: &Answer,
    number: usize,
    is_strict: bool,
) -> io::Result<bool> {
    if let Some(error) = errors::for_answer(service, answer) {
        return send_bytes(socket, &error).map(|()| false);
    }
    let mut turn = Turn::new(service, number, is_strict);
    match answer {
        Answer::Text(text) | Answer::BreakOff(text) | Answer::Stall(text) | Answer::Garbled(text, _) => {
            turn.text = text;
        }
        Answer::CutOff(text) => (turn.text, turn.ending) = (text, Ending::CutOff),
        Answer::Calls(calls) => turn.calls = calls.clone(),
        Answer::GarbledCall => turn.garble(),
        Answer::Blocked => (turn.ending, turn.reasons) = (Ending::Blocked, false),
        Answer::Endless => (turn.text, turn.reasons) = ("more ", false),
        Answer::Thinks { tokens, then } => match service.request.output_limit() {
            Some(limit) if limit < *tokens as u64 => turn.reason_until(limit),
            _ => return send(socket, service, then, number, is_strict),
        },
        _ => return send_bytes(socket, answer).map(|()| false),
    }
    let (content, end) = turn.frames();
    let content_type = service.dialect.content_type();
    if matches!(answer, Answer::Text(_) | Answer::Calls(_)) {
        return http::write_chunks(socket, content_type, &[content, end].concat()).map(|()| true);
    }
    http::write_open(socket, content_type, &content)?;
    match answer {
        Answer::BreakOff(_) => {}
        Answer::Garbled(_, bytes) => socket.write_all(bytes)?,
        Answer::Endless => loop {
            thread::sleep(Duration::from_millis(5));
            socket.write_all(content.concat().as_bytes())?;
        },
        Answer::Stall(_) => wait_until_left(socket)?,
        _ => socket.write_all(end.concat().as_bytes())?,
    }
    Ok(false)
}

/// Sends an answer that is the same in every dialect.
pub fn send_bytes(mut socket: &TcpStream, answer: &Answer) -> io::Result<()> {
    match answer {
        Answer::Raw { status, headers, body } => http::write_whole(socket, *status, headers, body),
        Answer::Silence => wait_until_left(socket),
        Answer::Bytes(bytes) => socket.write_all(bytes),
        Answer::Flood { status, sent } => {
            socket.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n\r\ndata: ").as_bytes())?;
            loop {
                sent.fetch_add(socket.write(&[b'x'; 1 << 16])?, Ordering::Relaxed);
            }
        }
        _ => unreachable!("{answer:?} needs a dialect"),
    }
}

fn wait_until_left(mut socket: &TcpStream) -> io::Result<()> {
    io::copy(&mut socket, &mut io::sink()).map(drop)
}
