//! What the simulators share: the twin of the round trip in workloads/cluster.c, and a main.

use std::process::ExitCode;
use std::time::Instant;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub async fn echo(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
    let mut message = [0; 8];
    while stream.read_exact(&mut message).await.is_ok() {
        stream.write_all(&message).await?;
        stream.flush().await?;
    }
    Ok(())
}

pub async fn ask(mut stream: impl AsyncRead + AsyncWrite + Unpin, count: u64) {
    for number in 0..count {
        stream.write_u64_le(number).await.expect("it is sent");
        stream.flush().await.expect("it is sent");
        assert_eq!(stream.read_u64_le().await.expect("it comes back"), number);
    }
}

/// `simulate` makes so many round trips, or panics.
pub fn main(simulate: fn(u64)) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let count = match &args[..] {
        [workload, _workers, count] if workload == "sim-tcp" => count.parse().ok(),
        _ => None,
    };
    let Some(count) = count else {
        eprintln!("expected the arguments: sim-tcp WORKERS COUNT");
        return ExitCode::from(2);
    };
    let start = Instant::now();
    simulate(count);
    let nanoseconds = start.elapsed().as_nanos();
    println!("{{\"done\": {count}, \"nanoseconds\": {nanoseconds}}}");
    ExitCode::SUCCESS
}
