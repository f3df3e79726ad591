//! The twins of workloads/process.c.

use crate::usage::stop_clocks;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::SystemTime;
use tokio::process::Command;
use tokio::signal::unix::{signal, SignalKind};

pub async fn spawn_children(count: u64) -> u64 {
    for _ in 0..count {
        let status = Command::new("/bin/true").status().await;
        assert!(status.expect("it starts").success());
    }
    count
}

pub async fn catch_signals(count: u64) -> u64 {
    let mut signals = signal(SignalKind::user_defined1()).expect("it is caught");
    let pid = std::process::id() as libc::pid_t;
    for _ in 0..count {
        // SAFETY: the call takes no pointer.
        let sender = tokio::spawn(async move { unsafe { libc::kill(pid, libc::SIGUSR1) } });
        signals.recv().await.expect("it comes");
        assert_eq!(sender.await.expect("it is joined"), 0);
    }
    count
}

fn count_lines(log: &mut File, buffer: &mut [u8]) -> u64 {
    let mut lines = 0;
    while let Ok(size @ 1..) = log.read(buffer) {
        lines += memchr::memchr_iter(b'\n', &buffer[..size]).count() as u64;
    }
    lines
}

/// Returns the end that can be read.
fn redirect_stderr(piped: bool) -> io::Result<File> {
    let (reader, writer): (OwnedFd, OwnedFd) = if piped {
        let (reader, writer) = io::pipe()?;
        // SAFETY: the call takes no pointer.
        assert_eq!(
            unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) },
            0
        );
        (reader.into(), writer.into())
    } else {
        // SAFETY: the name ends in a NUL, and nothing else owns the descriptor.
        let file = unsafe { OwnedFd::from_raw_fd(libc::memfd_create(c"log".as_ptr(), 0)) };
        (file.try_clone()?, file)
    };
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::dup2(writer.as_raw_fd(), 2) }, 2);
    Ok(reader.into())
}

/// The least that a logger does: one stamped write.
pub async fn log_lines(count: u64, piped: bool) -> u64 {
    const LINES_IN_PIPE: u64 = 256;
    let mut log = redirect_stderr(piped).expect("stderr is redirected");
    let (mut line, mut buffer, mut done) = (Vec::new(), vec![0; 65536], 0);
    for i in 1..=count {
        let stamp = humantime::format_rfc3339_millis(SystemTime::now());
        let (task, peer) = (tokio::task::id(), std::hint::black_box("192.0.2.1:80"));
        line.clear();
        writeln!(
            line,
            "{stamp} task {task}: request {i} from {peer} is answered"
        )
        .expect("it fits");
        io::stderr().write_all(&line).expect("it is written");
        if piped && i % LINES_IN_PIPE == 0 {
            done += count_lines(&mut log, &mut buffer);
        }
    }
    stop_clocks();
    if !piped {
        log.rewind().expect("it is a file");
    }
    done + count_lines(&mut log, &mut buffer)
}

pub async fn resolve_localhost(count: u64) -> u64 {
    for _ in 0..count {
        let mut found = tokio::net::lookup_host("localhost:80")
            .await
            .expect("it resolves");
        assert_eq!(found.next().map(|address| address.port()), Some(80));
    }
    count
}
