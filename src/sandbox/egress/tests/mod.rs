//! Real clients and raw bytes against servers on loopback. No name here resolves to anything else.

mod gateway;
mod proxy;
mod upstream;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use super::dial::Stream;
use super::*;
use crate::sandbox::Secret;

const KEY: &str = "sk-real-0123456789";

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Names under `.test` are on loopback, and the rest do not exist.
#[async_trait::async_trait]
impl Resolver for Log {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.push(name);
        if name.ends_with(".test") {
            Ok(vec![Ipv4Addr::LOCALHOST.into()])
        } else {
            Err(io::Error::other("no such name"))
        }
    }
}

struct Rig {
    egress: Egress,
    lookups: Log,
    refusals: Log,
    dir: tempfile::TempDir,
}

impl Rig {
    fn new(network: Network, vars: &[(&str, &str)]) -> Self {
        let (dir, lookups, refusals) = (tempfile::tempdir().unwrap(), Log::default(), Log::default());
        let log = refusals.clone();
        let host = Host::scratch(dir.path(), vars);
        let egress = Egress::with_resolver(&host, network, move |refusal| log.push(refusal.flag()), lookups.clone());
        Self { egress: egress.unwrap(), lookups, refusals, dir }
    }

    fn allowing(&self, hosts: &[&str]) -> Routes {
        self.egress
            .routes(&Access { hosts: hosts.iter().map(|host| host.parse().unwrap()).collect(), ..Access::default() })
    }

    /// A name that leads to a server of the test's needs its loopback port allowed too.
    fn allowing_server(&self, name: &str, port: u16) -> Routes {
        self.allowing(&[&format!("{name}:{port}"), &format!("localhost:{port}")])
    }

    fn provider(&self, url: &str) -> (Routes, Credential) {
        let credential = Credential::new(Secret::new(KEY), url, "KEY").unwrap().url_var("BASE_URL");
        (self.egress.routes(&Access { credentials: vec![credential.clone()], ..Access::default() }), credential)
    }

    /// Runs a script with only the routes' variables, and listeners that stand in for the guest's.
    async fn shell(&self, routes: &Routes, script: &str, args: &[&str]) -> String {
        let mut env: BTreeMap<_, _> = routes.env();
        for port in [PROXY_PORT, GATEWAY_PORT] {
            let routes = routes.clone();
            let actual = listen(None, move |stream| {
                let routes = routes.clone();
                async move { routes.serve(port, stream).await }
            })
            .await;
            env.values_mut().for_each(|value| *value = value.replace(&format!(":{port}"), &format!(":{actual}")));
        }
        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-ec", script, "sh"]).args(args).current_dir(self.dir.path()).env_clear().envs(env);
        let output =
            command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", self.dir.path()).output().await.unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

/// A CA, and a server certificate from it for every name under `site.test`.
struct Ca {
    acceptor: TlsAcceptor,
    file: PathBuf,
    _dir: tempfile::TempDir,
}

impl Ca {
    fn new() -> Self {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "test CA");
        let ca = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let cert = rcgen::CertificateParams::new(["*.site.test".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
        let config = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![cert.der().clone()], key.serialize_der().try_into().unwrap())
            .unwrap();
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("ca.pem");
        std::fs::write(&file, ca.pem()).unwrap();
        Self { acceptor: Arc::new(config).into(), file, _dir: dir }
    }

    fn path(&self) -> &str {
        self.file.to_str().unwrap()
    }
}

async fn listen<F>(ca: Option<&Ca>, handle: impl Fn(Stream) -> F + Send + Sync + 'static) -> u16
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, tls) = (listener.local_addr().unwrap().port(), ca.map(|ca| ca.acceptor.clone()));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let stream: Stream = match &tls {
                None => Box::new(stream),
                Some(tls) => match tls.accept(stream).await {
                    Ok(stream) => Box::new(stream),
                    Err(_) => continue,
                },
            };
            tokio::spawn(handle(stream));
        }
    });
    port
}

/// Answers requests that have no body, and logs their heads.
async fn environment(ca: Option<&Ca>, answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> (u16, Log) {
    let (heads, answer) = (Log::default(), Arc::new(answer));
    let log = heads.clone();
    let port = listen(ca, move |mut stream| {
        let (log, answer) = (log.clone(), answer.clone());
        async move {
            while let head = read_until(&mut stream, "\r\n\r\n").await
                && !head.is_empty()
            {
                log.push(&head);
                let _ = stream.write_all(&answer(&head)).await;
            }
        }
    });
    (port.await, heads)
}

fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// Stops early at the end of the stream.
async fn read_until(stream: &mut (impl AsyncRead + Unpin), end: &str) -> String {
    let mut text = Vec::new();
    while !text.ends_with(end.as_bytes())
        && let Ok(byte) = stream.read_u8().await
    {
        text.push(byte);
    }
    String::from_utf8(text).unwrap()
}

async fn send(routes: &Routes, port: u16, text: &str) -> DuplexStream {
    let (mut near, far) = tokio::io::duplex(1 << 20);
    let routes = routes.clone();
    tokio::spawn(async move { routes.serve(port, far).await });
    near.write_all(text.as_bytes()).await.unwrap();
    near
}

async fn rest(mut stream: DuplexStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

/// One request and its whole reply. Each of `headers` ends in CRLF.
async fn ask(routes: &Routes, port: u16, line: &str, headers: &str) -> String {
    rest(send(routes, port, &format!("{line} HTTP/1.1\r\n{headers}connection: close\r\n\r\n")).await).await
}
