//! Ctrl-C and SIGTERM: ask DuckDB to stop, and end the process if it does not.

use std::thread;
use std::time::{Duration, Instant};

use kafka_import_base::{Cancel, Error, Result};
use kafka_import_loader::SchedulerLink;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::terminal;

/// Gives the token that a signal cancels. The work then has `grace` to stop: a wait for a dead broker may not.
pub(crate) fn watch(grace: Duration) -> Result<Cancel> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM]).map_err(|error| Error::new(format!("cannot handle signals: {error}")))?;
    let cancel = Cancel::default();
    let cancelled = cancel.clone();
    thread::spawn(move || {
        if signals.forever().next().is_some() {
            stop(&cancelled, grace);
        }
    });
    Ok(cancel)
}

/// If a scheduler has started this process: when that ends, however it ends, this one is told to as well.
pub(crate) fn link_to_scheduler() -> Result<Option<SchedulerLink>> {
    SchedulerLink::inherited(|| drop(signal_hook::low_level::raise(SIGTERM)))
}

fn stop(cancel: &Cancel, grace: Duration) -> ! {
    let start = Instant::now();
    cancel.insist_while(|| start.elapsed() < grace);
    terminal::report_failure(
        &Error::new(format!(
            "interrupted; the work did not stop within {} s, so the process was ended",
            grace.as_secs()
        ))
        .detail("What was committed is kept, and everything else is rolled back."),
    );
    // Exit handlers would tear DuckDB down under its running threads.
    signal_hook::low_level::exit(1)
}
