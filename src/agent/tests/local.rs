//! Local models, against a server on loopback.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

use super::*;

#[tokio::test]
async fn a_local_model_has_its_port_and_its_provider_and_costs_nothing() {
    let machine = Machine::new(&[("OPENAI_API_KEY", KEY), ("OLLAMA_HOST", "0.0.0.0")]);
    for (name, model, port, seen, file) in [
        ("aider", "ollama/qwen:7b", 11434, "\"ollama_chat/qwen:7b\"", "aider-success.txt"),
        ("aider", "lmstudio/a/b", 1234, "\"lm_studio/a/b\"", "aider-success.txt"),
        ("opencode", "ollama/qwen:7b", 11434, "http://127.0.0.1:11434/v1", "opencode-success.jsonl"),
        ("opencode", "lmstudio/a/b", 1234, "http://127.0.0.1:1234/v1", "opencode-success.jsonl"),
    ] {
        let launch = machine.resolve(name, with_model(model)).unwrap().launch(&turn(SANDBOX)).await.unwrap();
        assert_eq!(hosts(&launch), [format!("localhost:{port}")]);
        assert!(visible(&launch).contains(seen) && launch.credentials.is_empty(), "{}", visible(&launch));
        assert_eq!(read(launch.reader, transcript(file), Some(0)).usage.cost, Some(crate::journal::Cost::ZERO));
    }
}

#[test]
fn a_missing_prefix_or_the_wrong_agent_is_reported() {
    let machine = Machine::new(&[]);
    assert!(told(machine.resolve("aider", with_model("qwen:7b"))).contains("ollama/MODEL"));
    assert!(told(machine.resolve("opencode", with_model("llama3"))).contains("ollama/MODEL"));
    assert!(told(machine.resolve("claude", with_model("ollama/llama3"))).contains("--agent aider"));
    assert!(machine.resolve("aider", with_model("sonnet")).is_ok());
}

#[tokio::test]
async fn the_check_reports_a_stopped_server_and_a_missing_model() {
    // Bound and not listening, so that the port is this test's and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let machine = Machine::new(&[("OLLAMA_HOST", &socket.local_addr().unwrap().to_string())]);
    let check = async |model| machine.resolve("aider", with_model(model)).unwrap().check(SANDBOX).await;
    assert!(told(check("ollama/llama3").await).contains("ollama serve"));

    tokio::spawn(serve(socket.listen(8).unwrap()));
    check("ollama/llama3").await.unwrap();
    let told = told(check("ollama/qwen:7b").await);
    assert!(told.contains("ollama pull qwen:7b") && told.contains("It has llama3:latest."), "{told}");
}

async fn serve(listener: TcpListener) {
    loop {
        let mut client = BufReader::new(listener.accept().await.unwrap().0);
        let mut request = String::new();
        while client.read_line(&mut request).await.unwrap() > 2 {}
        assert!(request.starts_with("GET /v1/models "));
        client.write_all(b"HTTP/1.0 200 OK\r\n\r\n{\"data\": [{\"id\": \"llama3:latest\"}]}").await.unwrap();
    }
}
