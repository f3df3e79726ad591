//! Runs one workload on tokio. The command line and the output are those of workloads/main.c,
//! after the scheduler's name.

mod balance;
mod buffered;
mod channels;
mod control;
mod datagrams;
mod descriptors;
mod files;
#[path = "../../hello.rs"]
mod hello;
mod http;
mod paths;
mod process;
mod spawns;
mod streams;
mod tasks;
mod tls;
mod usage;
mod values;
mod waits;
mod wakes;

use std::future::Future;
use std::pin::Pin;
use std::process::ExitCode;
use tokio::runtime::Builder;

// edo allocates through mimalloc, so tokio gets it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints the result of `work`, which returns the number of operations that it saw done.
fn measure(work: impl FnOnce() -> u64) {
    usage::restart_clocks();
    let done = work();
    let (nanoseconds, cpu) = usage::stop_clocks();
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

type Body = Pin<Box<dyn Future<Output = u64> + Send>>;

/// The workloads beyond the scheduler's. Some have a size, as in "crc32c:4096".
fn feature(builder: &mut Builder, workload: &str, count: u64) -> Option<Body> {
    use streams::{bulk, pipe_link, proxy_link, round_trips, tcp_link, unix_link, CHUNK};
    let (name, given) = match workload.split_once(':') {
        Some((name, size)) => (name, Some(size.parse().ok().filter(|&size| size > 0)?)),
        None => (workload, None),
    };
    let size = |default: usize| given.unwrap_or(default);
    Some(match name {
        "fs-read" => Box::pin(paths::read_whole_files(count, size(4096))),
        "fs-write" => Box::pin(paths::write_whole_files(count, size(4096))),
        "fs-replace" => Box::pin(paths::replace_files(count, size(4096))),
        "fs-stat" => Box::pin(paths::stat_files(count)),
        "fs-create" => Box::pin(paths::create_files(count)),
        "fs-list" => Box::pin(paths::list_folders(count, size(10))),
        "log-file" => Box::pin(process::log_lines(count, false)),
        "log-pipe" => Box::pin(process::log_lines(count, true)),
        "resolve" => Box::pin(process::resolve_localhost(count)),
        "crc32c" => Box::pin(values::checksums(count, size(64))),
        "random-words" => Box::pin(values::random_words(count)),
        "random-bytes" => Box::pin(values::random_blocks(count, size(16))),
        "address" => Box::pin(values::parse_and_format(count)),
        "clock" => Box::pin(values::read_clock(count)),
        "mutex-alone" => Box::pin(waits::lock_alone(count)),
        "rwlock" => Box::pin(waits::share_rwlock(count)),
        "watch" => Box::pin(waits::watch_in_turn(count)),
        "select-channels" => Box::pin(waits::select_on_channels(count)),
        "blocking" => Box::pin(waits::run_blocking_jobs(count)),
        "barrier" => Box::pin(waits::meet_at_barrier(count)),
        "waitgroup" => Box::pin(waits::count_in_waitgroup(count)),
        "task-local" => Box::pin(values::read_task_local(count)),
        "once" => Box::pin(waits::call_once_again(count)),
        "once-first" => Box::pin(waits::call_once_each(count)),
        "block-in-place" => Box::pin(waits::block_in_turn(count, 0)),
        "block-asleep" => Box::pin(waits::block_in_turn(count, size(100))),
        "cond" => Box::pin(waits::signal_in_turn(count)),
        "batches" => Box::pin(channels::pass_batches(count)),
        "unbounded" => Box::pin(channels::fill_and_drain(count)),
        "fs-rename" => Box::pin(paths::rename_files(count)),
        "cached-write" => Box::pin(files::cached_writes(count)),
        "interval" => {
            builder.enable_time();
            Box::pin(waits::tick_in_crowd(count))
        }
        "abort" => {
            builder.enable_time();
            Box::pin(waits::abort_sleepers(count))
        }
        _ => {
            builder.enable_io();
            match name {
                "unix-ping" => Box::pin(round_trips(unix_link(), count, size(8), false)),
                "unix-bulk" => Box::pin(bulk(unix_link(), count, size(CHUNK))),
                "pipe-ping" => Box::pin(round_trips(pipe_link(), count, size(8), false)),
                "pipe-bulk" => Box::pin(bulk(pipe_link(), count, size(CHUNK))),
                "tcp-ping" => Box::pin(round_trips(tcp_link(), count, size(64), false)),
                "tcp-bulk" => Box::pin(bulk(tcp_link(), count, size(CHUNK))),
                "select-ping" => Box::pin(round_trips(tcp_link(), count, size(64), true)),
                "select-many" => Box::pin(streams::select_among_many(count)),
                "proxy-ping" => Box::pin(round_trips(proxy_link(), count, size(64), false)),
                "proxy-bulk" => Box::pin(bulk(proxy_link(), count, size(CHUNK))),
                "tls-ping" => Box::pin(round_trips(tls::tls_link(), count, size(64), false)),
                "tls-bulk" => Box::pin(bulk(tls::tls_link(), count, size(CHUNK))),
                "tls-handshake" => Box::pin(tls::handshakes(count)),
                "lines" => Box::pin(buffered::read_lines(count, size(32))),
                "frames" => Box::pin(buffered::read_frames(count, size(32))),
                "writer" => Box::pin(buffered::buffered_writes(count, size(32))),
                "udp-ping" => Box::pin(datagrams::round_trips(count, size(64))),
                "udp-burst" => Box::pin(datagrams::bursts(count, size(1200))),
                "udp-batch" => Box::pin(datagrams::batches(count, size(1200))),
                "unix-datagram" => Box::pin(datagrams::unix_round_trips(count)),
                "copy-bulk" => Box::pin(bulk(streams::copy_link(), count, size(CHUNK))),
                "send-file" => Box::pin(paths::send_files(count, size(1 << 20))),
                "pooled-ping" => Box::pin(streams::pooled_round_trips(count, size(64))),
                "writev" => Box::pin(streams::vectored_writes(count, size(4096))),
                "unix-connect" => Box::pin(descriptors::unix_connections(count)),
                "tcp-connect" => Box::pin(descriptors::tcp_connections(count)),
                "descriptor-ping" => Box::pin(descriptors::pass_descriptors(count)),
                "poller-ping" => Box::pin(descriptors::polled_round_trips(count)),
                "child" => Box::pin(process::spawn_children(count)),
                "signal" => Box::pin(process::catch_signals(count)),
                _ => return None,
            }
        }
    })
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
        "tokens" | "dormant" => run(builder, wakes::cancel_waiters(count)),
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
        _ => {
            let body = feature(builder, workload, count)?;
            run(builder, body)
        }
    }
    Some(())
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if dispatch(&args).is_none() {
        eprintln!("usage: bench-tokio current_thread|multi_thread WORKLOAD[:SIZE] WORKERS COUNT");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}
