//! The twins of workloads/wakes.c.

use crate::balance::compute;
use std::hint::black_box;
use std::sync::Arc;
use tokio::sync::{broadcast, Notify, Semaphore};
use tokio_util::sync::CancellationToken;

pub async fn notify_in_turn(count: u64, split: bool) -> u64 {
    let (there, back) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let start_returner = || {
        let (there, back) = (there.clone(), back.clone());
        tokio::spawn(async move {
            for _ in 0..count {
                there.notified().await;
                back.notify_one();
            }
        })
    };
    let returner = split.then(start_returner);
    (0..5).fold(0, |state, _| black_box(compute(black_box(state))));
    let returner = returner.unwrap_or_else(start_returner);
    let server = tokio::spawn(async move {
        for _ in 0..count {
            there.notify_one();
            back.notified().await;
        }
    });
    server.await.expect("the task is joined");
    returner.await.expect("the task is joined");
    count
}

pub async fn cancel_waiters(count: u64) -> u64 {
    const CHILDREN: usize = 100;
    let mut tasks = Vec::with_capacity(CHILDREN);
    let mut done = 0;
    while done < count {
        let parent = CancellationToken::new();
        tasks.extend((0..CHILDREN).map(|_| tokio::spawn(parent.child_token().cancelled_owned())));
        tokio::task::yield_now().await;
        parent.cancel();
        for task in tasks.drain(..) {
            task.await.expect("the task is joined");
            done += 1;
        }
    }
    done
}

pub async fn cancel_alone(count: u64) -> u64 {
    let parent = CancellationToken::new();
    for _ in 0..count {
        let child = parent.child_token();
        child.cancel();
        child.cancelled().await;
    }
    count
}

pub async fn broadcast_to_all(count: u64) -> u64 {
    const SUBSCRIBERS: u32 = 64;
    const BACKLOG: u64 = 16;
    let sender = broadcast::Sender::new(BACKLOG as usize);
    let caught_up = Arc::new(Semaphore::new(0));
    for _ in 0..SUBSCRIBERS {
        let (mut subscriber, caught_up) = (sender.subscribe(), caught_up.clone());
        tokio::spawn(async move {
            let mut expected = 0;
            while let Ok(number) = subscriber.recv().await {
                assert_eq!(number, expected);
                expected += 1;
                if expected % BACKLOG == 0 {
                    caught_up.add_permits(1);
                }
            }
        });
    }
    let mut sent = 0;
    while sent * u64::from(SUBSCRIBERS) < count {
        for _ in 0..BACKLOG {
            assert_eq!(sender.send(sent).ok(), Some(SUBSCRIBERS as usize));
            sent += 1;
        }
        let permits = caught_up.acquire_many(SUBSCRIBERS).await;
        permits.expect("all catch up").forget();
    }
    sent * u64::from(SUBSCRIBERS)
}
