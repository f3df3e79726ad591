//! The twins of workloads/values.c.

use crate::streams::pattern;
use crate::usage::restart_clocks;
use std::fmt::Write;
use std::hint::black_box;
use std::net::SocketAddr;
use tokio::time::Instant;

tokio::task_local! {
    static KEY: u64;
}

fn crc_by_bits(data: &[u8]) -> u32 {
    let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    !data
        .iter()
        .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))
}

pub async fn checksums(count: u64, size: usize) -> u64 {
    let block = pattern(size);
    let expected = crc_by_bits(&block);
    restart_clocks();
    (0..count)
        .map(|_| u64::from(crc32c::crc32c(black_box(&block)) == expected))
        .sum()
}

fn count_if_fair(count: u64, mut toss: impl FnMut() -> u64) -> u64 {
    let heads: u64 = (0..count).map(|_| toss()).sum();
    assert!(count < 1000 || (heads > count / 3 && heads < count * 2 / 3));
    count
}

pub async fn random_words(count: u64) -> u64 {
    count_if_fair(count, || rand::random::<u64>() >> 63)
}

pub async fn random_blocks(count: u64, size: usize) -> u64 {
    let mut block = pattern(size);
    count_if_fair(count, || {
        rand::fill(&mut block[..]);
        u64::from(block[size - 1] & 1)
    })
}

pub async fn parse_and_format(count: u64) -> u64 {
    let mut again = String::new();
    for done in 0..count {
        let text = black_box(["192.0.2.1:8080", "[2001:db8::1]:443"][done as usize % 2]);
        let address: SocketAddr = text.parse().expect("it is an address");
        again.clear();
        write!(again, "{address}").expect("it fits");
        assert_eq!(again, text);
    }
    count
}

pub async fn read_clock(count: u64) -> u64 {
    let (mut before, mut done) = (Instant::now(), 0);
    for _ in 0..count {
        let now = Instant::now();
        done += u64::from(now >= before);
        before = now;
    }
    done
}

/// Out of line, as in the code that would need it. Otherwise the loop would read it only once.
#[inline(never)]
fn task_local() -> u64 {
    black_box(());
    KEY.get()
}

pub async fn read_task_local(count: u64) -> u64 {
    KEY.scope(1, async { (0..count).map(|_| task_local()).sum() })
        .await
}
