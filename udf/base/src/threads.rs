//! Locks and threads.

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

/// A panic fails its own statement; it must not fail later ones too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `call` for each item on a thread of its own, so that their waits overlap.
pub fn side_by_side<I: Sync, T: Send>(items: &[I], call: impl Fn(&I) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let calls: Vec<_> = items.iter().map(|item| scope.spawn(|| call(item))).collect();
        calls.into_iter().map(|call| call.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

/// For calls that have no timeout of their own, such as a name look-up. One that takes too long is left behind.
pub fn within<T: Send + 'static>(timeout: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, wait) = mpsc::channel();
    std::thread::Builder::new().name("kafka-wait".into()).spawn(move || drop(done.send(call()))).ok()?;
    wait.recv_timeout(timeout).ok()
}
