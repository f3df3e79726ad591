//! The twins of workloads/channels.c.

use std::time::Duration;
use tokio::sync::mpsc::{channel, unbounded_channel, Receiver};
use tokio::sync::oneshot;

const SENDERS: u64 = 4;

async fn receive<const TIMED: bool>(receiver: &mut Receiver<u64>) -> Option<u64> {
    if TIMED {
        let limited = tokio::time::timeout(Duration::from_secs(10), receiver.recv());
        limited.await.expect("it comes in time")
    } else {
        receiver.recv().await
    }
}

pub async fn ping<const TIMED: bool>(count: u64) -> u64 {
    let (ask, mut questions) = channel(1);
    let (answer, mut answers) = channel(1);
    tokio::spawn(async move {
        while let Some(number) = receive::<TIMED>(&mut questions).await {
            answer.send(number).await.expect("it is sent");
        }
    });
    for number in 0..count {
        ask.send(number).await.expect("it is sent");
        assert_eq!(receive::<TIMED>(&mut answers).await, Some(number));
    }
    count
}

pub async fn fan_in(count: u64) -> u64 {
    let (sender, mut receiver) = channel(1024);
    for first in 0..SENDERS {
        let sender = sender.clone();
        tokio::spawn(async move {
            for number in (first..count).step_by(SENDERS as usize) {
                sender.send(number).await.expect("it is sent");
            }
        });
    }
    drop(sender);
    let (mut done, mut sum) = (0, 0);
    while let Some(number) = receiver.recv().await {
        done += 1;
        sum += number;
    }
    assert_eq!(sum, count * (count - 1) / 2);
    done
}

pub async fn contend(count: u64) -> u64 {
    const TASKS: u64 = 64;
    let total = std::sync::Arc::new(tokio::sync::Mutex::new(0));
    let take_turns = |index: u64| {
        let total = total.clone();
        async move {
            for _ in 0..(count + index) / TASKS {
                let mut guard = total.lock().await;
                let before = *guard;
                tokio::task::yield_now().await;
                *guard = before + 1;
            }
            0
        }
    };
    crate::sum_of_tasks(TASKS, take_turns).await;
    let done = *total.lock().await;
    done
}

pub async fn actor(count: u64) -> u64 {
    const CLIENTS: u64 = 64;
    let (mailbox, mut requests) = channel::<(u64, oneshot::Sender<u64>)>(CLIENTS as usize);
    tokio::spawn(async move {
        while let Some((number, reply)) = requests.recv().await {
            reply.send(number + 1).expect("the reply is sent");
        }
    });
    let ask_actor = |index: u64| {
        let mailbox = mailbox.clone();
        async move {
            let share = (count + index) / CLIENTS;
            for number in 0..share {
                let (reply, answer) = oneshot::channel();
                mailbox.send((number, reply)).await.expect("it is sent");
                assert_eq!(answer.await, Ok(number + 1));
            }
            share
        }
    };
    crate::sum_of_tasks(CLIENTS, ask_actor).await
}

pub async fn pipeline(count: u64) -> u64 {
    const STAGES: u64 = 8;
    let (first, mut last) = channel(16);
    tokio::spawn(async move {
        for number in 0..count {
            first.send(number).await.expect("it is sent");
        }
    });
    for _ in 0..STAGES {
        let (output, next) = channel(16);
        let mut input = std::mem::replace(&mut last, next);
        tokio::spawn(async move {
            while let Some(number) = input.recv().await {
                output.send(number + 1).await.expect("it is sent");
            }
        });
    }
    let mut done = 0;
    while let Some(number) = last.recv().await {
        assert_eq!(number, done + STAGES);
        done += 1;
    }
    done
}

pub async fn pass_batches(count: u64) -> u64 {
    const BATCH: usize = 64;
    let (sender, mut receiver) = channel(1024);
    tokio::spawn(async move {
        for first in (0..count).step_by(BATCH) {
            let permits = sender.reserve_many(BATCH.min((count - first) as usize));
            for (permit, number) in permits.await.expect("there is room").zip(first..) {
                permit.send(number);
            }
        }
    });
    let (mut done, mut numbers) = (0, Vec::with_capacity(BATCH));
    while let got @ 1.. = receiver.recv_many(&mut numbers, BATCH).await {
        assert_eq!(numbers[0], done);
        done += got as u64;
        numbers.clear();
    }
    done
}

pub async fn fill_and_drain(count: u64) -> u64 {
    const BACKLOG: u64 = 1000;
    let (sender, mut receiver) = unbounded_channel();
    let mut done = 0;
    while done < count {
        for number in done..done + BACKLOG {
            sender.send(number).expect("it is sent");
        }
        for number in done..done + BACKLOG {
            assert_eq!(receiver.recv().await, Some(number));
        }
        done += BACKLOG;
    }
    done
}
