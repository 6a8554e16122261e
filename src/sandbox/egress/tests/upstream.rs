use tokio::net::TcpStream;

use super::*;

/// `me` and `p@ss`.
const LOGIN: &str = "proxy-authorization: Basic bWU6cEBzcw==\r\n";

#[tokio::test]
async fn requests_and_tunnels_use_the_hosts_proxy_and_its_login() {
    let ca = Ca::new();
    for (scheme, tls) in [("http", None), ("https", Some(&ca))] {
        let (port, heads) = environment(tls, |head| match (head.contains(LOGIN), head.starts_with("CONNECT")) {
            (true, true) => b"HTTP/1.1 200 OK\r\n\r\nbanner".to_vec(),
            (true, false) => ok("page"),
            (false, _) => b"HTTP/1.1 407 Login\r\ncontent-length: 0\r\n\r\n".to_vec(),
        })
        .await;
        let routes = |password| {
            let url = format!("{scheme}://me:{password}@proxy.site.test:{port}");
            Rig::new(Network::Allowlist, &[("ALL_PROXY", &url), ("SSL_CERT_FILE", ca.path())]).allowing(&["a.invalid"])
        };
        assert!(ask(&routes("p%40ss"), PROXY_PORT, "GET http://A.invalid/x", "").await.ends_with("page"));
        let mut tunnel = send(&routes("p%40ss"), PROXY_PORT, "CONNECT a.invalid:443 HTTP/1.1\r\n\r\n").await;
        assert!(read_until(&mut tunnel, "banner").await.ends_with("\r\n\r\nbanner"));
        assert!(ask(&routes("p%40ss"), PROXY_PORT, "GET http://b.invalid/", "").await.contains("403"));
        let lines: Vec<_> = heads.lines().iter().map(|head| head.lines().next().unwrap().to_owned()).collect();
        assert_eq!(lines, ["GET http://a.invalid:80/x HTTP/1.1", "CONNECT a.invalid:443 HTTP/1.1"]);
        for line in ["GET http://a.invalid/", "CONNECT a.invalid:443"] {
            let reply = ask(&routes("hunter2"), PROXY_PORT, line, "").await;
            assert!(reply.contains("502") && reply.contains("answered 407") && !reply.contains("hunter2"), "{reply}");
        }
    }
}

#[tokio::test]
async fn the_hosts_proxy_is_no_way_to_loopback_and_no_proxy_skips_it() {
    let (proxy, heads) = environment(None, |_| ok("proxied")).await;
    let (port, _) = environment(None, |_| ok("direct")).await;
    let rig = Rig::new(Network::Open, &[("all_proxy", &format!("127.0.0.1:{proxy}")), ("no_proxy", "near.test")]);
    assert!(ask(&rig.allowing(&[]), PROXY_PORT, &format!("CONNECT a.test:{port}"), "").await.contains("403"));
    for name in ["near.test", "localhost"] {
        let reply = ask(&rig.allowing_server(name, port), PROXY_PORT, &format!("GET http://{name}:{port}/"), "").await;
        assert!(reply.ends_with("direct"));
    }
    assert!(heads.lines().is_empty());
}

#[tokio::test]
async fn the_gateway_keeps_the_key_from_an_http_or_socks_proxy() {
    let ca = Ca::new();
    let (port, _) = environment(Some(&ca), |head| ok(head.contains(KEY).to_string())).await;
    for scheme in ["http", "socks5"] {
        let asked = Log::default();
        let log = asked.clone();
        let proxy = listen(None, move |mut stream| {
            let log = log.clone();
            async move {
                if scheme == "http" {
                    log.push(read_until(&mut stream, "\r\n\r\n").await);
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                } else {
                    stream.read_exact(&mut [0; 3]).await.unwrap();
                    stream.write_all(&[5, 0]).await.unwrap();
                    log.push(read_until(&mut stream, ".test").await);
                    assert_eq!(stream.read_u16().await.unwrap(), 443);
                    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
                }
                let mut provider = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                let _ = tokio::io::copy_bidirectional(&mut stream, &mut provider).await;
            }
        })
        .await;
        let url = format!("{scheme}://127.0.0.1:{proxy}");
        let rig = Rig::new(Network::Allowlist, &[("HTTPS_PROXY", &url), ("SSL_CERT_FILE", ca.path())]);
        let routes = rig.provider("https://api.site.test").0;
        assert_eq!(rig.shell(&routes, r#"curl -sS -H "x-api-key: $KEY" "$BASE_URL""#, &[]).await, "true");
        assert!(asked.lines()[0].contains("api.site.test") && !asked.lines()[0].contains(KEY));
    }
}
