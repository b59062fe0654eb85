//! A progress bar for one statement or export, drawn on a terminal until it is dropped.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kafka_import_base::{Cancel, Fraction};

/// Quick statements show no bar at all.
const DELAY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

pub(crate) fn is_shown() -> bool {
    stderr().is_terminal()
}

pub(crate) struct Progress {
    finished: Sender<()>,
    painter: Option<JoinHandle<()>>,
}

impl Progress {
    pub(crate) fn start(label: String, fraction_done: Fraction, cancel: Cancel) -> Self {
        let (finished, on_finish) = mpsc::channel();
        Self {
            finished,
            painter: is_shown().then(|| thread::spawn(move || paint(label, fraction_done, &on_finish, &cancel))),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let _ = self.finished.send(());
        if let Some(painter) = self.painter.take() {
            let _ = painter.join();
        }
    }
}

fn paint(label: String, fraction_done: Fraction, on_finish: &Receiver<()>, cancel: &Cancel) {
    let runs_after = |wait| on_finish.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) && !cancel.is_cancelled();
    let start = Instant::now();
    if !runs_after(DELAY) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {prefix} {wide_bar} {percent:>3}% {elapsed_precise}")
        .expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style).with_prefix(label).with_elapsed(start.elapsed());
    while runs_after(REFRESH) {
        if let Some(fraction) = fraction_done() {
            bar.set_position((fraction * STEPS as f64) as u64);
        }
        bar.tick();
    }
    bar.finish_and_clear();
}
