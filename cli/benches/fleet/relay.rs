//! A TCP delay line on loopback. It adds latency and never limits throughput, and TLS passes through.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

pub(crate) const ROUND_TRIP: Duration = Duration::from_millis(20);

/// Returns the address that leads to `server`, for as long as this process lives.
pub(crate) fn start(server: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || connect(client, server));
        }
    });
    Ok(address)
}

fn connect(client: TcpStream, server: SocketAddr) -> io::Result<()> {
    // The handshake that loopback has just given away.
    thread::sleep(ROUND_TRIP);
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    delay(client.try_clone()?, server.try_clone()?);
    delay(server, client);
    Ok(())
}

/// Reading never waits for writing, so any amount can be on its way at once.
fn delay(mut from: TcpStream, mut to: TcpStream) {
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
}
