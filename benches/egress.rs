//! The speed of the proxy, the gateway and the redactor, on loopback: `cargo bench --bench egress`.

use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use wgm::host::Host;
use wgm::sandbox::egress::{Access, Credential, Egress, HostRule, Network};
use wgm::sandbox::{Redactor, Secret};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Connection = BufReader<TcpStream>;

const CHUNK: usize = 64 * 1024;
const CHUNKS: usize = 4096;
const LINE: &[u8] = b"data: {\"type\":\"content_block_delta\",\"delta\":{\"text\":\"a task-1 is sk-ipped\"}}\n";

#[tokio::main]
async fn main() -> Result<()> {
    let server = listen(|stream| async { drop(answer(BufReader::new(stream)).await) }).await?;
    let credential = Credential::new(key(0), &format!("http://localhost:{server}"), "KEY")?;
    let access = Access { hosts: vec![HostRule::localhost(server)], credentials: vec![credential.clone()] };
    let host = Host { vars: Default::default(), ..Host::detect()? };
    let routes = Egress::new(&host, Network::Allowlist, drop)?.routes(&access);
    let port = url::Url::parse(&routes.env()["HTTP_PROXY"])?.port().ok_or("the proxy has no port")?;
    let proxy = listen(move |stream| {
        let routes = routes.clone();
        async move { routes.serve(port, stream).await }
    })
    .await?;

    let mut tunnel = connect(proxy).await?;
    tunnel.write_all(format!("CONNECT localhost:{server} HTTP/1.1\r\n\r\n").as_bytes()).await?;
    head(&mut tunnel).await?;
    measure("direct", connect(server).await?, "").await?;
    measure("tunnel", tunnel, "").await?;
    measure("plain HTTP", connect(proxy).await?, &format!("http://localhost:{server}")).await?;
    measure("gateway", connect(proxy).await?, &credential.url()).await?;

    let redactor = Redactor::default();
    (0..4).for_each(|n| redactor.add(&key(n)));
    let (mut stream, chunk, start) = (redactor.stream(), chunk(), Instant::now());
    let bytes: usize = (0..CHUNKS).map(|_| stream.push(&chunk).len()).sum();
    println!("redactor, 4 secrets: {:.0} MB/s", bytes as f64 / 1e6 / start.elapsed().as_secs_f64());
    Ok(())
}

fn key(n: usize) -> Secret {
    Secret::new(format!("sk-test-{n}-Zq81mPx0Vb7LkT3yWc5NfH2dRj9GsA4e"))
}

fn chunk() -> Vec<u8> {
    LINE.iter().copied().cycle().take(CHUNK).collect()
}

async fn listen<F: Future<Output = ()> + Send + 'static>(
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await
            && stream.set_nodelay(true).is_ok()
        {
            tokio::spawn(handle(stream));
        }
    });
    Ok(port)
}

async fn connect(port: u16) -> Result<Connection> {
    let stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    Ok(BufReader::with_capacity(CHUNK, stream))
}

async fn head(stream: &mut Connection) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err("the connection closed".into());
        }
    }
    Ok(head)
}

async fn answer(mut stream: Connection) -> Result<()> {
    while !head(&mut stream).await?.contains("/big") {
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    }
    stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", CHUNK * CHUNKS).as_bytes()).await?;
    let chunk = chunk();
    for _ in 0..CHUNKS {
        stream.write_all(&chunk).await?;
    }
    Ok(())
}

async fn measure(name: &str, mut stream: Connection, base: &str) -> Result<()> {
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..1000 {
        let start = Instant::now();
        stream.write_all(format!("GET {base}/small HTTP/1.1\r\n\r\n").as_bytes()).await?;
        assert!(head(&mut stream).await?.starts_with("HTTP/1.1 204"));
        times.push(start.elapsed());
    }
    times.sort();
    let (start, size) = (Instant::now(), (CHUNK * CHUNKS) as u64);
    stream.write_all(format!("GET {base}/big HTTP/1.1\r\n\r\n").as_bytes()).await?;
    assert_eq!(tokio::io::copy_buf(&mut stream.take(size), &mut tokio::io::sink()).await?, size);
    let speed = size as f64 / 1e6 / start.elapsed().as_secs_f64();
    println!("{name}: median request {:.2?}, {speed:.0} MB/s", times[times.len() / 2]);
    Ok(())
}
