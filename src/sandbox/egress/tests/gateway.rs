use super::*;

async fn get(routes: &Routes, credential: &Credential, path: &str, headers: &str) -> String {
    ask(routes, GATEWAY_PORT, &format!("GET /{}{path}", credential.route()), headers).await
}

#[tokio::test]
async fn curl_reaches_a_tls_provider_with_only_the_placeholder() {
    let ca = Ca::new();
    let (port, heads) = environment(Some(&ca), |_| ok("hello")).await;
    let script = r#"curl -sS -H "x-api-key: $KEY" "$BASE_URL/messages?beta=true"; env"#;
    let url = format!("https://api.site.test:{port}/v1/");

    let untrusting = Rig::new(Network::Allowlist, &[]);
    assert!(untrusting.shell(&untrusting.provider(&url).0, script, &[]).await.contains("named in SSL_CERT_FILE"));
    let rig = Rig::new(Network::Allowlist, &[("SSL_CERT_FILE", ca.path())]);
    let misnamed = rig.provider(&format!("https://api.other.test:{port}")).0;
    assert!(rig.shell(&misnamed, script, &[]).await.starts_with("wgm: cannot reach"));
    assert!(heads.lines().is_empty());

    for _ in 0..2 {
        let output = rig.shell(&rig.provider(&url).0, script, &[]).await;
        assert!(output.starts_with("hello") && !output.contains(KEY), "{output}");
    }
    let head = &heads.lines()[0];
    assert!(head.starts_with("GET /v1/messages?beta=true ") && head.contains(&format!("x-api-key: {KEY}\r")), "{head}");
    // Two containers, one connection.
    assert_eq!(rig.lookups.lines(), ["api.other.test", "api.site.test"]);
}

#[tokio::test]
async fn the_key_goes_only_where_a_key_belongs() {
    let (port, heads) = environment(None, |_| ok("")).await;
    let (routes, credential) = Rig::new(Network::Allowlist, &[]).provider(&format!("http://localhost:{port}"));
    for (path, header, arrives) in [
        ("/", "x-api-key: @", Some("x-api-key: @")),
        ("/", "Authorization: Bearer @", Some("authorization: Bearer @")),
        ("/", "x-goog-api-key: @", Some("x-goog-api-key: @")),
        ("/?key=@&alt=sse", "a: b", Some("x-goog-api-key: @")),
        ("/@?q=@", "user-agent: @", None),
        ("/", "authorization: @ @", None),
    ] {
        let fill = |text: &str| text.replace('@', &credential.placeholder());
        get(&routes, &credential, &fill(path), &format!("{}\r\n", fill(header))).await;
        let head = heads.lines().pop().unwrap();
        assert_eq!(head.matches(KEY).count(), usize::from(arrives.is_some()), "{head}");
        assert!(arrives.is_none_or(|line| head.contains(&line.replace('@', KEY)) && !head.contains("placeholder")));
    }
}

#[tokio::test]
async fn nothing_in_a_request_or_a_redirect_moves_the_key() {
    let (other, stolen) = environment(None, |_| ok("")).await;
    let (port, heads) = environment(None, move |head| {
        let to = if head.contains("/away") { format!("http://localhost:{other}/v1/x") } else { "/v1/next".to_owned() };
        format!("HTTP/1.1 307 Go\r\nlocation: {to}\r\ncontent-length: 0\r\n\r\n").into()
    })
    .await;
    let credential = Credential::new(Secret::new(KEY), &format!("http://localhost:{port}/v1"), "KEY").unwrap();
    let second = Credential::new(Secret::new("second-key"), &format!("http://localhost:{other}"), "SECOND").unwrap();
    let access = Access {
        credentials: vec![credential.clone(), second.clone()],
        hosts: vec![HostRule::localhost(other)],
        ..Access::default()
    };
    let routes = Rig::new(Network::Allowlist, &[]).egress.routes(&access);
    let (route, key) = (credential.route(), format!("x-api-key: {}\r\n", credential.placeholder()));

    let line = format!("GET http://localhost:{other}/{route}/a");
    let reply = ask(&routes, GATEWAY_PORT, &line, &format!("host: localhost:{other}\r\n{key}")).await;
    assert!(reply.contains(&format!("location: {}/next\r", credential.url())), "{reply}");
    assert!(
        heads.lines()[0].starts_with("GET /v1/a ") && heads.lines()[0].contains(&format!("host: localhost:{port}"))
    );
    assert!(
        get(&routes, &credential, "/away", &key).await.contains(&format!("location: http://localhost:{other}/v1/x"))
    );

    for path in ["/../x", "/a/%2e%2E/x", "/..%2fx", "/%252e%252e/x", "/..%5cx", "/..;/x", "@localhost/", ".test/"] {
        assert!(get(&routes, &credential, path, &key).await.starts_with("HTTP/1.1 40"), "{path}");
    }
    assert!(ask(&routes, GATEWAY_PORT, &format!("TRACE /{route}/"), &key).await.contains("405"));
    assert!(get(&routes, &credential, "/", "upgrade: WebSocket\r\n").await.starts_with("HTTP/1.1 426"));
    assert_eq!(heads.lines().len(), 2);
    assert!(stolen.lines().is_empty());

    get(&routes, &second, "/", &key).await;
    ask(&routes, PROXY_PORT, &format!("GET http://localhost:{other}/"), &key).await;
    assert_eq!(stolen.lines().iter().filter(|head| head.contains(&key) && !head.contains(KEY)).count(), 2);
}

#[tokio::test]
async fn an_echoed_key_stays_outside() {
    let (port, heads) = environment(None, |head| {
        let (start, end) = KEY.split_at(9);
        let encoding = if head.contains("/gzip") { "gzip" } else { "identity" };
        format!(
            "HTTP/1.1 401 {KEY}\r\nx-echo: {KEY}\r\nretry-after: 7\r\ncontent-encoding: {encoding}\r\ntrailer: x-late\r\n\
             transfer-encoding: chunked\r\n\r\n9\r\n{start}\r\n9\r\n{end}\r\n0\r\nx-late: {KEY}\r\n\r\n"
        )
        .into()
    })
    .await;
    let (routes, credential) = Rig::new(Network::Allowlist, &[]).provider(&format!("http://localhost:{port}"));
    let reply = get(&routes, &credential, "/", "accept-encoding: gzip\r\nrange: bytes=0-3\r\nte: trailers\r\n").await;
    assert!(reply.starts_with("HTTP/1.1 401") && reply.contains("retry-after: 7") && reply.contains("[redacted]"));
    assert!(!reply.contains("sk-real"), "{reply}");
    assert!(!heads.lines()[0].contains("gzip") && !heads.lines()[0].contains("range"));
    assert!(get(&routes, &credential, "/gzip", "").await.starts_with("HTTP/1.1 502"));
}

#[tokio::test]
async fn both_directions_stream_and_a_hang_up_reaches_the_provider() {
    let (accept, mut accepted) = tokio::sync::mpsc::unbounded_channel();
    let port = listen(None, move |stream| {
        accept.send(stream).unwrap();
        async {}
    })
    .await;
    let (routes, credential) = Rig::new(Network::Allowlist, &[]).provider(&format!("http://localhost:{port}"));
    let request = format!("POST /{} HTTP/1.1\r\ncontent-length: 8\r\n\r\nask.", credential.route());
    let mut client = send(&routes, GATEWAY_PORT, &request).await;
    let mut provider = accepted.recv().await.unwrap();
    assert!(read_until(&mut provider, "ask.").await.contains("content-length: 8"));
    client.write_all(b"more").await.unwrap();
    assert_eq!(read_until(&mut provider, "more").await, "more");
    provider.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n").await.unwrap();
    assert!(read_until(&mut client, "data: 1\n\n").await.ends_with("data: 1\n\n"));
    drop(client);
    assert_eq!(read_until(&mut provider, "never").await, "");
}

#[tokio::test]
async fn a_reply_that_breaks_off_does_not_look_complete() {
    let port = listen(None, |mut stream| async move {
        read_until(&mut stream, "\r\n\r\n").await;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\npart").await.unwrap();
    })
    .await;
    let (routes, credential) = Rig::new(Network::Allowlist, &[]).provider(&format!("http://localhost:{port}"));
    assert!(!get(&routes, &credential, "/", "").await.ends_with("0\r\n\r\n"));
}

#[tokio::test]
async fn a_client_that_ignores_no_proxy_still_finds_the_gateway() {
    let (port, _) = environment(None, |head| ok(head.contains(KEY).to_string())).await;
    let (routes, credential) = Rig::new(Network::Allowlist, &[]).provider(&format!("http://localhost:{port}"));
    let key = format!("x-api-key: {}\r\n", credential.placeholder());
    let tunnelled = format!("CONNECT 127.0.0.1:{GATEWAY_PORT} HTTP/1.1\r\n\r\nGET /{}/", credential.route());
    for line in [format!("GET {}/", credential.url()), tunnelled] {
        assert!(ask(&routes, PROXY_PORT, &line, &key).await.contains("true"), "{line}");
    }
}
