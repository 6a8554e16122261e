//! The way out of a real container: through the guest, the engine's attach stream and wgm, to a server on loopback.
//!
//! The client is a copy of this program, which runs as the agent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::harness::{Machine, Running, engines};
use crate::measure::{median, milliseconds, report};

/// The server's port. With this set, the program is the client.
const CLIENT: &str = "WGM_BENCH_SERVER";
const LINE: &str = "data: {\"type\":\"content_block_delta\",\"delta\":{\"text\":\"a task-1 is sk-ipped\"}}\n";
const BLOCK: usize = 64 << 10;
const LARGE: usize = 256 << 20;
const PARALLEL: usize = 100;
const TARGET_SPEED: f64 = 150.0;

pub fn run() {
    if let Ok(port) = std::env::var(CLIENT) {
        return client(&format!("localhost:{port}"));
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || Connection::new(stream, "").serve());
        }
    });
    let prepare = |machine: Machine| {
        std::fs::copy(std::env::current_exe().unwrap(), machine.project.join("client")).unwrap();
        machine.with_var(CLIENT, &port)
    };
    let host = prepare(Machine::host());
    let direct = Running::start(host.command("./client").arg("proxy")).wait();
    let [request, down, up, crowd, _] = figures(&direct.exits(0).stdout, "direct");
    println!("direct: {request:.3} ms a request, {down:.0} MB/s down, {up:.0} MB/s up, {crowd:.0} ms for the crowd");

    for engine in engines() {
        let machine = prepare(Machine::new(Some(engine)))
            .with_var("ANTHROPIC_API_KEY", "sk-ant-invented-Zq81mPx0Vb7LkT3yWc5NfH2d")
            .with_var("ANTHROPIC_BASE_URL", &format!("http://localhost:{port}"));
        let flags = format!("build 1 --max-retries 0 --allow-host localhost:{port} --devcontainer-env {CLIENT}");
        let ran = machine.run(&flags, "./client proxy");
        for way in ["tunnel", "gateway"] {
            let name = format!("{}, {way}", engine.name);
            let [through, down, up, crowd, stalled] = figures(&ran.exits(0).stdout, way);
            report(&format!("{name}: added to a request"), through - request, "ms", 2.0);
            for (direction, speed) in [("down", down), ("up", up)] {
                let verdict = if speed >= TARGET_SPEED { "met" } else { "MISSED" };
                let what = format!("{name}: {direction}");
                println!("{what:<56} {speed:>8.1} MB/s target {TARGET_SPEED:>7.1}  {verdict}");
            }
            report(&format!("{name}: {PARALLEL} at once, one stalled"), stalled, "ms", 2.0 * crowd);
        }
    }
}

fn figures(output: &str, way: &str) -> [f64; 5] {
    let line = output.lines().find_map(|line| line.strip_prefix(way)).expect(output);
    line.split_whitespace().map(|figure| figure.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap()
}

fn client(server: &str) {
    let Ok(gateway) = std::env::var("ANTHROPIC_BASE_URL") else {
        return measure("direct", || Connection::open(server, ""));
    };
    let proxy = std::env::var("HTTP_PROXY").unwrap();
    measure("tunnel", || {
        let mut tunnel = Connection::open(proxy.trim_start_matches("http://"), "");
        tunnel.send(&format!("CONNECT {server} HTTP/1.1"), 0).unwrap();
        assert!(tunnel.receive().unwrap().0.starts_with("HTTP/1.1 200"));
        tunnel
    });
    let gateway = url::Url::parse(&gateway).unwrap();
    measure("gateway", || Connection::open(gateway.authority(), gateway.path()));
}

fn measure(way: &str, connect: impl Fn() -> Connection + Sync) {
    let mut one = connect();
    let request = median((0..1000).map(|_| milliseconds(|| one.exchange(0, 0))));
    let [down, up] =
        [(0, LARGE), (LARGE, 0)].map(|(up, down)| LARGE as f64 / 1e3 / milliseconds(|| one.exchange(up, down)));
    let crowd = || {
        let fetch = || connect().exchange(0, 1 << 20);
        milliseconds(|| std::thread::scope(|scope| (1..PARALLEL).for_each(|_| drop(scope.spawn(fetch)))))
    };
    let alone = crowd();
    // This reply is never read.
    one.request(0, LARGE);
    println!("{way} {request} {down} {up} {alone} {}", crowd());
}

/// Just enough HTTP for both ends. The last part of a request's path is the size of its reply.
struct Connection {
    stream: BufReader<TcpStream>,
    base: String,
    block: Vec<u8>,
}

impl Connection {
    fn new(stream: TcpStream, base: &str) -> Self {
        stream.set_nodelay(true).unwrap();
        let block = LINE.repeat(BLOCK / LINE.len() + 1).into();
        Self { stream: BufReader::with_capacity(BLOCK, stream), base: base.to_owned(), block }
    }

    fn open(address: &str, base: &str) -> Self {
        Self::new(TcpStream::connect(address).unwrap(), base)
    }

    fn serve(mut self) -> io::Result<()> {
        loop {
            let size = self.receive()?.0.split(' ').nth(1).and_then(|path| path.rsplit('/').next()?.parse().ok());
            self.send("HTTP/1.1 200 OK", size.unwrap())?;
        }
    }

    fn request(&mut self, up: usize, down: usize) {
        self.send(&format!("POST {}/{down} HTTP/1.1", self.base), up).unwrap();
    }

    fn exchange(&mut self, up: usize, down: usize) {
        self.request(up, down);
        let (head, size) = self.receive().unwrap();
        assert!(head.starts_with("HTTP/1.1 200") && size == down, "{head}");
    }

    fn send(&mut self, first_line: &str, size: usize) -> io::Result<()> {
        let stream = self.stream.get_mut();
        stream.write_all(format!("{first_line}\r\ncontent-length: {size}\r\n\r\n").as_bytes())?;
        (0..size / BLOCK).try_for_each(|_| stream.write_all(&self.block[..BLOCK]))
    }

    /// Returns the head and the size of the body, which is discarded.
    fn receive(&mut self) -> io::Result<(String, usize)> {
        let head = self.read_through("\r\n\r\n")?;
        if !head.contains("transfer-encoding: chunked") {
            let size = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
            return self.discard(size).map(|()| (head, size));
        }
        let mut total = 0;
        loop {
            let size = usize::from_str_radix(self.read_through("\r\n")?.trim_end(), 16).unwrap();
            self.discard(size + "\r\n".len())?;
            total += size;
            if size == 0 {
                return Ok((head, total));
            }
        }
    }

    fn read_through(&mut self, end: &str) -> io::Result<String> {
        let mut text = String::new();
        while !text.ends_with(end) {
            if self.stream.read_line(&mut text)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(text)
    }

    fn discard(&mut self, size: usize) -> io::Result<()> {
        let read = io::copy(&mut self.stream.by_ref().take(size as u64), &mut io::sink())?;
        if read == size as u64 { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
