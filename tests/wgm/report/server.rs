//! A webhook or a collector on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct Server {
    /// With no path.
    pub url: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Server {
    pub fn accepting() -> Self {
        Self::answering(Some("200 OK".to_owned()))
    }

    /// `answer` is a status, and any headers. With none, it keeps each client waiting.
    pub fn answering(answer: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), posts: Arc::default() };
        let posts = server.posts.clone();
        std::thread::spawn(move || {
            let mut waiting = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let post = read(&stream);
                posts.lock().unwrap().extend(post);
                match &answer {
                    Some(answer) => {
                        let _ = write!(stream, "HTTP/1.1 {answer}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
                    }
                    None => waiting.push(stream),
                }
            }
        });
        server
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Post> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let body = reader.take(headers.get("content-length")?.parse().ok()?);
    let body = match headers.get("content-encoding") {
        Some(_) => serde_json::from_reader(flate2::read::GzDecoder::new(body)),
        None => serde_json::from_reader(body),
    };
    Some(Post { path: head.first()?.split(' ').nth(1)?.to_owned(), headers, body: body.ok()? })
}
