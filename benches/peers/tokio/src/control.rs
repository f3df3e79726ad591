//! The twin of the heartbeat in workloads/control.c. tokio has no priorities.

use crate::balance::{mix, COMPUTE_STEPS};
use std::hint::black_box;
use std::sync::OnceLock;
use std::time::Duration;
use tokio::time::{sleep_until, Instant};

pub static P99: OnceLock<Duration> = OnceLock::new();

async fn keep_busy() {
    loop {
        tokio::task::yield_now().await;
        black_box(mix(black_box(0), COMPUTE_STEPS / 10));
    }
}

async fn beat(count: usize) -> u64 {
    let mut lateness = Vec::with_capacity(count);
    for _ in 0..count {
        let due = Instant::now() + Duration::from_millis(1);
        sleep_until(due).await;
        lateness.push(due.elapsed());
    }
    lateness.sort();
    P99.get_or_init(|| lateness[(count - 1) * 99 / 100]);
    lateness.len() as u64
}

pub async fn heartbeat(count: u64) -> u64 {
    for _ in 0..1000 {
        tokio::spawn(keep_busy());
    }
    let task = tokio::spawn(beat(count as usize));
    task.await.expect("the task is joined")
}
