//! The lines to and from `squads`, on standard input and output.

use std::io::{self, Write};

use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::line::{Order, Word};

pub struct Orders(UnboundedReceiver<Order>);

impl Orders {
    /// Reads on a thread of its own, so that `squads` can always finish a write, even while we wait to finish ours.
    pub fn read() -> Self {
        let (sender, orders) = mpsc::unbounded_channel();
        let parse = |line: io::Result<String>| serde_json::from_str(&line.ok()?).ok();
        std::thread::spawn(move || io::stdin().lines().map_while(parse).all(|order| sender.send(order).is_ok()));
        Self(orders)
    }

    /// The next order, or none once `squads` has ended.
    pub async fn next(&mut self) -> Option<Order> {
        self.0.recv().await
    }
}

/// A failure to write means that `squads` has ended, which the end of the input tells too.
pub fn say(word: &Word) {
    if let Ok(line) = serde_json::to_string(word) {
        writeln!(io::stdout(), "{line}").ok();
    }
}
