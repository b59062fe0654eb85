//! `--listen`: a page, Prometheus metrics and a health check. All come from the status file, and change nothing.

mod chart;
mod metrics;
mod page;

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::thread;
use std::time::Duration;

use kafka_import_base::Result;

use crate::host::Host;
use crate::http::{Answer, serve_http};
use crate::status::file::StatusFile;
use crate::status::overview::{MaxLag, Overview, State};

/// Where the page is, and when the health check fails.
pub struct PageOptions {
    pub address: SocketAddr,
    pub max_lag: Vec<MaxLag>,
    pub host_names: Vec<String>,
}

/// Serves the status of `database` until the host cancels.
pub fn serve_status(database: &Path, options: PageOptions, host: &Host) -> Result<()> {
    let file = StatusFile::beside(database);
    Overview::read(&file)?;
    serve(file, options, host)?;
    while !host.cancel.is_cancelled() {
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

/// Serves from a thread of its own until the process ends.
pub(crate) fn serve(file: StatusFile, mut options: PageOptions, host: &Host) -> Result<()> {
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    options.host_names.extend(["localhost".to_owned(), machine]);
    let address = serve_http(options.address, move |path, host| match options.answers(path, host) {
        true => answer(path, &file, &options.max_lag),
        false => Answer::text(421, "This server does not go by that name. Give it the name with --host-name.\n"),
    })?;
    host.notice(format!("listening on http://{address}"));
    Ok(())
}

impl PageOptions {
    /// Any web site can point a name of its own at this address, and have its visitors' browsers read the answer.
    fn answers(&self, path: &str, host: Option<&str>) -> bool {
        let is_ours = |host: &str| {
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.host_names.iter().any(|name| name.eq_ignore_ascii_case(host.trim_end_matches('.')))
        };
        // Monitors know a machine under many names, and get no error's text.
        let is_for_monitors = path != "/" && !self.address.ip().is_loopback();
        is_for_monitors || host.is_none_or(is_ours)
    }
}

fn answer(path: &str, file: &StatusFile, limits: &[MaxLag]) -> Answer {
    if !matches!(path, "/" | "/metrics" | "/health") {
        return Answer::text(404, "There are only /, /metrics and /health.\n");
    }
    let overview = match Overview::read(file) {
        Ok(overview) => overview,
        Err(error) => return Answer::text(503, format!("{error}\n")),
    };
    let problems = [overview.jobs_that_are(State::Stopped), overview.problems(limits)].concat();
    let lines =
        |first: Vec<String>| String::from_iter(first.into_iter().chain(overview.remarks()).map(|line| line + "\n"));
    let (content_type, body) = match path {
        "/health" if problems.is_empty() => return Answer::text(200, lines(vec!["ok".to_owned()])),
        "/health" => return Answer::text(503, lines(problems)),
        "/metrics" => ("text/plain; version=0.0.4; charset=utf-8", metrics::render(&overview)),
        _ => {
            let database = file.database().file_name().unwrap_or_default().to_string_lossy();
            ("text/html; charset=utf-8", page::render(&database, &overview, &problems))
        }
    };
    Answer { status: 200, content_type, body }
}
