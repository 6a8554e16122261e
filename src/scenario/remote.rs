//! Lets the judge run commands beside the software and use its terminal, with `curl`.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use super::expect::Seen;
use super::live::Live;
use crate::digest;
use crate::error::Result;
use crate::sandbox::{Session, describe};

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Returns its URL. With the sandbox off it is on this machine's loopback, so the URL cannot be guessed.
pub async fn serve(session: &Session, port: u16, live: Arc<Live>) -> Result<String> {
    let secret = format!("/{}", digest::token());
    let url = format!("http://127.0.0.1:{port}{secret}");
    let listening = session.listen(port, move |channel| {
        let (live, secret) = (live.clone(), secret.clone());
        async move {
            let service = service_fn(|request| async {
                let text = answer(request, &secret, &live).await;
                let mut response = hyper::Response::new(Full::<Bytes>::from(text.clone().unwrap_or_default()));
                if text.is_none() {
                    *response.status_mut() = hyper::StatusCode::NOT_FOUND;
                }
                Ok::<_, Infallible>(response)
            });
            let _ = http1::Builder::new().serve_connection(TokioIo::new(channel), service).await;
        }
    });
    listening.await.map(|()| url)
}

async fn answer(request: hyper::Request<Incoming>, secret: &str, live: &Live) -> Option<String> {
    let (head, body) = request.into_parts();
    let wanted = head.uri.path().strip_prefix(secret)?;
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.ok()?.to_bytes();
    let body = String::from_utf8_lossy(&body);
    let seen = match (wanted, &live.terminal) {
        ("/run", _) => live.run(&body, String::new()).await.ok()?,
        ("/keys", Some(terminal)) => {
            terminal.press(&body).await;
            Ok(live.screen())
        }
        _ => return None,
    };
    Some(match seen {
        Ok(Seen::Exited { exit, stdout, stderr }) => {
            format!("It {}.\n--- stdout\n{stdout}\n--- stderr\n{stderr}\n", describe(exit))
        }
        Ok(Seen::Screen { exit: Some(exit), text }) => format!("It {}. Its last screen:\n{text}\n", describe(exit)),
        Ok(seen) => format!("{}\n", seen.answer()),
        Err(miss) => format!("Expected {}: {}\n", miss.expected, miss.observed),
    })
}
