//! `fetch_url`, against servers that the tests start.

use std::{env, io::Write, sync::Arc, time::Duration};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use taskloom_protocol::Effect;
use taskloom_tool::ToolOutput;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use crate::support::*;

const LOCAL: &str = "web.private_hosts = ['127.0.0.1']";

async fn serving(response: ResponseTemplate) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(path("/")).respond_with(response).mount(&server).await;
    server
}

fn body(bytes: impl Into<Vec<u8>>, content_type: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(bytes, content_type)
}

fn redirect(to: &str) -> ResponseTemplate {
    ResponseTemplate::new(302).insert_header("location", to)
}

fn by_name(server: &MockServer) -> String {
    format!("http://localhost:{}/", server.address().port())
}

async fn fetch_with(config: &str, arguments: Value) -> ToolOutput {
    call(&Folder::new().toolbox(config), "web", "fetch_url", arguments).await
}

async fn fetch(config: &str, url: &str) -> ToolOutput {
    fetch_with(config, json!({"url": url})).await
}

async fn fetch_response(response: ResponseTemplate) -> ToolOutput {
    fetch(LOCAL, &serving(response).await.uri()).await
}

async fn requests(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

#[tokio::test]
async fn a_fetch_is_a_read_that_asks() {
    let scope = Folder::new().toolbox("").scope(&["web".into()]).await.unwrap();
    let call = scope.admit("fetch_url", r#"{"url": "https://bücher.example"}"#).unwrap();
    assert_eq!((call.effect(), call.asks()), (Effect::Read, true));
    assert_eq!(call.preview(Default::default()).await, "GET https://xn--bcher-kva.example/");
}

#[tokio::test]
async fn a_page_comes_as_text_with_its_links_and_table_rows() {
    let html = b"<style>p{}</style><script>track()</script><h1>Caf\xe9</h1>\
        <p>See <a href='/terms'>terms</a></p>\
        <table><tr><th>Item<th>Price<tr><td>Tea<td>3<tr><td>Cake<td>5</table>";
    let text = success(fetch_response(body(html, "text/HTML; charset=\"ISO-8859-1\"")).await);
    assert!(text.starts_with("# Café") && text.contains("/terms"), "{text}");
    assert!(text.contains("Item | Price\nTea | 3\nCake | 5"), "{text}");
    assert!(!text.contains("track") && !text.contains("p{}"), "{text}");
}

#[tokio::test]
async fn the_parts_of_a_long_text_add_up_to_it() {
    let whole = "x用户🙂".repeat(3000);
    let server = serving(body(whole.clone(), "text/plain")).await;
    let (mut joined, mut offset) = (String::new(), Some(0));
    while let Some(start) = offset {
        let text = success(fetch_with(LOCAL, json!({"url": server.uri(), "offset": start})).await);
        let (part, footer) = text.split_once('\n').unwrap();
        joined += part;
        offset = footer.trim_end_matches(']').rsplit(' ').next().unwrap().parse::<usize>().ok();
    }
    assert!(joined == whole);
    let beyond = fetch_with(LOCAL, json!({"url": server.uri(), "offset": 33_000})).await;
    assert_fails(&beyond, "the text has 33000 bytes");
}

#[tokio::test]
async fn loopback_is_refused_by_address_and_by_name_unless_configured() {
    let server = serving(body("inside", "text/plain")).await;
    for url in [server.uri(), by_name(&server)] {
        assert_fails(&fetch("", &url).await, "private or loopback");
    }
    assert_eq!(requests(&server).await, 0);
    assert_eq!(success(fetch("web.allow_private = true", &by_name(&server)).await), "inside");
}

#[tokio::test]
async fn each_redirect_is_judged_anew() {
    let target = serving(body("inside", "text/plain")).await;
    let to_name = serving(redirect(&by_name(&target))).await;
    assert_fails(&fetch(LOCAL, &to_name.uri()).await, "localhost is a private");
    let to_address = serving(redirect(&target.uri())).await;
    let output = fetch("web.private_hosts = ['LocalHost']", &by_name(&to_address)).await;
    assert_fails(&output, "127.0.0.1 is a private");
    assert_eq!(requests(&target).await, 0);

    let followed = success(fetch(LOCAL, &to_address.uri()).await);
    assert_eq!(followed, format!("[redirected to {}/]\ninside", target.uri()));
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    if let Ok(url) = env::var("PROXIED_URL") {
        return assert_fails(&fetch("", &url).await, "private or loopback");
    }
    let proxy = serving(body("proxied", "text/plain")).await;
    let mut again = this_test_again();
    again.env_clear().env("http_proxy", proxy.uri()).env("PROXIED_URL", by_name(&proxy));
    let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(report.contains("1 passed"), "{report}");
    assert_eq!(requests(&proxy).await, 0);
}

#[tokio::test]
async fn what_cannot_be_read_is_named() {
    assert_fails(&fetch("", "example.com").await, "not a URL");
    assert_fails(&fetch("", "file:///notes.txt").await, "only http and https");
    assert_fails(&fetch_response(redirect("/")).await, "too many redirects");
    assert_fails(&fetch_response(body(b"\x89PNG\0", "image/png")).await, "image/png");
    let gone = ResponseTemplate::new(404).set_body_string("no such page");
    assert_fails(&fetch_response(gone).await, "404 Not Found\nno such page");
}

#[tokio::test]
async fn size_and_time_are_limited() {
    let large = serving(body("0123456789", "text/plain")).await;
    let output = fetch(&format!("{LOCAL}\nweb.max_bytes = 4"), &large.uri()).await;
    assert_eq!(success(output), "[only the first 4 bytes were read]\n0123");

    let slow = serving(body("late", "text/plain").set_delay(Duration::from_secs(600))).await;
    assert_fails(&fetch(&format!("{LOCAL}\nweb.timeout_s = 1"), &slow.uri()).await, "timed out");
}

#[tokio::test]
async fn nesting_is_limited() {
    for tag in ["<div>", "<span>", "<table><tr><td>", "<blockquote>"] {
        let nested = |depth| fetch_response(body(tag.repeat(depth) + "deep", "text/html"));
        assert!(success(nested(20).await).contains("deep"));
        assert_fails(&nested(600).await, "nested");
    }
}

#[tokio::test]
async fn a_charset_in_meta_counts_unless_the_header_has_one() {
    for meta in [
        "<meta charset=gbk>",
        "<!-- <meta charset=utf-8> --><META HTTP-EQUIV='Content-Type' CONTENT='text/html; charset=GB2312'>",
    ] {
        let page = [meta.as_bytes(), b"<p>\xb1\xa8\xbc\xdb"].concat();
        assert_eq!(success(fetch_response(body(page, "text/html")).await), "报价\n");
    }
    let converted = body("<meta charset=gbk><p>报价", "text/html; charset=utf-8");
    assert_eq!(success(fetch_response(converted).await), "报价\n");
}

#[tokio::test]
async fn a_gzipped_body_is_unpacked_within_the_limit() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all("word ".repeat(2_000).as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let gzipped =
        |bytes: &[u8]| body(bytes, "text/plain").insert_header("content-encoding", "gzip");
    let server = serving(gzipped(&packed)).await;
    assert_eq!(success(fetch(LOCAL, &server.uri()).await), "word ".repeat(2_000));
    let cut = success(fetch(&format!("{LOCAL}\nweb.max_bytes = 500"), &server.uri()).await);
    assert_eq!(cut, format!("[only the first 500 bytes were read]\n{}", "word ".repeat(100)));
    assert_fails(&fetch_response(gzipped(&packed[..30])).await, "damaged");
}

#[tokio::test]
async fn a_document_or_image_at_a_url_reads_as_its_file_does() {
    let lease = include_bytes!("../../../tools/tests/fixtures/lease.pdf");
    let server = serving(body(lease, "application/octet-stream")).await;
    let folder = Folder::new();
    folder.write("work/a.pdf", lease);
    let arguments = json!({"path": "a.pdf", "pages": "1-2"});
    let from_file = success(call(&folder.toolbox(""), "read", "read_file", arguments).await);
    let from_url = success(fetch_with(LOCAL, json!({"url": server.uri(), "pages": "1-2"})).await);
    assert!(from_url == from_file && from_url.contains("Berth rent"), "{from_url}");
    let cut = fetch(&format!("{LOCAL}\nweb.max_bytes = 500"), &server.uri()).await;
    assert_fails(&cut, "web.max_bytes");

    let fax = fetch_response(body(
        include_bytes!("../../../tools/tests/fixtures/fax.tiff"),
        "image/tiff",
    ))
    .await;
    assert_eq!(fax.images.len(), 3);
}

const TRUSTING: &str = concat!(
    "web.private_hosts = ['localhost', '127.0.0.1']\nweb.ca_file = '",
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/localhost.pem'"
);

/// Reads a request's head, and gives its lines.
async fn head(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> Vec<String> {
    let mut lines = BufReader::new(stream).lines();
    let mut head = Vec::new();
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        head.push(line);
    }
    head
}

/// Serves "secure" over TLS with the certificate for `localhost`, and gives the port.
async fn serving_https() -> u16 {
    let certificate = CertificateDer::from_pem_slice(include_bytes!("../fixtures/localhost.pem"));
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("../fixtures/localhost-key.pem"));
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.unwrap()], key.unwrap()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut stream) = acceptor.accept(stream).await else { continue };
            head(&mut stream).await;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nsecure").await.unwrap();
            _ = stream.shutdown().await;
        }
    });
    port
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_for_that_host() {
    let port = serving_https().await;
    let url = format!("https://localhost:{port}/");
    assert_eq!(success(fetch(TRUSTING, &url).await), "secure");
    assert_fails(&fetch("web.allow_private = true", &url).await, "web.ca_file");
    assert_fails(&fetch(TRUSTING, &format!("https://127.0.0.1:{port}/")).await, "not valid for");
}

/// A proxy that opens one tunnel, to `port`. Gives its own port and the request that it got.
async fn tunnelling_to(port: u16) -> (u16, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let request = tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        let request = head(&mut client).await;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        request
    });
    (own_port, request)
}

#[tokio::test]
async fn https_goes_through_a_configured_proxy_whose_password_is_not_stored() {
    let port = serving_https().await;
    let (proxy, request) = tunnelling_to(port).await;
    let config = format!("{TRUSTING}\nweb.proxy = 'http://ann:pw-41@127.0.0.1:{proxy}'");
    assert_eq!(success(fetch(&config, &format!("https://localhost:{port}/")).await), "secure");
    let request = request.await.unwrap();
    assert_eq!(request[0], format!("CONNECT localhost:{port} HTTP/1.1"));
    assert!(request.iter().any(|line| line.ends_with("Basic YW5uOnB3LTQx")), "{request:?}");

    let config = Folder::new().config(&config);
    let stored = config.without_secrets();
    assert!(!serde_json::to_string(&stored).unwrap().contains("pw-41"));
}

#[tokio::test]
async fn addresses_are_judged_before_they_go_to_a_proxy() {
    let target = serving(body("inside", "text/plain")).await;
    let proxy = serving(redirect(&by_name(&target))).await;
    let through = format!("web.proxy = '{}'", by_name(&proxy));
    for url in [target.uri(), by_name(&target)] {
        assert_fails(&fetch(&through, &url).await, "private or loopback");
    }
    assert_eq!(requests(&proxy).await, 0);

    let redirected = fetch(&format!("{through}\n{LOCAL}"), &target.uri()).await;
    assert_fails(&redirected, "localhost is a private");
    assert_eq!((requests(&proxy).await, requests(&target).await), (1, 0));
}
