//! The steps of a run. Each is one generated statement, which calls `kafka_step` with what it has found.

use kafka_import_base::{Error, Result};

/// The answer to the query that the step before returned.
const ANSWER: &str = "(FROM query(getvariable('kafka_query')))";
const NOTHING: &str = "''";

/// For a step that has no query for the next.
pub(super) const NOTHING_TO_ASK: &str = "SELECT ''";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Takes the request, and gives the run's id.
    Begin,
    Catalog,
    Books,
    Offsets,
    Evidence,
    /// Belongs to no run: it gives a query the columns of a table.
    Like,
    Cutoff,
    RejectedRecord,
    Unmoved,
    Placeholder,
    Alone,
    RowsQuery,
    Counted,
    Unread,
    Drained,
    Scanned,
    Verdicts,
    Fingerprint,
    Tables,
    TablesWithRows,
    HeldRecord,
    Known,
    Measured,
    Sizes,
    Summary,
}

/// What a step's statement hands over.
enum Input {
    /// One text, as an SQL expression.
    Value(&'static str),
    /// The `record` of each row of a query.
    Records(&'static str),
}

/// Each step with its name, the variable that takes its result, and its input.
const STEPS: [(Step, &str, &str, Input); 25] = [
    (Step::Begin, "begin", "kafka_run", Input::Value("${request}")),
    (Step::Catalog, "catalog", "kafka_query", Input::Value("${catalog}")),
    (Step::Like, "like", "kafka_query", Input::Value("json_array(${request}, ${catalog})::VARCHAR")),
    (Step::Books, "bookkeeping", "kafka_query", Input::Value(ANSWER)),
    (Step::Offsets, "offsets", "kafka_query", Input::Value(ANSWER)),
    (Step::Evidence, "evidence", "kafka_query", Input::Value(ANSWER)),
    (Step::Cutoff, "cutoff", "kafka_cutoff", Input::Value(NOTHING)),
    (Step::RejectedRecord, "rejected record", "kafka_query", Input::Records("(${rejected_records})")),
    (Step::Unmoved, "unmoved", "kafka_query", Input::Value(include_str!("../sql/unmoved.sql"))),
    (Step::Placeholder, "placeholder", "kafka_query", Input::Value("current_transaction_id()::VARCHAR")),
    (Step::Alone, "alone", "kafka_query", Input::Value("(epoch_us(now()) > ${written_at})::VARCHAR")),
    (Step::RowsQuery, "rows", "kafka_query", Input::Value(NOTHING)),
    (Step::Counted, "counted", "kafka_query", Input::Value("(SELECT count(*) FROM ${into})::VARCHAR")),
    (Step::Unread, "unread", "kafka_query", Input::Value(NOTHING)),
    (Step::Drained, "drained", "kafka_query", Input::Value(ANSWER)),
    (Step::Verdicts, "verdicts", "kafka_query", Input::Value(ANSWER)),
    (Step::Scanned, "scanned", "kafka_query", Input::Value(NOTHING)),
    (Step::Fingerprint, "fingerprint", "kafka_query", Input::Value(ANSWER)),
    (Step::Tables, "tables", "kafka_query", Input::Value(ANSWER)),
    (Step::TablesWithRows, "tables with rows", "kafka_query", Input::Value(ANSWER)),
    (Step::HeldRecord, "held record", "kafka_query", Input::Records("query(getvariable('kafka_query'))")),
    (Step::Known, "known", "kafka_query", Input::Records("query(getvariable('kafka_query'))")),
    (Step::Measured, "measured", "kafka_query", Input::Records("(${measures})")),
    (Step::Sizes, "sizes", "kafka_query", Input::Value(NOTHING)),
    (Step::Summary, "summary", "kafka_summary", Input::Value(NOTHING)),
];

impl Step {
    pub(super) fn named(name: &str) -> Result<Self> {
        let found = STEPS.iter().find(|(_, known, ..)| *known == name);
        found.map(|(step, ..)| *step).ok_or_else(|| Error::new("kafka_step is for generated SQL, and has no such step"))
    }

    /// Whether it takes the answer to the query that the step before returned.
    pub(super) fn takes_answer(self) -> bool {
        STEPS.iter().any(|(step, .., input)| *step == self && matches!(input, Input::Value(ANSWER)))
    }

    /// Its statement, as a template.
    pub(super) fn sql(self) -> String {
        let (_, name, variable, input) = STEPS.iter().find(|(step, ..)| *step == self).expect("each step is listed");
        let call =
            |input: &str| format!("kafka_step('{name}', getvariable('kafka_run')::VARCHAR, {})", input.trim_end());
        match input {
            Input::Value(value) => format!("SET VARIABLE {variable} = {};\n", call(value)),
            Input::Records(query) => {
                format!("SET VARIABLE {variable} = (SELECT count({}) FROM {query});\n", call("record"))
            }
        }
    }
}

/// The statements of several steps.
pub(super) fn sql_of(steps: &[Step]) -> String {
    steps.iter().map(|step| step.sql()).collect::<String>() + "\n"
}
