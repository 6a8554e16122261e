//! The one place where calls of the engine's API are written to the debug log.

use bollard::{BollardRequest, Docker};

/// Makes `api` log each request that it sends.
pub(super) fn logged(api: Docker) -> Docker {
    rewriting(api, |_| {})
}

/// Makes `api` change each request with `rewrite`, and then log it. Use this in place of bollard's
/// `with_request_modifier`: a client has only one modifier, so setting another would end the logging.
pub(super) fn rewriting(api: Docker, rewrite: impl Fn(&mut BollardRequest) + Send + Sync + 'static) -> Docker {
    api.with_request_modifier(move |mut request| {
        rewrite(&mut request);
        // The query is left out, as the body is: that of a build holds its arguments, such as a proxy's password.
        tracing::debug!("engine {} {:?}", request.method(), request.uri().path());
        request
    })
}
