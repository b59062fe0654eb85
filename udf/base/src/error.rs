//! The one error that users see: a short fact, an optional detail and a hint to act on.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of anything that a user may be told about.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, as PostgreSQL writes them. Code goes by its `kind` and `retryable`, never by its texts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub fact: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// The same statement may succeed later, as after an outage.
    pub retryable: bool,
}

/// The failures whose remedy depends on where the rows go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    Other,
    Loss(LossKind),
    /// Columns are to be inferred, and there is no record to take them from.
    NothingToInferFrom,
    /// A field has no column, and `ON_NEW_FIELD` forbids that.
    NewField,
    /// The table is to follow its topic, which takes DDL that only a staged import can run.
    NeedsStaging,
    /// Another transaction came in between, and nothing of this one was stored.
    Conflict,
    /// A commit was asked for, and may or may not have been made.
    Unconfirmed,
}

/// How records were lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LossKind {
    Expired,
    CutBack,
    /// The log is another, or may be.
    Replaced,
}

impl Error {
    /// A failure that trying again will not mend.
    pub fn new(fact: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, fact: fact.into(), detail: None, hint: None, retryable: false }
    }

    /// A failure that may pass.
    pub fn outage(fact: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::new(fact) }
    }

    /// For the failure to spawn one.
    pub fn no_thread(cause: std::io::Error) -> Self {
        Self::outage(format!("cannot start a thread: {cause}"))
    }

    /// For a panic that was caught.
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::new(format!("kafka_import has a bug: {}", message.unwrap_or("it panicked")))
            .hint("Nothing was stored. Please report it.")
    }

    pub fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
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
