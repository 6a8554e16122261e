use super::super::refusal::MAX_REPORTED;
use super::super::routes::MAX_CONNECTIONS;
use super::*;

/// Replies only after the client has half-closed.
async fn counter() -> u16 {
    listen(None, |mut stream| async move {
        let count = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.unwrap();
        let _ = stream.write_all(format!("got {count}").as_bytes()).await;
    })
    .await
}

#[tokio::test]
async fn a_refused_name_is_not_looked_up_and_is_reported_once() {
    let rig = Rig::new(Network::Allowlist, &[]);
    for line in ["CONNECT Data.Other.test:443", "GET http://data.other.test./x"] {
        let reply = ask(&rig.allowing(&["a.test"]), PROXY_PORT, line, "").await;
        assert!(reply.starts_with("HTTP/1.1 403") && reply.ends_with("pass --allow-host data.other.test\n"), "{reply}");
    }
    assert!(rig.lookups.lines().is_empty());
    assert_eq!(rig.refusals.lines(), ["--allow-host data.other.test"]);
    for n in 0..MAX_REPORTED * 2 {
        ask(&rig.allowing(&[]), PROXY_PORT, &format!("CONNECT n{n}.test:443"), "").await;
    }
    assert_eq!(rig.refusals.lines().len(), MAX_REPORTED);
}

#[tokio::test]
async fn an_allowed_name_leads_to_loopback_only_when_that_was_asked_for() {
    for network in [Network::Allowlist, Network::Open] {
        let (port, heads) = environment(None, |_| ok("canary")).await;
        let rig = Rig::new(network, &[]);
        let (name, get) = (format!("a.test:{port}"), format!("GET http://a.test:{port}/"));
        for line in [&get, &format!("CONNECT {name}"), &format!("CONNECT 127.0.0.1:{port}")] {
            let reply = ask(&rig.allowing(&[&name]), PROXY_PORT, line, "").await;
            assert!(reply.ends_with(&format!("pass --allow-host localhost:{port}\n")), "{reply}");
        }
        assert!(heads.lines().is_empty());
        assert!(ask(&rig.allowing_server("a.test", port), PROXY_PORT, &get, "").await.ends_with("canary"));
    }
}

#[tokio::test]
async fn each_request_on_a_connection_is_checked_and_names_its_own_host() {
    let (port, heads) = environment(None, |_| ok("first.")).await;
    let rig = Rig::new(Network::Allowlist, &[]);
    let requests = format!(
        "GET http://a.test:{port}/x?y HTTP/1.1\r\nhost: b.test\r\nproxy-authorization: x\r\n\r\n\
         GET http://b.test:{port}/ HTTP/1.1\r\nhost: a.test:{port}\r\nconnection: close\r\n\r\n"
    );
    let replies = rest(send(&rig.allowing_server("a.test", port), PROXY_PORT, &requests).await).await;
    assert!(replies.contains("first.HTTP/1.1 403"), "{replies}");
    assert_eq!(heads.lines(), [format!("GET /x?y HTTP/1.1\r\nhost: a.test:{port}\r\n\r\n")]);
    assert_eq!(rig.lookups.lines(), ["a.test"]);
}

#[tokio::test]
async fn tunnels_and_forwards_carry_early_bytes_and_a_half_close() {
    let port = counter().await;
    let routes = Rig::new(Network::Allowlist, &[]).allowing_server("a.test", port);
    assert!(routes.ports().contains(&port));
    for (port, text) in [(PROXY_PORT, format!("CONNECT a.test:{port} HTTP/1.1\r\n\r\nhello")), (port, "hello".into())] {
        let mut stream = send(&routes, port, &text).await;
        stream.shutdown().await.unwrap();
        assert!(rest(stream).await.ends_with("got 5"));
    }
}

#[tokio::test]
async fn a_port_that_is_not_a_route_leads_nowhere() {
    let (port, heads) = environment(None, |_| ok("canary")).await;
    let closed = Rig::new(Network::None, &[]).allowing_server("a.test", port);
    assert!(closed.ports().is_empty() && closed.env().is_empty());
    assert_eq!(ask(&closed, PROXY_PORT, &format!("GET http://a.test:{port}/"), "").await, "");
    for routes in [closed, Rig::new(Network::Open, &[]).allowing(&[])] {
        assert_eq!(ask(&routes, port, "GET /", "").await, "");
    }
    assert!(heads.lines().is_empty());
}

#[tokio::test]
async fn bad_requests_get_a_clear_status() {
    let routes = Rig::new(Network::Open, &[]).allowing(&[]);
    let huge = format!("x: {}\r\n", "a".repeat(600_000));
    for (line, headers, status) in [
        ("GET /", "", "400"),
        ("GET ftp://a.test/", "", "400"),
        ("CONNECT a.test", "", "400"),
        ("GET http://a.test/", &huge, "431"),
        ("CONNECT a.invalid:443", "", "502"),
        ("GET http://a.invalid/", "", "502"),
    ] {
        let reply = ask(&routes, PROXY_PORT, line, headers).await;
        assert_eq!(&reply[9..12], status, "{line}: {reply}");
    }
}

#[tokio::test]
async fn connections_are_bounded() {
    let routes = Rig::new(Network::Allowlist, &[]).allowing(&[]);
    let mut held = Vec::new();
    for _ in 0..MAX_CONNECTIONS {
        let mut stream = send(&routes, PROXY_PORT, "GET / HTTP/1.1\r\n\r\n").await;
        assert!(read_until(&mut stream, "\r\n").await.contains("400"));
        held.push(stream);
    }
    assert!(ask(&routes, PROXY_PORT, "GET /", "").await.contains("503"));
    held[0].shutdown().await.unwrap();
    rest(held.remove(0)).await;
    assert!(ask(&routes, PROXY_PORT, "GET /", "").await.contains("400"));
}

#[tokio::test]
async fn a_stalled_reader_blocks_nobody() {
    let endless = listen(None, |mut stream| async move {
        let _ = tokio::io::copy(&mut tokio::io::repeat(b'x'), &mut stream).await;
    })
    .await;
    let port = counter().await;
    let routes =
        Rig::new(Network::Allowlist, &[]).allowing(&[&format!("localhost:{endless}"), &format!("localhost:{port}")]);
    let mut stalled = send(&routes, PROXY_PORT, &format!("CONNECT localhost:{endless} HTTP/1.1\r\n\r\n")).await;
    read_until(&mut stalled, "xxx").await;
    let request = format!("CONNECT localhost:{port} HTTP/1.1\r\n\r\n{}", "x".repeat(100_000));
    let replies = (0..100).map(|_| async {
        let mut stream = send(&routes, PROXY_PORT, &request).await;
        stream.shutdown().await.unwrap();
        rest(stream).await
    });
    assert!(futures_util::future::join_all(replies).await.iter().all(|reply| reply.ends_with("got 100000")));
}

#[tokio::test]
async fn git_clones_over_https_and_curl_shows_the_flag() {
    let (rig, ca) = (Rig::new(Network::Allowlist, &[]), Ca::new());
    let root = rig.dir.path().join("origin/.git");
    let (port, _) = environment(Some(&ca), move |head| {
        match std::fs::read(root.join(&head.split([' ', '?']).nth(1).unwrap()[1..])) {
            Ok(file) => ok(file),
            Err(_) => b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n".to_vec(),
        }
    })
    .await;
    let script = r#"
        git init -qb main origin; cd origin; echo cloned > file; git add file
        git -c user.name=a -c user.email=a@a.test commit -qm first; git update-server-info; cd ..
        git -c http.sslCAInfo="$1" clone -q "https://git.site.test:$2/" copy; cat copy/file
        curl -s -D - "https://other.site.test:$2/""#;
    let output = rig.shell(&rig.allowing_server("git.site.test", port), script, &[ca.path(), &port.to_string()]).await;
    let expected = format!("cloned\nHTTP/1.1 403 Forbidden by wgm without --allow-host other.site.test:{port}\r\n");
    assert!(output.starts_with(&expected), "{output}");
}
