//! How one thread asks work on others to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::threads::lock;

/// Says whether what it interrupts is still there.
type Interrupt = Box<dyn Fn() -> bool + Send>;

/// A token that all of its clones share. Once cancelled, it stays so.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_cancelled: AtomicBool,
    interrupts: Mutex<Vec<Interrupt>>,
    children: Mutex<Vec<Weak<Shared>>>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
        lock(&self.0.interrupts).retain(|interrupt| interrupt());
        lock(&self.0.children).iter().filter_map(Weak::upgrade).for_each(|child| Self(child).cancel());
    }

    /// Cancels again and again, since an interrupt is lost if it comes just before a query starts.
    pub fn insist_while(&self, mut is_working: impl FnMut() -> bool) {
        while is_working() {
            self.cancel();
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Ordering::SeqCst)
    }

    /// For work to call now and then.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::new("the scan was cancelled")) } else { Ok(()) }
    }

    /// A token that is cancelled with this one, and can be cancelled alone.
    pub fn child(&self) -> Self {
        let (child, mut children) = (Self::default(), lock(&self.0.children));
        children.retain(|child| child.strong_count() > 0);
        children.push(Arc::downgrade(&child.0));
        child.0.is_cancelled.store(self.is_cancelled(), Ordering::SeqCst);
        child
    }

    /// For work that cannot look at the token itself.
    pub fn on_cancel(&self, interrupt: impl Fn() -> bool + Send + 'static) {
        lock(&self.0.interrupts).push(Box::new(interrupt));
    }
}
