//! Waits for a child process, and ends it when its time is up or the scheduler is told to stop.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use kafka_import_base::Cancel;

const POLL: Duration = Duration::from_millis(10);
/// Less than the second that this process itself is given to stop.
const GRACE: Duration = Duration::from_millis(500);

pub(super) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

/// The child must lead a process group, which ends with it.
pub(super) fn wait(child: &mut Child, limit: Option<Duration>, cancel: &Cancel) -> io::Result<Ending> {
    let started = Instant::now();
    let ending = loop {
        match child.try_wait()? {
            // A service manager may signal the child too.
            Some(status) if !status.success() && cancel.is_cancelled() => return Ok(Ending::Interrupted),
            Some(status) => return Ok(Ending::Exited(status)),
            None if cancel.is_cancelled() => break Ending::Interrupted,
            None if limit.is_some_and(|limit| started.elapsed() > limit) => break Ending::TimedOut,
            None => thread::sleep(POLL),
        }
    };
    signal_group(child, libc::SIGTERM);
    let asked = Instant::now();
    while child.try_wait()?.is_none() {
        if asked.elapsed() > GRACE {
            signal_group(child, libc::SIGKILL);
        }
        thread::sleep(POLL);
    }
    Ok(ending)
}

fn signal_group(leader: &Child, signal: libc::c_int) {
    if let Ok(group) = libc::pid_t::try_from(leader.id()) {
        // SAFETY: it takes no pointers. The leader has not been waited for, so the id is still its own.
        unsafe { libc::killpg(group, signal) };
    }
}
