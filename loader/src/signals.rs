//! Ctrl-C and SIGTERM: ask DuckDB to stop, and end the process if it does not.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kafka_import_core::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::duckdb::Monitor;
use crate::messages;

/// A scan that is waiting for a dead broker cannot see an interrupt.
const GRACE: Duration = Duration::from_secs(1);

static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);
static CONNECTIONS: Mutex<Vec<Monitor>> = Mutex::new(Vec::new());

pub fn watch() -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM]).map_err(|error| Error::new(format!("cannot handle signals: {error}")))?;
    thread::spawn(move || {
        if signals.forever().next().is_some() {
            stop();
        }
    });
    Ok(())
}

pub fn stop_requested() -> bool {
    STOP_REQUESTED.load(Ordering::SeqCst)
}

pub fn interrupt_on_stop(connection: Monitor) {
    if let Ok(mut connections) = CONNECTIONS.lock() {
        connections.retain(Monitor::is_open);
        connections.push(connection);
    }
}

fn stop() -> ! {
    STOP_REQUESTED.store(true, Ordering::SeqCst);
    let start = Instant::now();
    // An interrupt is lost if it comes just before a query starts, so it is repeated.
    while start.elapsed() < GRACE {
        if let Ok(connections) = CONNECTIONS.lock() {
            connections.iter().for_each(Monitor::interrupt);
        }
        thread::sleep(Duration::from_millis(50));
    }
    messages::error(
        Error::new("interrupted; the work did not stop within a second, so the process was ended")
            .detail("What was committed is kept, and everything else is rolled back."),
    );
    // Exit handlers would tear DuckDB down under its running threads.
    signal_hook::low_level::exit(1)
}
