//! A schema registry, on loopback, that knows one schema.

use std::error::Error;
use std::net::Ipv4Addr;
use std::thread;

use serde_json::json;
use tiny_http::{Response, Server};

/// Serves until the process ends, and gives its address.
pub(super) fn serve(id: u32, schema: &'static str) -> Result<String, Box<dyn Error + Send + Sync>> {
    let server = Server::http((Ipv4Addr::LOCALHOST, 0))?;
    let address = server.server_addr().to_string();
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let (status, body) = match request.url().split('?').next() == Some(&format!("/schemas/ids/{id}")) {
                true => (200, json!({ "schema": schema })),
                false => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
            };
            // A failure here is the client's to report.
            let _ = request.respond(Response::from_string(body.to_string()).with_status_code(status));
        }
    });
    Ok(address)
}
