//! The twins of workloads/spawns.c.

use std::future::Future;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;
use tokio::sync::{Notify, Semaphore};
use tokio::task::{yield_now, JoinSet};

#[allow(clippy::manual_async_fn)] // an async fn that spawns itself cannot be shown to be Send
fn sum_subtree(first: u64, leaves: u64) -> impl Future<Output = u64> + Send {
    async move {
        if leaves == 1 {
            return first;
        }
        assert_eq!(leaves % 10, 0, "the count is a power of ten");
        let leaves = leaves / 10;
        let tasks: [_; 10] =
            std::array::from_fn(|i| tokio::spawn(sum_subtree(first + i as u64 * leaves, leaves)));
        let mut sum = 0;
        for task in tasks {
            sum += task.await.expect("the task is joined");
        }
        sum
    }
}

pub async fn skynet(count: u64) -> u64 {
    assert_eq!(sum_subtree(0, count).await, count * (count - 1) / 2);
    count
}

pub async fn fan_out(count: u64) -> u64 {
    const FAN_OUT: u64 = 100;
    let mut done = 0;
    while done < count {
        let mut tasks = JoinSet::new();
        for number in 0..FAN_OUT {
            tasks.spawn(async move {
                yield_now().await;
                number
            });
        }
        let mut sum = 0;
        while let Some(number) = tasks.join_next().await {
            sum += number.expect("the task is joined");
        }
        assert_eq!(sum, FAN_OUT * (FAN_OUT - 1) / 2);
        done += FAN_OUT;
    }
    done
}

pub async fn limited_pool(count: u64) -> u64 {
    const PERMITS: u32 = 64;
    let permits = Arc::new(Semaphore::new(PERMITS as usize));
    for _ in 0..count {
        let permit = permits.clone().acquire_owned().await.expect("it is open");
        tokio::spawn(async move {
            yield_now().await;
            drop(permit);
        });
    }
    drop(permits.acquire_many(PERMITS).await.expect("it is open"));
    count
}

pub async fn spawn_from_thread(count: u64) -> u64 {
    static LEFT: AtomicU64 = AtomicU64::new(0);
    static ALL_RAN: Notify = Notify::const_new();
    LEFT.store(count, Ordering::SeqCst);
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::spawn(move || {
        for _ in 0..count {
            runtime.spawn(async {
                if LEFT.fetch_sub(1, Ordering::SeqCst) == 1 {
                    ALL_RAN.notify_one();
                }
            });
        }
    });
    ALL_RAN.notified().await;
    thread.join().expect("the thread ends");
    count - LEFT.load(Ordering::SeqCst)
}
