//! The servers of workloads/http.c on monoio, with a runtime and a listener for each worker.

#[path = "../../hello.rs"]
mod hello;

use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
use monoio::net::{ListenerOpts, TcpListener, TcpStream};
use monoio::{IoUringDriver, RuntimeBuilder};
use std::process::ExitCode;
use std::sync::mpsc::{channel, Sender};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

async fn serve(mut stream: TcpStream, echoes: bool) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = Vec::with_capacity(1024);
    let mut matched = 0;
    loop {
        let size;
        (size, buffer) = stream.read(buffer).await;
        if size? == 0 {
            return Ok(());
        }
        if echoes {
            let written;
            (written, buffer) = stream.write_all(buffer).await;
            written?;
        } else {
            for _ in 0..hello::requests_in(&buffer, &mut matched) {
                stream.write_all(hello::RESPONSE).await.0?;
            }
        }
    }
}

fn worker(port: u16, echoes: bool, listening: &Sender<u16>) {
    let builder = RuntimeBuilder::<IoUringDriver>::new().with_entries(4096);
    builder.build().expect("it starts").block_on(async {
        let options = ListenerOpts::new().reuse_port(true).backlog(4096);
        let listener =
            TcpListener::bind_with_config(("127.0.0.1", port), &options).expect("listening");
        let address = listener.local_addr().expect("the port is known");
        listening.send(address.port()).expect("main is waiting");
        loop {
            let (stream, _) = listener.accept().await.expect("a client is accepted");
            monoio::spawn(serve(stream, echoes));
        }
    });
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (echoes, workers) = match &args[..] {
        [name, workers, _] if name == "http-server" || name == "echo-server" => {
            (name == "echo-server", workers.parse().unwrap_or(0))
        }
        _ => (false, 0),
    };
    if workers == 0 {
        eprintln!("usage: bench-monoio http-server|echo-server WORKERS COUNT");
        return ExitCode::from(2);
    }
    let mut port = 0;
    for _ in 0..workers {
        let (listening, heard) = channel();
        std::thread::spawn(move || worker(port, echoes, &listening));
        port = heard.recv().expect("the worker listens");
    }
    println!("{{\"port\": {port}}}");
    loop {
        std::thread::park();
    }
}
