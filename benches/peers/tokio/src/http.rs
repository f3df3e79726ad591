//! The twin of the server in workloads/http.c.

use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const END_OF_HEAD: &[u8] = b"\r\n\r\n";
const RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!";

async fn serve(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 1024];
    let mut matched = 0;
    loop {
        let size = stream.read(&mut buffer).await?;
        if size == 0 {
            return Ok(());
        }
        for &byte in &buffer[..size] {
            matched = if byte == END_OF_HEAD[matched] {
                matched + 1
            } else {
                usize::from(byte == b'\r')
            };
            if matched == END_OF_HEAD.len() {
                matched = 0;
                stream.write_all(RESPONSE).await?;
            }
        }
    }
}

/// Prints its port, then serves until the process is killed.
pub async fn server() -> u64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("listening");
    let port = listener.local_addr().expect("the port is known").port();
    println!("{{\"port\": {port}}}");
    loop {
        let (stream, _) = listener.accept().await.expect("a client is accepted");
        tokio::spawn(serve(stream));
    }
}
