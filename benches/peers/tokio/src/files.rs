//! The twins of workloads/files.c. One blocking job for each operation is less than tokio::fs
//! takes, which would copy the bytes and make a job of a seek and of a sync.

use std::fs::File;
use std::os::unix::fs::FileExt;
use tokio::task::spawn_blocking;

const BLOCK: u64 = 4096;
const BLOCKS: u64 = 256;
const WRITERS: u64 = 16;
static BYTES: [u8; BLOCK as usize] = [1; BLOCK as usize];

fn scratch_file(number: u64) -> File {
    let path = format!("bench-{}-{number}.tmp", std::process::id());
    let mut options = File::options();
    let file = options.read(true).write(true).create_new(true).open(&path);
    std::fs::remove_file(path).expect("it is removed");
    file.expect("it is made")
}

pub async fn cached_reads(count: u64) -> u64 {
    let mut file = scratch_file(0);
    let mut block = vec![0; BLOCK as usize];
    for number in 0..BLOCKS {
        block.fill(number as u8);
        file.write_all_at(&block, number * BLOCK).expect("written");
    }
    for number in (0..count).map(|done| done * 7 % BLOCKS) {
        let job = spawn_blocking(move || {
            file.read_exact_at(&mut block, number * BLOCK)
                .expect("read");
            (file, block)
        });
        (file, block) = job.await.expect("the job ends");
        assert_eq!(block[BLOCK as usize - 1], number as u8);
    }
    count
}

pub async fn cached_writes(count: u64) -> u64 {
    let mut file = scratch_file(0);
    for number in (0..count).map(|done| done * 7 % BLOCKS) {
        let job = spawn_blocking(move || {
            file.write_all_at(&BYTES, number * BLOCK).expect("written");
            file
        });
        file = job.await.expect("the job ends");
    }
    count
}

async fn append(number: u64, count: u64) -> u64 {
    let mut file = scratch_file(number);
    for done in 0..count {
        let job = spawn_blocking(move || {
            file.write_all_at(&BYTES, done * BLOCK).expect("written");
            file.sync_data().expect("synced");
            file
        });
        file = job.await.expect("the job ends");
    }
    file.metadata().expect("it has a size").len() / BLOCK
}

pub async fn appends(count: u64) -> u64 {
    crate::sum_of_tasks(WRITERS, |number| append(number, count / WRITERS)).await
}
