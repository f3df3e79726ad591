//! The twins of workloads/datagrams.c.

use crate::streams::pattern;
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use std::io::IoSliceMut;
use std::net::SocketAddr;
use tokio::io::Interest;
use tokio::net::{UdpSocket, UnixDatagram};

const LARGEST: usize = 1472;
const BURST: u64 = 32;

async fn pair() -> (UdpSocket, UdpSocket, SocketAddr) {
    let near = UdpSocket::bind("127.0.0.1:0").await.expect("it binds");
    let far = UdpSocket::bind("127.0.0.1:0").await.expect("it binds");
    let to = far.local_addr().expect("the port is known");
    (near, far, to)
}

async fn send_numbered(udp: &UdpSocket, message: &mut [u8], number: u64, to: SocketAddr) {
    message[..8].copy_from_slice(&number.to_ne_bytes());
    udp.send_to(message, to).await.expect("it is sent");
}

async fn receive_numbered(udp: &UdpSocket, buffer: &mut [u8], size: usize, number: u64) {
    let (got, _) = udp.recv_from(buffer).await.expect("it comes");
    assert!(got == size && buffer[..8] == number.to_ne_bytes());
}

pub async fn round_trips(count: u64, size: usize) -> u64 {
    let (near, far, to) = pair().await;
    let partner = tokio::spawn(async move {
        let mut buffer = [0; LARGEST];
        while let (size @ 1.., from) = far.recv_from(&mut buffer).await.expect("it comes") {
            far.send_to(&buffer[..size], from)
                .await
                .expect("it is sent");
        }
    });
    let (mut message, mut buffer) = (pattern(size), [0; LARGEST]);
    for number in 0..count {
        send_numbered(&near, &mut message, number, to).await;
        receive_numbered(&near, &mut buffer, size, number).await;
    }
    near.send_to(&[], to).await.expect("the end is sent");
    partner.await.expect("the task is joined");
    count
}

pub async fn bursts(count: u64, size: usize) -> u64 {
    let (near, far, to) = pair().await;
    let (mut message, mut buffer) = (pattern(size), [0; LARGEST]);
    let mut done = 0;
    while done < count {
        for number in done..done + BURST {
            send_numbered(&near, &mut message, number, to).await;
        }
        for number in done..done + BURST {
            receive_numbered(&far, &mut buffer, size, number).await;
        }
        done += BURST;
    }
    done
}

/// With GSO and GRO, through quinn-udp.
pub async fn batches(count: u64, size: usize) -> u64 {
    let (near, far, destination) = pair().await;
    let [sender, receiver] =
        [&near, &far].map(|udp| UdpSocketState::new(udp.into()).expect("it is set up"));
    let (mut sent, mut buffer) = (pattern(BURST as usize * size), vec![0; 65536]);
    let (mut done, mut about) = (0, [RecvMeta::default()]);
    while done < count {
        let end = done + BURST;
        for (datagram, number) in sent.chunks_mut(size).zip(done..) {
            datagram[..8].copy_from_slice(&number.to_ne_bytes());
        }
        let batch = Transmit {
            destination,
            ecn: None,
            contents: &sent,
            segment_size: Some(size),
            src_ip: None,
        };
        let send = || sender.try_send((&near).into(), &batch);
        near.async_io(Interest::WRITABLE, send)
            .await
            .expect("it is sent");
        while done < end {
            let receive = || {
                receiver.recv(
                    (&far).into(),
                    &mut [IoSliceMut::new(&mut buffer)],
                    &mut about,
                )
            };
            far.async_io(Interest::READABLE, receive)
                .await
                .expect("it comes");
            assert_eq!(about[0].stride, size);
            for datagram in buffer[..about[0].len].chunks(size) {
                assert_eq!(datagram[..8], done.to_ne_bytes());
                done += 1;
            }
        }
    }
    done
}

pub async fn unix_round_trips(count: u64) -> u64 {
    let (near, far) = UnixDatagram::pair().expect("a pair is made");
    let partner = tokio::spawn(async move {
        let mut buffer = [0; LARGEST];
        while let size @ 1.. = far.recv(&mut buffer).await.expect("it comes") {
            far.send(&buffer[..size]).await.expect("it is sent");
        }
    });
    let mut buffer = [0; 16];
    for number in (0..count).map(u64::to_ne_bytes) {
        near.send(&number).await.expect("it is sent");
        let size = near.recv(&mut buffer).await.expect("it comes back");
        assert_eq!(buffer[..size], number);
    }
    near.send(&[]).await.expect("the end is sent");
    partner.await.expect("the task is joined");
    count
}
