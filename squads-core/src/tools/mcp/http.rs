//! Streamable HTTP, over the client that the providers use. That follows no redirect, so headers reach one address.

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use crate::error::{Error, Result};
use crate::model::{Env, McpServerConfig};
use crate::providers::{root_cause, web_client};

/// How often a stream that broke is asked for again. Without a limit, a call to a server that died would wait.
const RECONNECTS: usize = 2;
/// All the runs of a workspace share one connection.
const MOST_AT_ONCE: usize = 256;
const SHOWN_BYTES: usize = 500;

pub fn transport(env: &Env, server: &McpServerConfig) -> Result<StreamableHttpClientTransport<Client>> {
    let config = config(server)?;
    Ok(StreamableHttpClientTransport::with_client(web_client(env, &config.uri)?, config))
}

pub fn config(server: &McpServerConfig) -> Result<StreamableHttpClientTransportConfig> {
    let url = server.url.as_deref().and_then(|url| Url::parse(url).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::file("its `url` is no address of HTTP").with_hint("write it like http://localhost:8080/mcp")
    })?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).max_concurrent_requests(MOST_AT_ONCE);
    for (name, value) in &server.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) = header.ok_or_else(|| {
            Error::file(format!("`{name}` cannot be sent as a header")).with_hint("give it one line of plain text")
        })?;
        value.set_sensitive(true);
        // The protocol sets these itself.
        config.custom_headers.extend((name != ACCEPT && name != CONTENT_TYPE).then_some((name, value)));
    }
    let mut reconnects = ExponentialBackoff::default();
    reconnects.max_times = Some(RECONNECTS);
    config.retry_config = Arc::new(reconnects);
    Ok(config)
}

/// Without the address, whose path may be a key.
pub fn explained(problem: &StreamableHttpError<reqwest::Error>) -> Error {
    let said = match problem {
        StreamableHttpError::Client(problem) => {
            return Error::failed(format!("it cannot be reached: {}", root_cause(problem)));
        }
        StreamableHttpError::AuthRequired(_) => "HTTP 401".to_owned(),
        StreamableHttpError::InsufficientScope(_) => "HTTP 403".to_owned(),
        StreamableHttpError::UnexpectedServerResponse(said) => said.to_string(),
        problem => problem.to_string(),
    };
    // A page of errors is cut between words, so that no half of a key is left.
    let start = match said.len() > SHOWN_BYTES {
        true => said[..said.floor_char_boundary(SHOWN_BYTES)].trim_end_matches(|c: char| !c.is_whitespace()),
        false => &said,
    };
    let hint = match said.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)) {
        Some("401" | "403") => {
            r#"squads has no OAuth sign-in, so give a token: "headers": {"Authorization": "Bearer ${TOKEN}"}"#
        }
        Some(status) if status.starts_with('3') => {
            "redirects are not followed, so give the address that it leads to; a last `/` may be all that differs"
        }
        _ => "check that `url` is the server's address for streamable HTTP, which often ends in /mcp",
    };
    Error::failed(start.trim_end_matches([':', ' '])).with_hint(hint)
}
