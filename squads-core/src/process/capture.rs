//! Reads a child's output in bounded memory, keeping its start and its end.

use std::collections::VecDeque;
use std::mem;
use std::ops::ControlFlow;

use tokio::io::{AsyncRead, AsyncReadExt};

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 20;

pub type OnLine<'a> = dyn FnMut(&str) -> ControlFlow<()> + Send + 'a;

/// The reader of the lines has seen enough.
pub struct Stopped;

pub struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), tail: VecDeque::new(), left_out: 0 }
    }

    pub async fn read(
        &mut self,
        pipe: Option<impl AsyncRead + Unpin>,
        mut on_line: Option<&mut OnLine<'_>>,
    ) -> Result<(), Stopped> {
        let Some(mut pipe) = pipe else { return Ok(()) };
        let (mut buffer, mut line) = (vec![0; 64 << 10], Vec::new());
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            self.keep(&buffer[..length]);
            let Some(on_line) = &mut on_line else { continue };
            for piece in buffer[..length].split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") || line.len() >= LONGEST_LINE {
                    pass_on(&mem::take(&mut line), on_line)?;
                }
            }
        }
        on_line.filter(|_| !line.is_empty()).map_or(Ok(()), |on_line| pass_on(&line, on_line))
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    pub fn is_truncated(&self) -> bool {
        self.left_out > 0
    }

    pub fn into_text(mut self) -> String {
        if self.is_truncated() {
            self.head.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

/// What a program printed, without colours and other codes for a terminal. Mask it afterwards: a code may split a key.
pub fn plain(printed: &str) -> String {
    // Line by line, so that a code which is never closed swallows no more than that.
    printed.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect::<Vec<_>>().join("\n")
}

fn pass_on(line: &[u8], on_line: &mut OnLine<'_>) -> Result<(), Stopped> {
    on_line(String::from_utf8_lossy(line).trim_end_matches(['\n', '\r'])).continue_value().ok_or(Stopped)
}
