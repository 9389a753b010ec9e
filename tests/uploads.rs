//! Clients that send too much at once, or stop halfway.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use ridgeline_proto::v1::{File, SearchRequest};

use crate::fixtures::prints::{plain, rolled};
use crate::fixtures::program::{Run, wait_for};
use crate::fixtures::server::Server;

fn connect(server: &Server, listener: &str, greeting: &str) -> TcpStream {
    let address = server.ready[listener].as_str().unwrap().trim_start_matches("http://");
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket.write_all(greeting.as_bytes()).unwrap();
    socket
}

/// Announces a search's file and sends none of it. `None` if the server refuses it.
fn begin_upload(server: &Server, mebibytes: usize) -> Option<TcpStream> {
    let head = format!(
        "POST /v1/search HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        server.token,
        mebibytes << 20
    );
    let (socket, mut status) = (connect(server, "console", &head), String::new());
    BufReader::new(&socket).read_line(&mut status).unwrap();
    assert!(status.contains(" 100 ") || status.contains(" 429 "), "{status}");
    status.contains(" 100 ").then_some(socket)
}

#[tokio::test]
async fn large_uploads_are_refused_past_a_limit_and_stalled_ones_are_ended() {
    let server = Server::serve(&[]);
    server.command(&["enroll"]).arg(rolled(0)).exits(0);
    let mut stalled = vec![
        connect(&server, "server", ""),
        connect(&server, "server", "PRI * HTTP/2.0"),
        connect(&server, "console", ""),
        connect(&server, "console", "GET /v1/status HTTP/1.1\r\nHost: local"),
    ];
    for mebibytes in [256, 32, 5] {
        stalled.extend(std::iter::from_fn(|| begin_upload(&server, mebibytes)));
    }

    let large = vec![0; 6 << 20];
    let refusal = server.post("/v1/search", "image/png", &large);
    assert!(refusal.error(429).contains("uploads") && refusal.headers.contains("retry-after: 1"));
    let file = Some(File { content: large.into(), ..File::default() });
    let request = SearchRequest { file, ..SearchRequest::default() };
    let refusal = server.client().search(request).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::ResourceExhausted, "{refusal}");
    server.post("/v1/search", "image/png", &std::fs::read(plain(0)).unwrap()).ok();

    let mut last_answer = Vec::new();
    for mut socket in stalled {
        last_answer.clear();
        socket
            .read_to_end(&mut last_answer)
            .expect("the server ends a connection that has stalled");
    }
    assert!(String::from_utf8_lossy(&last_answer).contains("the upload stalled"));
    wait_for("room", || begin_upload(&server, 256));

    let values = format!("{{\"options\": {{\"fingers\": [{}1]}}}}", "1,".repeat(100_000));
    assert!(
        server
            .post("/v1/search", "application/json", values.as_bytes())
            .error(400)
            .contains("values")
    );
}
