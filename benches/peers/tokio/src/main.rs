//! Runs one workload on tokio. The command line and the output are those of workloads/main.c,
//! after the scheduler's name.

mod channels;
mod http;
mod tasks;

use std::future::Future;
use std::process::ExitCode;
use std::time::Instant;
use tokio::runtime::Builder;

// edo allocates through mimalloc, so tokio gets it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs `body`, which returns the number of operations that it saw done, and prints the result.
fn run(builder: &mut Builder, body: impl Future<Output = u64> + Send + 'static) {
    let start = Instant::now();
    let runtime = builder.build().expect("the runtime starts");
    // The future given to block_on is not on a worker, so its spawns would take the slow path.
    let done = runtime.block_on(runtime.spawn(body)).expect("body ends");
    drop(runtime);
    let nanoseconds = start.elapsed().as_nanos();
    println!("{{\"done\": {done}, \"nanoseconds\": {nanoseconds}}}");
}

fn dispatch(args: &[String]) -> Option<()> {
    let [scheduler, workload, workers, count] = args else {
        return None;
    };
    let workers: usize = workers.parse().ok().filter(|&workers| workers > 0)?;
    let count: u64 = count.parse().ok().filter(|&count| count > 0)?;
    let mut builder = match scheduler.as_str() {
        "current_thread" if workers == 1 => Builder::new_current_thread(),
        "multi_thread" => Builder::new_multi_thread(),
        _ => return None,
    };
    let builder = builder.worker_threads(workers);
    // A workload enables only the drivers that it needs: with I/O on, a yield costs an epoll_wait.
    // tokio moves tasks as it likes, so it cannot be made to keep them apart.
    match workload.trim_end_matches("-apart") {
        "ping" => run(builder, channels::ping::<false>(count)),
        "timed-ping" => run(builder.enable_time(), channels::ping::<true>(count)),
        "fan-in" => run(builder, channels::fan_in(count)),
        "spawn" => run(builder, tasks::spawn_and_join(count)),
        "yield" => run(builder, tasks::yield_in_pair(count, workers)),
        "http-server" => run(builder.enable_io(), http::server()),
        _ => return None,
    }
    Some(())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if dispatch(&args).is_none() {
        eprintln!("usage: bench-tokio current_thread|multi_thread WORKLOAD WORKERS COUNT");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}
