//! The twins of workloads/waits.c.

use crate::sum_of_tasks;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, watch, Barrier, Mutex, Notify, OnceCell, RwLock};
use tokio::task::{block_in_place, spawn_blocking, yield_now};
use tokio::time::{interval, sleep};
use tokio_util::task::TaskTracker;

pub async fn lock_alone(count: u64) -> u64 {
    let mutex = Mutex::new(0);
    for _ in 0..count {
        *mutex.lock().await += 1;
    }
    mutex.into_inner()
}

async fn read_and_write(lock: Arc<RwLock<u64>>, index: u64, count: u64) -> u64 {
    for done in 0..count {
        if (done + index) & 7 == 0 {
            let mut writes = lock.write().await;
            *writes += 1;
            yield_now().await;
            *writes += 1;
        } else {
            let writes = lock.read().await;
            assert_eq!(*writes & 1, 0);
            yield_now().await;
        }
    }
    count
}

pub async fn share_rwlock(count: u64) -> u64 {
    const LOCKERS: u64 = 64;
    let lock = Arc::new(RwLock::new(0));
    sum_of_tasks(LOCKERS, move |i| {
        read_and_write(lock.clone(), i, (count + i) / LOCKERS)
    })
    .await
}

pub async fn watch_in_turn(count: u64) -> u64 {
    let ((there, mut theirs), (back, mut ours)) = (watch::channel(0), watch::channel(0));
    let partner = tokio::spawn(async move {
        while theirs.changed().await.is_ok() {
            let value = *theirs.borrow_and_update();
            back.send_replace(value);
        }
    });
    for number in 0..count {
        there.send_replace(number);
        ours.changed().await.expect("it comes back");
        assert_eq!(*ours.borrow_and_update(), number);
    }
    drop(there);
    partner.await.expect("the task is joined");
    count
}

pub async fn select_on_channels(count: u64) -> u64 {
    let [mut first, mut second] = [0, 1].map(|i| {
        let (sender, receiver) = mpsc::channel(64);
        tokio::spawn(async move {
            for number in 0..(count + i) / 2 {
                sender.send(number).await.expect("it is sent");
            }
        });
        receiver
    });
    let mut next = [0, 0];
    for _ in 0..count {
        let (ready, item) = tokio::select! {
            Some(item) = first.recv() => (0, item),
            Some(item) = second.recv() => (1, item),
        };
        assert_eq!(item, next[ready]);
        next[ready] += 1;
    }
    next[0] + next[1]
}

pub async fn tick_in_crowd(count: u64) -> u64 {
    const TICKERS: u64 = 1000;
    sum_of_tasks(TICKERS, |i| async move {
        let (mut ticks, share) = (interval(Duration::from_millis(1)), (count + i) / TICKERS);
        for _ in 0..share {
            ticks.tick().await;
        }
        share
    })
    .await
}

pub async fn abort_sleepers(count: u64) -> u64 {
    const ABORTED: usize = 100;
    let mut tasks = Vec::with_capacity(ABORTED);
    let mut done = 0;
    while done < count {
        tasks.extend((0..ABORTED).map(|_| tokio::spawn(sleep(Duration::from_secs(3600)))));
        yield_now().await;
        tasks.iter().for_each(|task| task.abort());
        for task in tasks.drain(..) {
            assert!(task.await.is_err_and(|error| error.is_cancelled()));
            done += 1;
        }
    }
    done
}

pub async fn run_blocking_jobs(count: u64) -> u64 {
    let mut done = 0;
    for _ in 0..count {
        done += spawn_blocking(|| 1).await.expect("the job ends");
    }
    done
}

pub async fn meet_at_barrier(count: u64) -> u64 {
    const TASKS: u64 = 64;
    let barrier = Arc::new(Barrier::new(TASKS as usize));
    sum_of_tasks(TASKS, move |_| {
        let barrier = barrier.clone();
        async move {
            let mut done = 0;
            for _ in 0..count / TASKS {
                done += u64::from(barrier.wait().await.is_leader()) * TASKS;
            }
            done
        }
    })
    .await
}

pub async fn count_in_waitgroup(count: u64) -> u64 {
    let tracker = TaskTracker::new();
    tracker.close();
    for _ in 0..count {
        drop(tracker.token());
        tracker.wait().await;
    }
    count
}

pub async fn call_once_again(count: u64) -> u64 {
    let (once, mut done) = (OnceCell::new(), 0);
    for _ in 0..count {
        done += once.get_or_init(|| async { 1 }).await;
    }
    done
}

/// On the heap and counted, as one that tasks share must be.
pub async fn call_once_each(count: u64) -> u64 {
    let mut done = 0;
    for _ in 0..count {
        let once = Arc::new(OnceCell::new());
        done += once.get_or_init(|| async { 1 }).await;
    }
    done
}

/// A task that has lost its worker gets one again only when it awaits. Until then block_in_place is
/// a plain call, so without the yield only the first few calls would hand anything over.
pub async fn block_in_turn(count: u64, microseconds: usize) -> u64 {
    let nap = Duration::from_micros(microseconds as u64);
    let mut done = 0;
    for _ in 0..count {
        done += block_in_place(|| {
            if !nap.is_zero() {
                std::thread::sleep(nap);
            }
            1
        });
        yield_now().await;
    }
    done
}

/// tokio has no condition variable, and a Notify does its work.
pub async fn signal_in_turn(count: u64) -> u64 {
    let shared = Arc::new((Mutex::new(0), Notify::new()));
    sum_of_tasks(2, move |index| {
        let shared = shared.clone();
        async move {
            let ((mutex, changed), share) = (&*shared, (count + index) / 2);
            for _ in 0..share {
                let mut taken = mutex.lock().await;
                while *taken & 1 == index {
                    let signal = changed.notified();
                    drop(taken);
                    signal.await;
                    taken = mutex.lock().await;
                }
                *taken += 1;
                drop(taken);
                changed.notify_waiters();
            }
            share
        }
    })
    .await
}
