//! Gateways and clouds, each played by a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::{Trial, ask, request, verdict};

const MINE: &str = "dummy-token-of-the-user";

/// The address of a server that rejects every request, and the heads of those that it got.
fn rejecting() -> (String, Arc<Mutex<String>>) {
    let (listener, heads) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(String::new())));
    let (url, heard) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&heads));
    let answer = move |mut socket: std::net::TcpStream| {
        let head = BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        heard.lock().unwrap().extend(head.map(|line| line + "\n"));
        let body = r#"{"error":{"code":401,"message":"Unauthorized"}}"#;
        let head = "HTTP/1.1 401 No\r\nconnection: close\r\ncontent-type: application/json";
        write!(socket, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).ok();
        std::io::copy(&mut socket, &mut std::io::sink()).ok();
    };
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || answer(socket));
        }
    });
    (url, heads)
}

#[tokio::test]
#[ignore = "needs the vendor's command"]
async fn claude_sends_its_token_to_a_gateway() {
    let mut trial = Trial::new("claude");
    trial.fixture = trial.fixture.var("ANTHROPIC_API_KEY", "").var("ANTHROPIC_AUTH_TOKEN", MINE);
    let (_, last) = trial.work("role: worker", Vec::new()).await;
    assert_eq!((&last.headers["authorization"], last.headers.get("x-api-key")), (&format!("Bearer {MINE}"), None));
}

#[tokio::test]
#[ignore = "needs the vendors' commands"]
async fn a_cloud_gets_the_users_key_or_login_only_at_the_users_address() {
    let bedrock = "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=us-east-1";
    let vertex = "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=global ANTHROPIC_VERTEX_PROJECT_ID=firm";
    let gemini = "GOOGLE_GENAI_USE_VERTEXAI=true GOOGLE_CLOUD_PROJECT=firm GOOGLE_CLOUD_LOCATION=global";
    let cases = [
        ("claude", "ANTHROPIC_BEDROCK_BASE_URL", format!("{bedrock} AWS_BEARER_TOKEN_BEDROCK={MINE}"), "/invoke"),
        // Its login is in the home folder.
        ("claude", "ANTHROPIC_BEDROCK_BASE_URL", bedrock.to_owned(), "/invoke"),
        (
            "claude",
            "ANTHROPIC_VERTEX_BASE_URL",
            format!("{vertex} CLAUDE_CODE_SKIP_VERTEX_AUTH=1 ANTHROPIC_AUTH_TOKEN={MINE}"),
            "/projects/firm/",
        ),
        ("gemini", "GOOGLE_VERTEX_BASE_URL", format!("{gemini} GOOGLE_API_KEY={MINE}"), "/publishers/google/"),
    ];
    for (command, address, variables, path) in cases {
        for is_users in [true, false] {
            let (Trial { mut fixture, .. }, (url, heads)) = (Trial::new(command), rejecting());
            for (name, value) in variables.split(' ').filter_map(|variable| variable.split_once('=')) {
                fixture = fixture.var(name, value);
            }
            let login = format!("[default]\naws_access_key_id = {MINE}\naws_secret_access_key = dummy\n");
            fixture.write("../home/.aws/credentials", login);
            fixture.write(if is_users { "../home/.squads/.env" } else { ".env" }, format!("{address}={url}"));
            let result = ask(&fixture, &format!("{command}-cli"), request(&fixture, "role: worker")).await;
            let heads = heads.lock().unwrap();
            assert_eq!((verdict(&result), heads.contains(MINE)), ("auth", is_users), "{variables}: {result:?} {heads}");
            assert!(heads.contains(path), "{heads}");
        }
    }
}
