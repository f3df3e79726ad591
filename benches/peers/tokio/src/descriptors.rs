//! The twins of workloads/descriptors.c.

use crate::streams::{connect_through, unix_link, SPARE};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net;
use tokio::io::{unix::AsyncFd, Interest};
use tokio::net::{TcpListener, UnixListener, UnixStream};

pub async fn unix_connections(count: u64) -> u64 {
    let name = format!("\0bench-{}", std::process::id());
    let listener = UnixListener::bind(&name).expect("it binds");
    for _ in 0..count {
        let _near = UnixStream::connect(&name).await.expect("it connects");
        let _far = listener.accept().await.expect("it is accepted");
    }
    count
}

pub async fn tcp_connections(count: u64) -> u64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("it binds");
    for _ in 0..count {
        let (near, far) = connect_through(&listener).await;
        near.set_zero_linger().expect("the option is set");
        drop((near, far));
    }
    count
}

/// A control message with one descriptor. tokio has no calls for these.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Has `call` send or receive the bytes together with the descriptor.
fn transfer(
    bytes: &mut [u8],
    descriptor: RawFd,
    call: impl FnOnce(&mut libc::msghdr) -> isize,
) -> io::Result<(usize, RawFd)> {
    // SAFETY: zeros are valid for both, and CMSG_LEN only computes.
    let (mut rights, mut message, length): (Rights, libc::msghdr, _) = unsafe {
        let length = libc::CMSG_LEN(size_of::<RawFd>() as u32);
        (std::mem::zeroed(), std::mem::zeroed(), length)
    };
    rights.header.cmsg_len = length as _;
    rights.header.cmsg_level = libc::SOL_SOCKET;
    rights.header.cmsg_type = libc::SCM_RIGHTS;
    rights.descriptor = descriptor;
    let mut part = libc::iovec {
        iov_base: bytes.as_mut_ptr().cast(),
        iov_len: bytes.len(),
    };
    message.msg_iov = &mut part;
    message.msg_iovlen = 1;
    message.msg_control = std::ptr::from_mut(&mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    let size = usize::try_from(call(&mut message)).map_err(|_| io::Error::last_os_error())?;
    Ok((size, rights.descriptor))
}

async fn give(stream: &UnixStream, descriptor: OwnedFd) {
    // SAFETY: what the message points to outlasts the call.
    let send = |message: &mut _| unsafe { libc::sendmsg(stream.as_raw_fd(), message, 0) };
    let sent = stream.async_io(Interest::WRITABLE, || {
        transfer(&mut [0], descriptor.as_raw_fd(), send)
    });
    assert_eq!(sent.await.expect("it is sent").0, 1);
}

async fn take(stream: &UnixStream) -> Option<OwnedFd> {
    // SAFETY: what the message points to outlasts the call.
    let receive = |message: &mut _| unsafe {
        libc::recvmsg(stream.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC)
    };
    let got = stream.async_io(Interest::READABLE, || {
        transfer(&mut [0; SPARE], -1, receive)
    });
    let (size, descriptor) = got.await.expect("it comes");
    assert_eq!(size, usize::from(descriptor >= 0));
    // SAFETY: the kernel has just opened it.
    (size > 0).then(|| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub async fn pass_descriptors(count: u64) -> u64 {
    let (near, far) = unix_link().await;
    let partner = tokio::spawn(async move {
        while let Some(descriptor) = take(&far).await {
            give(&far, descriptor).await;
        }
    });
    let copy = io::stdout().as_fd().try_clone_to_owned();
    let mut descriptor = copy.expect("it is copied");
    for _ in 0..count {
        give(&near, descriptor).await;
        descriptor = take(&near).await.expect("it comes back");
    }
    drop(near);
    partner.await.expect("the task is joined");
    count
}

type Polled = AsyncFd<net::UnixStream>;

/// A read with room to spare drains the socket, which saves the one that would fail.
async fn read_when_ready(polled: &Polled, buffer: &mut [u8]) -> usize {
    loop {
        let mut guard = polled.readable().await.expect("it is ready");
        let result = polled.get_ref().read(buffer);
        guard.clear_ready();
        match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result.expect("it is read"),
        }
    }
}

pub async fn polled_round_trips(count: u64) -> u64 {
    let ends: [_; 2] = net::UnixStream::pair().expect("a pair is made").into();
    let [near, far] = ends.map(|end| {
        end.set_nonblocking(true).expect("the flag is set");
        // SAFETY: it owns the stream, whose descriptor never changes.
        unsafe { Polled::register_with_interest(end, Interest::READABLE) }
            .expect("it is registered")
    });
    let partner = tokio::spawn(async move {
        let mut buffer = [0; SPARE];
        while let size @ 1.. = read_when_ready(&far, &mut buffer).await {
            far.get_ref().write_all(&buffer[..size]).expect("sent");
        }
    });
    let mut buffer = [0; 16];
    for number in (0..count).map(u64::to_ne_bytes) {
        near.get_ref().write_all(&number).expect("it is sent");
        let size = read_when_ready(&near, &mut buffer).await;
        assert_eq!(buffer[..size], number);
    }
    drop(near);
    partner.await.expect("the task is joined");
    count
}
