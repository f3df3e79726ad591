//! A simulated TCP round trip on turmoil.

#[path = "../../round_trip.rs"]
mod round_trip;

use std::time::Duration;
use turmoil::net::{TcpListener, TcpStream};

fn simulate(count: u64) {
    // Time moves in ticks that each cost real time, so no latency is its fastest setting.
    let mut sim = turmoil::Builder::new()
        .max_message_latency(Duration::ZERO)
        .simulation_duration(Duration::from_secs(1 << 30))
        .build();
    sim.host("server", || async {
        let listener = TcpListener::bind("0.0.0.0:1").await?;
        Ok(round_trip::echo(listener.accept().await?.0).await?)
    });
    sim.client("client", async move {
        round_trip::ask(TcpStream::connect("server:1").await?, count).await;
        Ok(())
    });
    sim.run().expect("the simulation passes");
}

fn main() -> std::process::ExitCode {
    round_trip::main(simulate)
}
