//! A schema registry, on loopback, that knows one schema.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use serde_json::json;

const MAX_REQUEST_BYTES: u64 = 16 << 10;

/// Serves until the process ends.
pub fn serve(id: u32, schema: &'static str) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // A failure here is the client's to report.
            let _ = answer(&client, id, schema);
        }
    });
    Ok(address)
}

fn answer(mut client: &TcpStream, id: u32, schema: &str) -> io::Result<()> {
    client.set_read_timeout(Some(Duration::from_secs(2)))?;
    let mut lines = BufReader::new(client.take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next().transpose()?.unwrap_or_default();
    // Closing with headers unread would reset the connection.
    while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}

    let (status, body) = if request.split([' ', '?']).nth(1) == Some(&format!("/schemas/ids/{id}")) {
        ("200 OK", json!({ "schema": schema }).to_string())
    } else {
        ("404 Not Found", json!({ "error_code": 40403, "message": "Schema not found" }).to_string())
    };
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())
}
