//! The scripted server, as a client on a socket sees it.

mod answers;
mod anthropic;
mod chat;
mod client;
mod gemini;
mod ollama;
mod responses;
mod server;
