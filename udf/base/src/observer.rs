//! How long work tells its host what it is doing.

use std::any::Any;

/// How far some work has got, from 0 to 1, if that is known yet. Any thread may ask.
pub type Fraction = Box<dyn Fn() -> Option<f64> + Send>;

/// The host of a script or an export: a terminal, or a server.
pub trait Observer {
    /// Something that the user should know, and that is no error.
    fn notice(&self, text: &str);

    /// The work called `label` is under way until the returned value is dropped.
    fn progress(&self, _label: String, _done: Fraction) -> Box<dyn Any> {
        Box::new(())
    }
}
