//! The one error that users see: a short fact, an optional detail and a hint to act on.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub fact: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// The same statement may succeed later, as after an outage.
    pub retryable: bool,
}

impl Error {
    pub fn new(fact: impl Into<String>) -> Self {
        Self { fact: fact.into(), detail: None, hint: None, retryable: false }
    }

    pub fn outage(fact: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::new(fact) }
    }

    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::new(format!("kafka_import has a bug: {}", message.unwrap_or("it panicked")))
            .hint("Nothing was stored. Please report it.")
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.fact)?;
        if let Some(detail) = &self.detail {
            write!(out, "\nDetail: {detail}")?;
        }
        if let Some(hint) = &self.hint {
            write!(out, "\nHint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
