//! The twins of workloads/streams.c. A read has room to spare: one that fills its buffer costs
//! tokio another.

use crate::usage::restart_clocks;
use std::future::{poll_fn, Future};
use std::io::IoSlice;
use std::pin::Pin;
use std::task::Poll;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{unix::pipe, TcpListener, TcpStream, UnixStream};
use tokio_util::sync::CancellationToken;

pub const CHUNK: usize = 65536;
pub const SPARE: usize = 64;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// Makes the near end and the far one.
pub trait Link<S>: Future<Output = (S, S)> {}
impl<S, T: Future<Output = (S, S)>> Link<S> for T {}

type Pipes = io::Join<pipe::Receiver, pipe::Sender>;

pub async fn pipe_link() -> (Pipes, Pipes) {
    let (near_out, far_in) = pipe::pipe().expect("a pipe is made");
    let (far_out, near_in) = pipe::pipe().expect("a pipe is made");
    (io::join(near_in, near_out), io::join(far_in, far_out))
}

pub async fn unix_link() -> (UnixStream, UnixStream) {
    UnixStream::pair().expect("a pair is made")
}

pub async fn tcp_link() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("it binds");
    connect_through(&listener).await
}

pub async fn connect_through(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let address = listener.local_addr().expect("the port is known");
    let near = TcpStream::connect(address).await.expect("it connects");
    let (far, _) = listener.accept().await.expect("it is accepted");
    for stream in [&near, &far] {
        stream.set_nodelay(true).expect("the option is set");
    }
    (near, far)
}

/// With buffers as large as edo's. The default of 8 KiB is slower in bulk.
pub async fn proxy_link() -> (TcpStream, TcpStream) {
    let ((near, mut a), (mut b, far)) = (tcp_link().await, tcp_link().await);
    tokio::spawn(
        async move { io::copy_bidirectional_with_sizes(&mut a, &mut b, CHUNK, CHUNK).await },
    );
    (near, far)
}

pub async fn copy_link() -> (TcpStream, TcpStream) {
    let ((near, a), (mut b, far)) = (tcp_link().await, tcp_link().await);
    tokio::spawn(
        async move { io::copy_buf(&mut io::BufReader::with_capacity(CHUNK, a), &mut b).await },
    );
    (near, far)
}

fn pattern_at(i: usize) -> u8 {
    (i * 7 + i / 256) as u8
}

pub fn pattern(size: usize) -> Vec<u8> {
    (0..size).map(pattern_at).collect()
}

async fn hear(
    stream: &mut impl Stream,
    buffer: &mut [u8],
    stop: Option<&CancellationToken>,
) -> usize {
    let Some(stop) = stop else {
        return stream.read(buffer).await.expect("it is read");
    };
    tokio::select! {
        size = stream.read(buffer) => size.expect("it is read"),
        () = stop.cancelled() => unreachable!(),
    }
}

async fn exchange(
    stream: &mut impl Stream,
    message: &mut [u8],
    answer: &mut [u8],
    number: u64,
    stop: Option<&CancellationToken>,
) {
    message[..8].copy_from_slice(&number.to_ne_bytes());
    stream.write_all(message).await.expect("it is sent");
    let mut got = 0;
    while got < message.len() {
        let more = hear(stream, &mut answer[got..], stop).await;
        assert!(more > 0);
        got += more;
    }
    assert!(answer[..got] == *message);
}

pub async fn round_trips<S: Stream>(
    link: impl Link<S>,
    count: u64,
    size: usize,
    selects: bool,
) -> u64 {
    let (mut near, mut far) = link.await;
    let stop = selects.then(CancellationToken::new);
    let their_stop = stop.clone();
    let (mut message, mut answer) = (pattern(size), vec![0; CHUNK + SPARE]);
    restart_clocks();
    let partner = tokio::spawn(async move {
        let mut buffer = vec![0; CHUNK + SPARE];
        while let size @ 1.. = hear(&mut far, &mut buffer, their_stop.as_ref()).await {
            far.write_all(&buffer[..size]).await.expect("it is sent");
        }
    });
    for number in 0..count {
        exchange(&mut near, &mut message, &mut answer, number, stop.as_ref()).await;
    }
    near.shutdown().await.expect("it ends");
    drop(near);
    partner.await.expect("the task is joined");
    count
}

/// The allocator is the pool, and the far end holds no buffer while it waits.
pub async fn pooled_round_trips(count: u64, size: usize) -> u64 {
    let (mut near, mut far) = tcp_link().await;
    let (mut message, mut answer) = (pattern(size), vec![0; CHUNK + SPARE]);
    restart_clocks();
    let partner = tokio::spawn(async move {
        loop {
            far.readable().await.expect("it is readable");
            let mut buffer = Vec::with_capacity(16384);
            if far.read_buf(&mut buffer).await.expect("it is read") == 0 {
                return;
            }
            far.write_all(&buffer).await.expect("it is sent");
        }
    });
    for number in 0..count {
        exchange(&mut near, &mut message, &mut answer, number, None).await;
    }
    drop(near);
    partner.await.expect("the task is joined");
    count
}

/// Polls each stream in turn, as StreamMap does.
async fn echo_on_any(mut streams: Vec<TcpStream>) {
    let mut buffer = [0; SPARE];
    loop {
        let (ready, size) = poll_fn(|context| {
            for (i, stream) in streams.iter_mut().enumerate() {
                let mut bytes = ReadBuf::new(&mut buffer);
                if let Poll::Ready(result) = Pin::new(stream).poll_read(context, &mut bytes) {
                    result.expect("it is read");
                    return Poll::Ready((i, bytes.filled().len()));
                }
            }
            Poll::Pending
        })
        .await;
        if size == 0 {
            return;
        }
        streams[ready]
            .write_all(&buffer[..size])
            .await
            .expect("it is sent");
    }
}

pub async fn select_among_many(count: u64) -> u64 {
    const SELECTED: u64 = 16;
    let (mut near, mut far) = (Vec::new(), Vec::new());
    for _ in 0..SELECTED {
        let link = tcp_link().await;
        near.push(link.0);
        far.push(link.1);
    }
    restart_clocks();
    let partner = tokio::spawn(echo_on_any(far));
    for number in 0..count {
        let stream = &mut near[(number % SELECTED) as usize];
        exchange(stream, &mut [0; 8], &mut [0; SPARE], number, None).await;
    }
    drop(near);
    partner.await.expect("the task is joined");
    count
}

/// Has `send` write to the near end in a task, and counts the patterns of that size that come.
pub async fn receive_from<S: Stream, F>(
    link: impl Link<S>,
    size: usize,
    send: impl FnOnce(S) -> F,
) -> u64
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let (near, mut far) = link.await;
    restart_clocks();
    let sender = tokio::spawn(send(near));
    let mut buffer = vec![0; CHUNK + SPARE];
    let mut total = 0;
    while let got @ 1.. = far.read(&mut buffer).await.expect("it is read") {
        total += got;
        assert_eq!(buffer[got - 1], pattern_at((total - 1) % size));
    }
    sender
        .await
        .expect("the task is joined")
        .expect("all is sent");
    (total / size) as u64
}

pub async fn write_blocks(mut stream: impl Stream, count: u64, size: usize) -> io::Result<()> {
    let block = pattern(size);
    for _ in 0..count {
        stream.write_all(&block).await?;
    }
    stream.shutdown().await
}

pub async fn bulk<S: Stream>(link: impl Link<S>, count: u64, size: usize) -> u64 {
    receive_from(link, size, |stream| write_blocks(stream, count, size)).await
}

pub async fn vectored_writes(count: u64, size: usize) -> u64 {
    const PARTS: usize = 16;
    receive_from(unix_link(), size, |mut stream| async move {
        let block = pattern(size);
        let whole: [_; PARTS] =
            std::array::from_fn(|i| IoSlice::new(&block[i * size / PARTS..][..size / PARTS]));
        for _ in 0..count {
            let mut parts = whole;
            let mut left = &mut parts[..];
            while !left.is_empty() {
                let sent = stream.write_vectored(left).await?;
                IoSlice::advance_slices(&mut left, sent);
            }
        }
        Ok(())
    })
    .await
}
