//! A schema registry, on loopback, that knows one schema.

use std::net::Ipv4Addr;

use kafka_import_base::Result;
use kafka_import_loader::{Answer, serve_http};
use serde_json::json;

/// Serves until the process ends, and gives its address.
pub(super) fn serve(id: u32, schema: &'static str) -> Result<String> {
    let address = serve_http((Ipv4Addr::LOCALHOST, 0).into(), move |path, _| {
        let (status, body) = match path == format!("/schemas/ids/{id}") {
            true => (200, json!({ "schema": schema })),
            false => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
        };
        Answer { status, content_type: "application/json", body: body.to_string() }
    })?;
    Ok(address.to_string())
}
