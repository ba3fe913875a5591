//! A model server on loopback that answers from a script and records what it was asked.
//!
//! The path of a request picks the dialect: OpenAI's chat and responses, Anthropic's, Gemini's or
//! Ollama's. Every answer counts 1,000 prompt tokens, 200 of them cached, and 50 written tokens, of which
//! 20 are reasoning if the model reasons. It runs on threads of its own, so it serves any runtime and any
//! child process.
//!
//! ```
//! use squads_testkit::{Answer, ModelServer, Refusal};
//!
//! let server = ModelServer::start([Refusal::RateLimit.into(), Answer::text("All done.")]);
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! assert!(server.requests().is_empty());
//! ```
//!
//! # Rules
//!
//! The server refuses what the real service refuses, and panics when it is dropped after such a request. It also
//! refuses a few requests that the service takes and then mishandles in silence; those messages begin `testkit:`.
//! Models reason as the real ones do, and their signatures hold on any other server, so a test can resume a run.
//! [`ModelServer::lenient`] turns all of this off.
//!
//! Many vendors speak the chat dialect. The first row that fits says whose rules apply:
//!
//! | Vendor | Path or header | Or model |
//! |---|---|---|
//! | Azure | `/deployments/`, or an `api-key` header under `/openai/` | |
//! | Groq | `/groq/`, or begins `/openai/v1/chat` | |
//! | Cerebras | `/cerebras/` | |
//! | vLLM | `/vllm/` | |
//! | OpenRouter | `/openrouter/`, or begins `/api/v1/` | `anthropic/*`, `google/*` |
//! | Ollama | `/ollama/` | has a `:` |
//! | DeepSeek, Kimi, Gemini | | `deepseek-*`, `kimi-*`, `gemini-*` |
//! | Mistral | | `mistral-*`, `codestral-*` and their kin |
//! | OpenAI | | `gpt-N*`, `o1`, `o3`, `o4` |
//! | llama.cpp | any other | |

mod answer;
mod errors;
mod http;
mod json;
mod models;
mod received;
mod reply;
mod rules;
mod server;
mod service;
mod signature;
mod streams;
mod thinking;

pub use answer::{Answer, Refusal};
pub use received::Received;
pub use server::ModelServer;
