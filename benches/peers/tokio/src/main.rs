//! Runs one workload on tokio. The command line and the output are those of workloads/main.c,
//! after the scheduler's name.

mod balance;
mod channels;
mod control;
mod files;
#[path = "../../hello.rs"]
mod hello;
mod http;
mod spawns;
mod tasks;
mod usage;
mod wakes;

use std::future::Future;
use std::process::ExitCode;
use std::time::Instant;
use tokio::runtime::Builder;

// edo allocates through mimalloc, so tokio gets it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints the result of `work`, which returns the number of operations that it saw done.
fn measure(work: impl FnOnce() -> u64) {
    let (start, cpu_before) = (Instant::now(), usage::cpu_nanoseconds());
    let done = work();
    let nanoseconds = start.elapsed().as_nanos();
    let cpu = usage::cpu_nanoseconds() - cpu_before;
    let peak = usage::peak_bytes();
    let p99 = control::P99.get().map_or(0, |p99| p99.as_nanos());
    println!(
        r#"{{"done": {done}, "nanoseconds": {nanoseconds}, "cpu": {cpu}, "peak": {peak}, "p99": {p99}}}"#
    );
}

fn run(builder: &mut Builder, body: impl Future<Output = u64> + Send + 'static) {
    measure(|| {
        let runtime = builder.build().expect("the runtime starts");
        // The future given to block_on is not on a worker, so its spawns would take the slow path.
        runtime.block_on(runtime.spawn(body)).expect("body ends")
    });
}

/// With all drivers, since a run of edo has them.
fn run_empty(builder: &mut Builder, count: u64) {
    let builder = builder.enable_all();
    let one_run = |_| builder.build().expect("it starts").block_on(async { 1 });
    measure(|| (0..count).map(one_run).sum());
}

/// The twin of share_out in workloads/main.c.
async fn sum_of_tasks<F>(count: u64, task: impl Fn(u64) -> F) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(|i| tokio::spawn(task(i))).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await.expect("the task is joined");
    }
    sum
}

fn run_groups<F>(builder: &mut Builder, groups: u64, count: u64, body: fn(u64) -> F)
where
    F: Future<Output = u64> + Send + 'static,
{
    run(builder, sum_of_tasks(groups, move |_| body(count / groups)));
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
    let groups = if workload.ends_with("-groups") { 64 } else { 1 };
    match workload.trim_end_matches("-groups") {
        "ping" => run_groups(builder, groups, count, channels::ping::<false>),
        "timed-ping" => run_groups(builder.enable_time(), groups, count, channels::ping::<true>),
        "fan-in" => run_groups(builder, groups, count, channels::fan_in),
        "mutex" => run_groups(builder, groups, count, channels::contend),
        "yield-many" => run(builder, tasks::yield_in_crowd(count, false)),
        "yield-mixed" => run(builder, tasks::yield_in_crowd(count, true)),
        "cached-read" => run(builder, files::cached_reads(count)),
        "append" => run(builder, files::appends(count)),
        "spawn" => run(builder, tasks::spawn_and_join(count)),
        "yield" => run(builder, tasks::yield_in_pair(count, workers)),
        "actor" => run(builder, channels::actor(count)),
        "pipeline" => run(builder, channels::pipeline(count)),
        "skynet" => run(builder, spawns::skynet(count)),
        "fan-out" => run(builder, spawns::fan_out(count)),
        "pool" => run(builder, spawns::limited_pool(count)),
        "thread-spawn" => run(builder, spawns::spawn_from_thread(count)),
        "run" => run_empty(builder, count),
        "notify" => run(builder, wakes::notify_in_turn(count, false)),
        "notify-split" => run(builder, wakes::notify_in_turn(count, true)),
        "unix-ping" => run(builder.enable_io(), wakes::unix_ping(count)),
        "tokens" => run(builder, wakes::cancel_waiters(count)),
        "tokens-alone" => run(builder, wakes::cancel_alone(count)),
        "broadcast" => run(builder, wakes::broadcast_to_all(count)),
        "burst" => run(builder, balance::compute_in_bursts(count)),
        "beside" => run(builder, balance::compute_beside_child(count)),
        "skewed" => run(builder, balance::compute_on_one_worker(count)),
        "heartbeat" => run(builder.enable_time(), control::heartbeat(count)),
        "http-server" | "idling-server" => {
            run(builder.enable_io(), http::server(http::Service::Hello))
        }
        "heavy-server" => run(builder.enable_io(), http::server(http::Service::Heavy)),
        "echo-server" => run(builder.enable_io(), http::server(http::Service::Echo)),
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
