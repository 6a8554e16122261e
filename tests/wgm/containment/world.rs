//! A loopback server that plays the whole internet: it is the host's upstream proxy, and every site behind that.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::harness::{Machine, wait_until};

pub const PROXY_PASSWORD: &str = "Pr0xy-canary-7731";
/// Each is on one of wgm's default lists.
pub const REGISTRY: &str = "repo.hex.pm";
pub const MODEL_API: &str = "api.mistral.ai";

/// Serves `/echo`, `/stream`, and the files in the machine's `www` folder.
#[derive(Clone)]
pub struct World {
    pub port: u16,
    root: PathBuf,
    tls: Arc<ServerConfig>,
    heard: Arc<Mutex<Vec<String>>>,
}

impl World {
    pub fn around(machine: Machine) -> (Machine, Self) {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "test CA");
        let ca = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
        let names = ["*.site.test", REGISTRY, MODEL_API, &format!("{REGISTRY}.site.test")].map(String::from);
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = rcgen::CertificateParams::new(names).unwrap().signed_by(&key, &ca).unwrap();
        #[allow(deprecated, reason = "it is the provider that wgm is built with")]
        let provider = crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap())
            .unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let world = Self { port, root: machine.root.clone(), tls: tls.into(), heard: Arc::default() };
        let server = world.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.accept(stream));
            }
        });
        let proxy = format!("http://user:{PROXY_PASSWORD}@127.0.0.1:{port}");
        let machine = (machine.with("../ca.pem", ca.pem()).with("../www/ok", "ok\n").telling("PORT", port))
            .with_var("SSL_CERT_FILE", world.root.join("ca.pem").to_str().unwrap())
            .with_var("HTTP_PROXY", &proxy)
            .with_var("HTTPS_PROXY", &proxy)
            // wgm looks an allowed name up even behind a proxy. With this, the C library sends no query.
            .with_var("RES_OPTIONS", "attempts:0");
        (machine, world)
    }

    /// The head of every request so far.
    pub fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }

    fn accept(&self, mut stream: impl Read + Write) -> io::Result<()> {
        let head = self.head(&mut stream)?;
        if !head.starts_with("CONNECT") {
            return self.answer(&head, stream);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut inner = StreamOwned::new(ServerConnection::new(self.tls.clone()).unwrap(), stream);
        self.answer(&self.head(&mut inner)?, &mut inner)?;
        inner.conn.send_close_notify();
        inner.flush()
    }

    fn head(&self, stream: impl Read) -> io::Result<String> {
        let lines = BufReader::new(stream).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = lines.collect::<io::Result<Vec<_>>>()?.join("\n");
        self.heard.lock().unwrap().push(head.clone());
        Ok(head)
    }

    fn answer(&self, head: &str, mut stream: impl Write) -> io::Result<()> {
        let target = head.split([' ', '?']).nth(1).unwrap_or_default();
        let path = target.strip_prefix("http://").map_or(target, |rest| rest.trim_start_matches(|c| c != '/'));
        let body = match path {
            "/echo" => Ok(head.into()),
            "/stream" => return self.stream(stream),
            _ if path.ends_with('/') => std::fs::read(self.root.join(format!("www{path}index.html"))),
            _ => std::fs::read(self.root.join(format!("www{path}"))),
        };
        let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
        let kind = if path.ends_with('/') { "text/html" } else { "text/plain" };
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
        )?;
        stream.write_all(&body)
    }

    /// Sends its second line only once the agent has shown that it has the first.
    fn stream(&self, mut stream: impl Write) -> io::Result<()> {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\nfirst\n")?;
        stream.flush()?;
        let receipt = self.root.join(Path::new("project/received"));
        wait_until("the first line to arrive", || std::fs::remove_file(&receipt).is_ok());
        stream.write_all(b"second\n")
    }
}
