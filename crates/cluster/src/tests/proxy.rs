use std::sync::Arc;

use basalt_api::Kind;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::{Access, Destination, Rate};

/// Reads a request's head, answers, and returns its first line.
async fn serve(connection: &mut BufReader<TcpStream>, answer: &str) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(connection.read_line(&mut head).await.unwrap(), 0, "the request was cut short");
    }
    connection.write_all(answer.as_bytes()).await.unwrap();
    head.lines().next().unwrap().to_owned()
}

#[tokio::test]
async fn a_kubeconfigs_proxy_carries_the_requests() {
    let (server, proxy) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (server_address, proxy_address) = (server.local_addr().unwrap(), proxy.local_addr().unwrap());
    let cluster = json!({"server": format!("http://{server_address}"), "proxy-url": format!("http://{proxy_address}")});
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": cluster}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let destination = Destination { kubeconfig: Some(file.path()), context: Some("a"), master: None };
    let api = Access::to(destination).await.unwrap().connect(Rate::UNLIMITED, Arc::new(())).unwrap();

    let tunnel = async {
        let mut connection = tokio::select! {
            accepted = proxy.accept() => BufReader::new(accepted.unwrap().0),
            _ = server.accept() => panic!("the proxy was bypassed"),
        };
        assert_eq!(
            serve(&mut connection, "HTTP/1.1 200 OK\r\n\r\n").await,
            format!("CONNECT {server_address} HTTP/1.1")
        );
        let list = json!({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "n"}}]}).to_string();
        serve(&mut connection, &format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{list}", list.len())).await
    };
    let nodes = [Kind::Node.into()];
    let (request, events) = tokio::join!(tunnel, crate::list(&api, &nodes));
    assert!(request.starts_with("GET /api/v1/nodes"), "{request}");
    assert_eq!(events.unwrap().len(), 1);
}
