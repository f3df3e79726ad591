//! A simulated TCP round trip on madsim.

#[path = "../../round_trip.rs"]
mod round_trip;

use madsim::net::{TcpListener, TcpStream};
use madsim::runtime::Runtime;
use std::time::Duration;

fn simulate(count: u64) {
    let runtime = Runtime::new();
    let server = runtime.create_node().ip([10, 0, 0, 1].into()).build();
    let client = runtime.create_node().ip([10, 0, 0, 2].into()).build();
    server.spawn(async {
        let listener = TcpListener::bind("10.0.0.1:1").await?;
        round_trip::echo(listener.accept().await?.0).await
    });
    let asking = client.spawn(async move {
        madsim::time::sleep(Duration::from_secs(1)).await; // until the server listens
        let stream = TcpStream::connect("10.0.0.1:1").await.expect("it connects");
        round_trip::ask(stream, count).await;
    });
    runtime.block_on(asking).expect("the simulation passes");
}

fn main() -> std::process::ExitCode {
    round_trip::main(simulate)
}
