//! A model server on loopback that answers from a script and records what it was asked.
//!
//! The path of a request picks the dialect: OpenAI's chat and responses, Anthropic's, Gemini's or
//! Ollama's. Every answer counts 1,000 prompt tokens, 200 of them cached, and 50 written tokens.
//! It runs on threads of its own, so it serves any runtime and any child process.
//!
//! ```
//! use squads_testkit::{Answer, ModelServer, Refusal};
//!
//! let server = ModelServer::start([Refusal::RateLimit.into(), Answer::text("All done.")]);
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! assert!(server.requests().is_empty());
//! ```

mod answer;
mod dialect;
mod server;

pub use answer::{Answer, Refusal};
pub use server::{ModelServer, Received};
