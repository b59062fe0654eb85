//! How one thread asks work on others to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::threads::lock;

/// Says whether what it interrupts is still there.
type Interrupt = Box<dyn Fn() -> bool + Send>;

/// A token that all of its clones share. Once cancelled, it stays so.
#[derive(Clone, Default)]
pub struct Cancel(Arc<(AtomicBool, Mutex<Vec<Interrupt>>)>);

impl Cancel {
    /// An interrupt is lost if it comes just before the work starts, so a caller may repeat this.
    pub fn cancel(&self) {
        let (flag, interrupts) = &*self.0;
        flag.store(true, Ordering::SeqCst);
        lock(interrupts).retain(|interrupt| interrupt());
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// For work to call now and then.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::new("the scan was cancelled")) } else { Ok(()) }
    }

    /// For work that cannot look at the token itself.
    pub fn on_cancel(&self, interrupt: impl Fn() -> bool + Send + 'static) {
        lock(&self.0.1).push(Box::new(interrupt));
    }
}
