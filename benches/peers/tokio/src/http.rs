//! The twins of the servers in workloads/http.c.

use crate::balance::compute;
use crate::hello::{requests_in, RESPONSE};
use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    Hello,
    Heavy,
    Echo,
}

async fn serve(mut stream: TcpStream, service: Service) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = [0; 2048]; // a read that fills it costs another
    let mut matched = 0;
    loop {
        let size = stream.read(&mut buffer).await?;
        let bytes = &buffer[..size];
        if size == 0 {
            return Ok(());
        }
        if service == Service::Echo {
            stream.write_all(bytes).await?;
            continue;
        }
        if service == Service::Heavy && bytes.contains(&b'!') {
            std::hint::black_box(compute(size as u64));
        }
        for _ in 0..requests_in(bytes, &mut matched) {
            stream.write_all(RESPONSE).await?;
        }
    }
}

/// Prints its port, then serves until the process is killed.
pub async fn server(service: Service) -> u64 {
    let socket = TcpSocket::new_v4().expect("a socket is made");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("it binds");
    let listener = socket.listen(4096).expect("listening");
    let port = listener.local_addr().expect("the port is known").port();
    println!("{{\"port\": {port}}}");
    loop {
        let (stream, _) = listener.accept().await.expect("a client is accepted");
        tokio::spawn(serve(stream, service));
    }
}
