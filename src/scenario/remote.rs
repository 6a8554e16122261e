//! Lets the judge run commands beside the software and use its terminal, with `curl`.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;

use super::expect::Observation;
use super::running_target::RunningTarget;
use crate::digest;
use crate::error::Result;
use crate::sandbox::{Session, describe};

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Serves `/run` and `/keys` on a port of the judge's session, and returns the base URL. With the sandbox off that is
/// on this machine's loopback, so the URL holds a secret that cannot be guessed.
pub async fn serve(session: &Session, port: u16, running: Arc<RunningTarget>) -> Result<String> {
    let secret = format!("/{}", digest::token());
    let url = format!("http://127.0.0.1:{port}{secret}");
    let listening = session.listen(port, move |channel| {
        let running = running.clone();
        let secret = secret.clone();
        async move {
            let service = service_fn(|request| async {
                let text = answer(request, &secret, &running).await;
                let mut response = hyper::Response::new(Full::<Bytes>::from(text.clone().unwrap_or_default()));
                if text.is_none() {
                    *response.status_mut() = hyper::StatusCode::NOT_FOUND;
                }
                Ok::<_, Infallible>(response)
            });
            let _ = http1::Builder::new().serve_connection(TokioIo::new(channel), service).await;
        }
    });
    listening.await?;
    Ok(url)
}

async fn answer(request: hyper::Request<Incoming>, secret: &str, running: &RunningTarget) -> Option<String> {
    let (head, body) = request.into_parts();
    let wanted = head.uri.path().strip_prefix(secret)?;
    let body = Limited::new(body, MAX_REQUEST_BYTES).collect().await.ok()?.to_bytes();
    let body = String::from_utf8_lossy(&body);
    let seen = match (wanted, &running.terminal) {
        ("/run", _) => running.run(&body, String::new()).await.ok()?,
        ("/keys", Some(terminal)) => {
            terminal.press(&body).await;
            Ok(running.screen())
        }
        _ => return None,
    };
    Some(match seen {
        Ok(Observation::Exited { exit, stdout, stderr }) => {
            format!("It {}.\n--- stdout\n{stdout}\n--- stderr\n{stderr}\n", describe(exit))
        }
        Ok(Observation::Screen { exit: Some(exit), text }) => {
            format!("It {}. Its last screen:\n{text}\n", describe(exit))
        }
        Ok(seen) => format!("{}\n", seen.answer()),
        Err(miss) => format!("Expected {}: {}\n", miss.expected, miss.observed),
    })
}
