//! Ctrl-C and SIGTERM: ask DuckDB to stop, and end the process if it does not.

use std::thread;
use std::time::{Duration, Instant};

use kafka_import_base::{Cancel, Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::terminal;

/// A scan that is waiting for a dead broker cannot see an interrupt.
const GRACE: Duration = Duration::from_secs(1);

/// Gives the token that a signal cancels.
pub(crate) fn watch() -> Result<Cancel> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM]).map_err(|error| Error::new(format!("cannot handle signals: {error}")))?;
    let cancel = Cancel::default();
    let cancelled = cancel.clone();
    thread::spawn(move || {
        if signals.forever().next().is_some() {
            stop(&cancelled);
        }
    });
    Ok(cancel)
}

fn stop(cancel: &Cancel) -> ! {
    let start = Instant::now();
    // An interrupt is lost if it comes just before a query starts, so it is repeated.
    while start.elapsed() < GRACE {
        cancel.cancel();
        thread::sleep(Duration::from_millis(50));
    }
    terminal::report_failure(
        &Error::new("interrupted; the work did not stop within a second, so the process was ended")
            .detail("What was committed is kept, and everything else is rolled back."),
    );
    // Exit handlers would tear DuckDB down under its running threads.
    signal_hook::low_level::exit(1)
}
