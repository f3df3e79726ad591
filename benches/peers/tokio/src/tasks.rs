//! The twins of workloads/tasks.c.

use std::sync::atomic::{AtomicUsize, Ordering};

const BATCH: u64 = 1000;

pub async fn spawn_and_join(count: u64) -> u64 {
    let mut tasks = Vec::with_capacity(BATCH as usize);
    let mut done = 0;
    while done < count {
        let batch = BATCH.min(count - done);
        tasks.extend((0..batch).map(|number| tokio::spawn(async move { number })));
        for (number, task) in (0..).zip(tasks.drain(..)) {
            assert_eq!(task.await.expect("the task is joined"), number);
            done += 1;
        }
    }
    done
}

/// Returns the yields made, and after how many of them the other task had run.
async fn yielder(id: usize, count: u64, one_worker: bool) -> (u64, u64) {
    // Relaxed: used only when both tasks are on one thread.
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let (mut done, mut handovers) = (0, 0);
    while done < count {
        tokio::task::yield_now().await;
        done += 1;
        if one_worker && LAST.load(Ordering::Relaxed) != id {
            LAST.store(id, Ordering::Relaxed);
            handovers += 1;
        }
    }
    (done, handovers)
}

pub async fn yield_in_pair(count: u64, workers: usize) -> u64 {
    let first = tokio::spawn(yielder(1, count / 2, workers == 1));
    let second = tokio::spawn(yielder(2, count - count / 2, workers == 1));
    let first = first.await.expect("the task is joined");
    let second = second.await.expect("the task is joined");
    assert!(
        workers > 1 || first.1 + second.1 >= count / 4,
        "the tasks take turns"
    );
    first.0 + second.0
}

macro_rules! link {
    ($name:ident, $next:path) => {
        async fn $name() {
            $next().await;
        }
    };
}
link!(one_deep, tokio::task::yield_now);
link!(two_deep, one_deep);
link!(three_deep, two_deep);
link!(other_one_deep, tokio::task::yield_now);
link!(other_two_deep, other_one_deep);
link!(other_three_deep, other_two_deep);

pub async fn yield_in_crowd(count: u64, mixed: bool) -> u64 {
    let yield_share = move |index: u64| async move {
        let share = (count + index) / BATCH;
        for _ in 0..share {
            match if mixed { index % 7 } else { 0 } {
                0 => tokio::task::yield_now().await,
                1 => one_deep().await,
                2 => other_three_deep().await,
                3 => two_deep().await,
                4 => other_one_deep().await,
                5 => three_deep().await,
                _ => other_two_deep().await,
            }
        }
        share
    };
    crate::sum_of_tasks(BATCH, yield_share).await
}
