//! The twin of the sleeps in workloads/tasks.c, on tokio with its clock paused.

use std::process::ExitCode;
use std::time::Duration;
use tokio::time::{sleep, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let count: Option<u64> = match &args[..] {
        [workload, _workers, count] if workload == "sim-sleep" => count.parse().ok(),
        _ => None,
    };
    let Some(count) = count else {
        eprintln!("usage: bench-paused sim-sleep WORKERS COUNT");
        return ExitCode::from(2);
    };
    let start = std::time::Instant::now();
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build();
    runtime.expect("the runtime starts").block_on(async {
        let before = Instant::now();
        for _ in 0..count {
            sleep(Duration::from_millis(1)).await;
        }
        assert!(before.elapsed() >= Duration::from_millis(count));
    });
    let nanoseconds = start.elapsed().as_nanos();
    println!("{{\"done\": {count}, \"nanoseconds\": {nanoseconds}}}");
    ExitCode::SUCCESS
}
