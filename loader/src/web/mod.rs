//! `--listen`: a page, Prometheus metrics and a health check. All come from the status file, and change nothing.

mod chart;
mod metrics;
mod page;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::thread;
use std::time::Duration;

use kafka_import_base::{Error, Result};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::host::Host;
use crate::status::file::StatusFile;
use crate::status::overview::{MaxLag, Overview};

const TEXT: &str = "text/plain; charset=utf-8";
const HEADERS: [(&str, &str); 3] = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
];

/// Reads the value of `--listen`.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().or(Err("write a port, or an IP address and a port such as 0.0.0.0:9308")),
    }
}

/// Serves the status of `database` until the host cancels.
pub fn serve_status(address: SocketAddr, database: &Path, limits: Vec<MaxLag>, host: &Host) -> Result<()> {
    let file = StatusFile::beside(database);
    Overview::read(&file)?;
    serve(address, file, limits, host.clone())?;
    while !host.cancel.is_cancelled() {
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// Serves from threads of its own until the process ends.
pub(crate) fn serve(address: SocketAddr, file: StatusFile, limits: Vec<MaxLag>, host: Host) -> Result<()> {
    let mut server = Server::http(address).map_err(|error| {
        Error::new(format!("cannot listen on {address}: {error}")).hint("Give --listen another port or address.")
    })?;
    let address = server.server_addr().to_ip().unwrap_or(address);
    host.notice(format!("listening on http://{address}"));
    thread::spawn(move || {
        loop {
            match server.recv() {
                Ok(request) => respond(request, &file, &limits),
                // The server gives up for good when it cannot accept a connection, as when files run out.
                Err(error) => {
                    host.notice(format!("listening on {address} again, after: {error}"));
                    server = listen_again(address);
                }
            }
        }
    });
    Ok(())
}

fn listen_again(address: SocketAddr) -> Server {
    loop {
        thread::sleep(Duration::from_secs(1));
        if let Ok(server) = Server::http(address) {
            return server;
        }
    }
}

fn respond(request: Request, file: &StatusFile, limits: &[MaxLag]) {
    let path = request.url().split('?').next().unwrap_or_default();
    let (status, content_type, body) = match request.method() {
        Method::Get | Method::Head => answer(path, file, limits),
        _ => (405, TEXT, "This server only answers GET.\n".to_owned()),
    };
    let mut response = Response::from_data(body).with_status_code(status);
    for (name, value) in HEADERS.into_iter().chain([("Content-Type", content_type), ("Allow", "GET, HEAD")]) {
        response.add_header(Header::from_bytes(name, value).expect("it is ASCII"));
    }
    // On a thread of its own, so that a client that stalls holds up no other. If it has gone, nobody needs to know.
    let _ = thread::Builder::new().spawn(|| request.respond(response));
}

fn answer(path: &str, file: &StatusFile, limits: &[MaxLag]) -> (u16, &'static str, String) {
    if !matches!(path, "/" | "/metrics" | "/health") {
        return (404, TEXT, "There are only /, /metrics and /health.\n".to_owned());
    }
    let overview = match Overview::read(file) {
        Ok(overview) => overview,
        Err(error) => return (503, TEXT, format!("{error}\n")),
    };
    let problems = overview.problems(limits);
    let lines = |first: Vec<String>| first.into_iter().chain(overview.remarks()).map(|line| line + "\n").collect();
    match path {
        "/metrics" => (200, "text/plain; version=0.0.4; charset=utf-8", metrics::render(&overview)),
        "/health" if problems.is_empty() => (200, TEXT, lines(vec!["ok".to_owned()])),
        "/health" => (503, TEXT, lines(problems)),
        _ => {
            let database = file.database().file_name().unwrap_or_default().to_string_lossy();
            (200, "text/html; charset=utf-8", page::render(&database, &overview, &problems))
        }
    }
}
