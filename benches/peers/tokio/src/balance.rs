//! The twins of workloads/balance.c.

use std::hint::black_box;
use tokio::sync::oneshot;

const TASKS: u64 = 64;
const BUSY: usize = 8;

pub const COMPUTE_STEPS: u32 = 50_000;

/// The twin of mix in hello.h.
pub fn mix(mut state: u64, steps: u32) -> u64 {
    for _ in 0..steps {
        let mixed = (state ^ (state >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = mixed.wrapping_add(1);
    }
    state
}

pub fn compute(state: u64) -> u64 {
    mix(state, COMPUTE_STEPS)
}

async fn compute_once() -> u64 {
    black_box(compute(black_box(0)));
    1
}

pub async fn compute_in_bursts(count: u64) -> u64 {
    let mut done = 0;
    while done < count {
        done += crate::sum_of_tasks(TASKS, |_| compute_once()).await;
    }
    done
}

pub async fn compute_beside_child(count: u64) -> u64 {
    let mut done = 0;
    while done < count {
        let child = tokio::spawn(compute_once());
        compute_once().await;
        done += child.await.expect("the task is joined");
    }
    done
}

pub async fn compute_on_one_worker(count: u64) -> u64 {
    let spawn_resident = |_| {
        let (started, thread) = oneshot::channel();
        let (go, slices) = oneshot::channel();
        let task = tokio::spawn(async move {
            let thread = std::thread::current().id();
            started.send(thread).expect("it is sent");
            let mut done = 0;
            for _ in 0..slices.await.unwrap_or(0) {
                tokio::task::yield_now().await;
                done += compute_once().await;
            }
            done
        });
        (thread, go, task)
    };
    let mut residents = Vec::new();
    for (thread, go, task) in (0..TASKS).map(spawn_resident).collect::<Vec<_>>() {
        residents.push((thread.await.expect("it starts"), go, task));
    }
    let threads = || residents.iter().map(|resident| resident.0);
    let crowded = threads()
        .find(|&one| threads().filter(|&other| other == one).count() >= BUSY)
        .expect("some worker has started enough tasks");
    residents.sort_by_key(|resident| resident.0 != crowded);
    let mut busy = Vec::new();
    for (index, (_, go, task)) in (0..).zip(residents.drain(..BUSY)) {
        go.send((count + index) / BUSY as u64).expect("it is sent");
        busy.push(task);
    }
    let mut done = 0;
    for task in busy {
        done += task.await.expect("the task is joined");
    }
    done
}
