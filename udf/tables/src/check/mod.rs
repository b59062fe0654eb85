//! A pre-check of an import: a line for each step it would take. It stores nothing.
//!
//! The steps that need no table are here. Those that need one are in `import::rehearsal`.

mod servers;
pub(crate) mod widths;

use std::time::Duration;

use kafka_import_base::{Column, ColumnType, Error, Result};
use kafka_import_codec::Rows;
use kafka_import_request::{Properties, key};

use crate::listing::Listing;

/// So that silence is reported within five seconds.
const STALL_LIMIT: Duration = Duration::from_secs(4);

const COLUMNS: &str = "step status detail hint retry_may_help";

pub(crate) const LISTING: Listing = Listing {
    name: "kafka_check",
    description: "A row for each step of reaching a topic and its registry, with a hint where one fails.",
    example: "FROM kafka_check(CONNECTION_NAME = 'production', TOPIC_NAME = 'sales')",
    columns,
    fill: |properties, rows| servers::check(properties).iter().try_for_each(|line| line.push(rows)),
};

pub(crate) fn columns() -> Vec<Column> {
    let ty = |name| if name == "retry_may_help" { ColumnType::Boolean } else { ColumnType::Text };
    COLUMNS.split(' ').map(|name| Column::new(name, ty(name))).collect()
}

/// How one step of a check went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Status {
    Ok,
    Warning,
    Failed,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Ok, Self::Warning, Self::Failed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "failed",
        }
    }
}

/// One row of `kafka_check`.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct CheckLine {
    pub step: String,
    pub status: Status,
    pub detail: String,
    pub hint: Option<String>,
    pub retry_may_help: bool,
}

impl CheckLine {
    pub fn ok(step: &str, detail: impl Into<String>) -> Self {
        Self { step: step.to_owned(), status: Status::Ok, detail: detail.into(), hint: None, retry_may_help: false }
    }

    pub fn failed(step: &str, error: Error) -> Self {
        let retry_may_help = error.retryable;
        let Error { fact, detail, hint, .. } = error;
        let detail = [Some(fact), detail].into_iter().flatten().collect::<Vec<_>>().join(": ");
        Self { status: Status::Failed, hint, retry_may_help, ..Self::ok(step, detail) }
    }

    pub fn warning(step: &str, error: Error) -> Self {
        Self { status: Status::Warning, ..Self::failed(step, error) }
    }

    pub fn of(step: &str, outcome: Result<String>) -> Self {
        outcome.map_or_else(|error| Self::failed(step, error), |detail| Self::ok(step, detail))
    }

    pub fn push(&self, rows: &mut Rows) -> Result<()> {
        let Self { step, status, detail, hint, retry_may_help } = self;
        rows.push(&[step.into(), status.name().into(), detail.into(), hint.as_ref().into(), (*retry_may_help).into()])
    }
}

/// The same properties, with a check's short stall limit unless theirs is shorter still.
pub(crate) fn impatient(properties: &Properties) -> Result<Properties> {
    let longest = STALL_LIMIT.as_millis() as u64;
    let limit = properties.count(key::STALL_TIMEOUT_MS).map_or(longest, |given| given.min(longest));
    let limit = Properties::parse([("STALL_TIMEOUT_MS", limit.to_string())])?;
    Ok(properties.clone().without(&[*key::STALL_TIMEOUT_MS]).over(limit))
}
