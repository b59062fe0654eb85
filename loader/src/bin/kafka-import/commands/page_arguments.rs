//! The options of the page, the metrics and the health check.

use std::net::SocketAddr;

use clap::Args;
use kafka_import_loader::{MaxLag, PageOptions, parse_address};

#[derive(Args)]
pub(super) struct PageArguments {
    /// Serve a page, /metrics and /health. A port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    /// Make /health fail if a table is further behind than this time (5m) or number of records (1000)
    #[arg(long, value_name = "LAG", requires = "listen")]
    max_lag: Vec<MaxLag>,

    /// A name under which browsers reach the page, besides localhost and this machine's own
    #[arg(long, value_name = "NAME", requires = "listen")]
    host_name: Vec<String>,
}

impl PageArguments {
    pub(super) fn options(self) -> Option<PageOptions> {
        Some(PageOptions { address: self.listen?, max_lag: self.max_lag, host_names: self.host_name })
    }
}
