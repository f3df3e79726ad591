//! The twins of workloads/paths.c. What tokio::fs has no one call for is one blocking job.

use crate::streams::{pattern, receive_from, tcp_link};
use crate::usage::{restart_clocks, stop_clocks};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

/// A folder with one file, which lasts as long as this.
struct Scratch {
    folder: PathBuf,
    path: PathBuf,
    content: Vec<u8>,
}

fn set_up(size: usize) -> Arc<Scratch> {
    let folder = PathBuf::from(format!("bench-{}.tmp", std::process::id()));
    let (path, content) = (folder.join("file"), pattern(size));
    std::fs::create_dir(&folder).expect("a folder is made");
    std::fs::write(&path, &content).expect("a file is made");
    restart_clocks();
    Arc::new(Scratch {
        folder,
        path,
        content,
    })
}

impl Drop for Scratch {
    fn drop(&mut self) {
        stop_clocks();
        assert!(std::fs::read(&self.path).expect("it is there") == self.content);
        std::fs::remove_dir_all(&self.folder).expect("it is removed");
    }
}

pub async fn read_whole_files(count: u64, size: usize) -> u64 {
    let scratch = set_up(size);
    for _ in 0..count {
        let data = fs::read(&scratch.path).await.expect("it is read");
        assert!(data.len() == size && data.last() == scratch.content.last());
    }
    count
}

async fn in_jobs(count: u64, size: usize, job: fn(&Scratch) -> io::Result<()>) -> u64 {
    let scratch = set_up(size);
    for _ in 0..count {
        let scratch = scratch.clone();
        let result = spawn_blocking(move || job(&scratch)).await;
        result.expect("the job ends").expect("it succeeds");
    }
    count
}

/// As tokio::fs::write, but with no copy of the bytes, and no truncation, which makes ext4 flush.
pub async fn write_whole_files(count: u64, size: usize) -> u64 {
    in_jobs(count, size, |scratch| {
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create(true)
            .truncate(false)
            .open(&scratch.path)?;
        file.write_all(&scratch.content)
    })
    .await
}

pub async fn replace_files(count: u64, size: usize) -> u64 {
    in_jobs(count, size, |scratch| {
        let temporary = scratch.folder.join("new");
        let mut file = File::create_new(&temporary)?;
        file.write_all(&scratch.content)?;
        file.sync_all()?;
        std::fs::rename(temporary, &scratch.path)?;
        File::open(&scratch.folder)?.sync_all()
    })
    .await
}

pub async fn stat_files(count: u64) -> u64 {
    let scratch = set_up(1);
    for _ in 0..count {
        assert_eq!(
            fs::metadata(&scratch.path)
                .await
                .expect("it is there")
                .len(),
            1
        );
    }
    count
}

pub async fn create_files(count: u64) -> u64 {
    let scratch = set_up(1);
    let name = scratch.folder.join("new");
    for _ in 0..count {
        fs::File::create_new(&name).await.expect("it is made");
        fs::remove_file(&name).await.expect("it is removed");
    }
    count
}

pub async fn rename_files(count: u64) -> u64 {
    let scratch = set_up(1);
    let name = scratch.folder.join("new");
    for _ in 0..count {
        fs::rename(&scratch.path, &name).await.expect("it moves");
        fs::rename(&name, &scratch.path).await.expect("it moves");
    }
    count
}

async fn entries_in(folder: &Path) -> io::Result<usize> {
    let (mut listing, mut found) = (fs::read_dir(folder).await?, 0);
    while listing.next_entry().await?.is_some() {
        found += 1;
    }
    Ok(found)
}

pub async fn list_folders(count: u64, entries: usize) -> u64 {
    let scratch = set_up(entries);
    for i in 1..entries {
        std::fs::hard_link(&scratch.path, scratch.folder.join(i.to_string())).expect("it is made");
    }
    restart_clocks();
    for _ in 0..count {
        assert_eq!(entries_in(&scratch.folder).await.ok(), Some(entries));
    }
    count
}

/// In parts of 256 KiB, where tokio::io::copy would make a job of each 8 KiB.
pub async fn send_files(count: u64, size: usize) -> u64 {
    const PART: usize = 256 * 1024;
    let scratch = set_up(size);
    let mut file = File::open(&scratch.path).expect("it opens");
    receive_from(tcp_link(), size, |mut stream| async move {
        let mut buffer = vec![0; PART];
        for at in (0..count).flat_map(|_| (0..size).step_by(PART)) {
            let now = PART.min(size - at);
            let job = spawn_blocking(move || {
                let result = file.read_exact_at(&mut buffer[..now], at as u64);
                result.map(|()| (file, buffer))
            });
            (file, buffer) = job.await??;
            stream.write_all(&buffer[..now]).await?;
        }
        Ok(())
    })
    .await
}
