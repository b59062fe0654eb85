//! A server of read-only pages, with one request for each connection.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::HOST;
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use kafka_import_base::Result;

use crate::listener::listen;

const MOST_REQUEST_BYTES: usize = 32 << 10;
const HEADERS: [(&str, &str); 4] = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
];

/// What a request gets.
pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Answer {
    pub(crate) fn text(status: u16, body: impl Into<String>) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: body.into() }
    }
}

/// Serves until the process ends, and gives its address. `answer` takes a path and the host that was asked for.
pub fn serve_http(
    address: SocketAddr,
    answer: impl Fn(&str, Option<&str>) -> Answer + Send + Sync + 'static,
) -> Result<SocketAddr> {
    let answer = Arc::new(answer);
    listen(address, move |stream| {
        let answer = answer.clone();
        let service = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(respond(&request, &*answer))));
        let mut server = http1::Builder::new();
        let served = server
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MOST_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        // If the client has gone, nobody needs to know.
        async { drop(served.await) }
    })
}

fn respond(request: &Request<Incoming>, answer: &impl Fn(&str, Option<&str>) -> Answer) -> Response<String> {
    let host = request.headers().get(HOST).map(|host| Authority::try_from(host.as_bytes()));
    let Answer { status, content_type, body } = match (request.method(), host.transpose()) {
        (_, Err(_)) => Answer::text(400, "The Host header is no host.\n"),
        (&Method::GET | &Method::HEAD, Ok(host)) => answer(request.uri().path(), host.as_ref().map(Authority::host)),
        _ => Answer::text(405, "This server only answers GET.\n"),
    };
    let headers = HEADERS.into_iter().chain([("Content-Type", content_type)]);
    let response =
        headers.fold(Response::builder().status(status), |response, (name, value)| response.header(name, value));
    response.body(body).expect("the status and the headers are valid")
}
