//! What is said on standard error. If that is closed there is nobody to tell, so failed writes are ignored.

use std::fmt::Display;
use std::io::{Write, stderr};

pub fn notice(message: impl Display) {
    let _ = writeln!(stderr(), "Notice: {message}");
}

pub fn error(message: impl Display) {
    let _ = writeln!(stderr(), "Error: {message}");
}
