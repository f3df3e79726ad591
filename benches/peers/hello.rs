//! The twin of hello.h.

pub const RESPONSE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!";

pub fn requests_in(bytes: &[u8], matched: &mut usize) -> usize {
    let mut count = 0;
    for &byte in bytes {
        *matched = if byte == b"\r\n\r\n"[*matched] {
            *matched + 1
        } else {
            usize::from(byte == b'\r')
        };
        count += usize::from(*matched == 4);
        *matched %= 4;
    }
    count
}
