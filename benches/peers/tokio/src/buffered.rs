//! The twins of workloads/buffered.c, with buffers as large as edo's. Lines are read as bytes, since
//! edo does not check UTF-8.

use crate::streams::{receive_from, unix_link, write_blocks, CHUNK};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::UnixStream;

const BUFFER: usize = 16384;
const PREFIX: usize = 4;

async fn reader_of(item: Vec<u8>, count: u64) -> BufReader<UnixStream> {
    let (mut near, far) = unix_link().await;
    tokio::spawn(async move {
        let block = item.repeat(CHUNK / item.len());
        let mut left = count as usize * item.len();
        while left > 0 {
            let now = left.min(block.len());
            near.write_all(&block[..now]).await.expect("it is sent");
            left -= now;
        }
    });
    BufReader::with_capacity(BUFFER, far)
}

pub async fn read_lines(count: u64, size: usize) -> u64 {
    let mut line = vec![b'x'; size];
    line[size - 1] = b'\n';
    let mut reader = reader_of(line, count).await;
    let (mut line, mut done) = (Vec::new(), 0);
    while reader
        .read_until(b'\n', &mut line)
        .await
        .expect("it is read")
        > 0
    {
        done += u64::from(line.len() == size && line[0] == b'x');
        line.clear();
    }
    done
}

pub async fn read_frames(count: u64, size: usize) -> u64 {
    let mut frame = vec![b'x'; size];
    frame[..PREFIX].copy_from_slice(&((size - PREFIX) as u32).to_be_bytes());
    let mut reader = reader_of(frame, count).await;
    let (mut buffer, mut done) = (vec![0; CHUNK], 0);
    while let Ok(length) = reader.read_u32().await {
        let frame = &mut buffer[..length as usize];
        reader.read_exact(frame).await.expect("it is read");
        done += u64::from(frame.len() == size - PREFIX && frame[0] == b'x');
    }
    done
}

pub async fn buffered_writes(count: u64, size: usize) -> u64 {
    let send = |stream| write_blocks(BufWriter::with_capacity(BUFFER, stream), count, size);
    receive_from(unix_link(), size, send).await
}
