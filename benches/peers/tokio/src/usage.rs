//! What the process has used. The twin of workloads/usage.c.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

static BEGAN: Mutex<Option<(Instant, i64)>> = Mutex::new(None);
static ELAPSED: OnceLock<(u128, i64)> = OnceLock::new();

pub fn restart_clocks() {
    *BEGAN.lock().expect("it locks") = Some((Instant::now(), cpu_nanoseconds()));
}

/// Returns the real and the CPU time until the first call, in nanoseconds.
pub fn stop_clocks() -> (u128, i64) {
    *ELAPSED.get_or_init(|| {
        let (real, cpu) = BEGAN.lock().expect("it locks").expect("they run");
        (real.elapsed().as_nanos(), cpu_nanoseconds() - cpu)
    })
}

fn status_bytes(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("the status is read");
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
    kib.expect("the kernel reports the field") * 1024
}

pub fn peak_bytes() -> u64 {
    status_bytes("VmHWM:")
}

fn cpu_nanoseconds() -> i64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live timespec.
    assert_eq!(
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) },
        0
    );
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
