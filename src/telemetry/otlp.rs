//! Spans in OTLP's JSON encoding: to a collector as they end, and to a file when the run does.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hyper::header::{HeaderName, HeaderValue};
use opentelemetry::KeyValue;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::http::Endpoint;
use crate::config::Otlp;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::report::Outlet;
use crate::sandbox::{Redactor, Secret};
use crate::ui::Console;

const TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
/// Spans beyond these are dropped, so that a collector that is down cannot fill the memory.
const MAX_WAITING: usize = 8192;
const MAX_BATCH: usize = 512;

/// Writes all the spans of a run to one file.
pub(super) struct File {
    outlet: Outlet,
    resource: Resource,
}

impl File {
    /// Opens the file that the settings name. Returns `None` if they name none.
    pub fn open(otlp: &Otlp, host: &Host) -> Option<Result<Self>> {
        let outlet = Outlet::open(otlp.file.as_ref()?, "the OTLP trace", "{\"resourceSpans\":[]}\n", host);
        Some(outlet.map(|outlet| Self { outlet, resource: resource(otlp, host) }))
    }

    /// Writes the spans as one line, which is both a JSON document and what a collector's file receiver reads.
    pub fn write(&self, spans: Vec<SpanData>) -> Result<()> {
        let resource_spans = group_spans_by_resource_and_scope(spans, &(&self.resource).into());
        let json = serde_json::to_string(&ExportTraceServiceRequest { resource_spans });
        self.outlet.write((json.context(|| "cannot encode the spans")? + "\n").as_bytes())
    }
}

/// Queues spans for a thread that sends them to an OTLP collector. Dropping it lets that thread finish.
pub(super) struct Collector(mpsc::Sender<SpanData>);

impl Collector {
    /// Starts the sending thread. Returns `None` if the spans go only to a file, or `OTEL_SDK_DISABLED` is true.
    pub fn start(
        otlp: &Otlp,
        redactor: &Redactor,
        host: &Host,
        console: &Console,
        sending: &TaskTracker,
    ) -> Result<Option<Self>> {
        let is_disabled = host.var("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if is_disabled {
            return Ok(None);
        }
        let Some(url) = address(otlp, host) else { return Ok(None) };
        let milliseconds = variable(host, "TIMEOUT").and_then(|text| text.parse().ok()).filter(|count| *count > 0);
        let timeout = otlp.timeout.or(milliseconds.map(Duration::from_millis)).unwrap_or(TIMEOUT);
        let endpoint = Arc::new(Endpoint::new("the OTLP collector", &url, timeout, host)?);
        for (name, value) in &otlp.headers {
            redactor.add(&Secret::new(value.as_str()));
            if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
                return Err(Error::config(format!("{name:?} cannot be sent as a header to the OTLP collector"))
                    .hint("Use no space in its name, and no line break in its value."));
            }
        }
        // The exporter itself reads the variables for headers and compression.
        let mut exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(Client(endpoint.clone()))
            .with_protocol(Protocol::HttpJson)
            .with_endpoint(endpoint.url().as_str())
            .with_timeout(timeout)
            .with_headers(otlp.headers.clone().into_iter().collect())
            .build()
            .map_err(|cause| {
                let error = Error::config("cannot set up OTLP").caused_by(cause);
                error.hint("Check the OTEL_EXPORTER_OTLP_* variables. The only compression is gzip.")
            })?;
        exporter.set_resource(&resource(otlp, host));

        let (queue, mut waiting) = mpsc::channel(MAX_WAITING);
        let runtime = tokio::runtime::Handle::current();
        let mut console = Some(console.clone());
        // The exporter sleeps between its retries, so it has a thread of its own.
        sending.spawn_blocking(move || {
            let mut batch = Vec::new();
            while waiting.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
                if let Err(error) = runtime.block_on(exporter.export(std::mem::take(&mut batch)))
                    && let Some(console) = console.take()
                {
                    console.warn(&format!("the OTLP collector at {} misses spans: {error}", endpoint.origin()));
                }
            }
        });
        Ok(Some(Self(queue)))
    }

    /// Queues the spans without waiting. Those that do not fit in the queue are dropped.
    pub fn send(&self, spans: &[SpanData]) {
        for span in spans {
            let _ = self.0.try_send(span.clone());
        }
    }
}

/// Reads an `OTEL_EXPORTER_OTLP_*` variable. The one for traces wins over the one for all signals.
fn variable<'a>(host: &'a Host, name: &str) -> Option<&'a str> {
    host.var(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(host.var(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Returns the collector's URL: from the settings, then from the variables, then the default unless there is a file.
fn address(otlp: &Otlp, host: &Host) -> Option<String> {
    let under = |base: &str| format!("{}/v1/traces", base.trim().trim_end_matches('/'));
    let is_bare = |url: &str| url::Url::parse(url).is_ok_and(|url| url.path() == "/" && url.query().is_none());
    if let Some(url) = &otlp.endpoint {
        return Some(if is_bare(url) { under(url) } else { url.clone() });
    }
    if let Some(url) = host.var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return Some(url.to_owned());
    }
    if let Some(base) = host.var("OTEL_EXPORTER_OTLP_ENDPOINT") {
        return Some(under(base));
    }
    if otlp.file.is_some() { None } else { Some(under(DEFAULT_ENDPOINT)) }
}

/// Describes this wgm to the collector. The builder adds `OTEL_RESOURCE_ATTRIBUTES`.
fn resource(otlp: &Otlp, host: &Host) -> Resource {
    let name = otlp.service_name.as_deref().or(host.var("OTEL_SERVICE_NAME")).unwrap_or("wgm");
    let project = host.cwd.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Resource::builder().with_service_name(name.to_owned()).with_attribute(KeyValue::new("wgm.project", project)).build()
}

/// Lets the OTLP exporter send through an [`Endpoint`].
struct Client(Arc<Endpoint>);

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin())
    }
}

#[async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (head, body) = request.into_parts();
        let answer = self.0.post(head.headers, body).await?;
        let mut response = Response::new(Bytes::new());
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Location;

    #[test]
    fn the_address_comes_from_the_settings_and_then_from_the_variables() {
        let root = tempfile::tempdir().unwrap();
        let (general, own) =
            (("OTEL_EXPORTER_OTLP_ENDPOINT", "http://a/otlp/"), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://b"));
        let at = |url: &str| Otlp { endpoint: Some(url.into()), ..Otlp::default() };
        let filed = Otlp { file: Some(Location::Outside("/file".into())), ..Otlp::default() };
        for (otlp, vars, expected) in [
            (at("http://c:4318"), &[general, own][..], Some("http://c:4318/v1/traces")),
            (at("http://c/ingest"), &[], Some("http://c/ingest")),
            (filed.clone(), &[general, own], Some("http://b")),
            (filed.clone(), &[general], Some("http://a/otlp/v1/traces")),
            (filed, &[], None),
            (Otlp::default(), &[], Some("http://localhost:4318/v1/traces")),
        ] {
            assert_eq!(address(&otlp, &Host::scratch(root.path(), vars)).as_deref(), expected);
        }
    }
}
