//! Prometheus's text format.

use jiff::Timestamp;

use crate::status::overview::{JobLine, Overview, State, TableLine};

/// A name, a description, and how to find a line's value. A name that ends in `_total` is a counter's.
type Metric<Line> = (&'static str, &'static str, fn(&Line) -> Option<f64>);

const OF_TABLES: [Metric<TableLine>; 6] = [
    ("rows_imported_total", "Rows imported.", |line| Some(line.table.rows_imported as f64)),
    ("rows_rejected_total", "Records set aside.", |line| Some(line.table.rows_rejected as f64)),
    ("lag_records", "Offsets that the last import left unread, and changes that it held back.", |line| {
        line.lag_records.map(|lag| lag as f64)
    }),
    ("lag_seconds", "How long ago the table was last known to be complete.", |line| line.lag_seconds),
    ("last_success_timestamp_seconds", "When the last import ended.", |line| line.last_success.map(seconds)),
    ("failing", "1 if the table's last script failed.", |line| Some((line.state == State::Failing).into())),
];

const OF_JOBS: [Metric<JobLine>; 3] = [
    ("job_runs_total", "Runs that have ended.", |line| Some(line.job.runs as f64)),
    ("job_failures_total", "Runs that failed.", |line| Some(line.job.failed_runs as f64)),
    ("job_last_success_timestamp_seconds", "When a run last succeeded.", |line| line.job.last_success.map(seconds)),
];

pub(super) fn render(overview: &Overview) -> String {
    // Prometheus gives every series a label called `job` itself.
    let job = |line: &JobLine| label("name", &line.job.name);
    let mut text = String::new();
    for (name, help, value) in OF_TABLES {
        let samples = overview.tables.iter().filter_map(|line| Some((label("table", &line.name), value(line)?)));
        text += &family(name, help, samples);
    }
    if overview.tables.iter().any(|line| line.table.changes.is_some()) {
        text += &of_change_streams(overview);
    }
    for (name, help, value) in OF_JOBS {
        text += &family(name, help, overview.jobs.iter().filter_map(|line| Some((job(line), value(line)?))));
    }
    let states = overview.jobs.iter().flat_map(|line| {
        State::ALL
            .map(|state| (format!("{},{}", job(line), label("state", state.name())), (line.state == state).into()))
    });
    text + &family("job_state", "1 for the state that the job is in.", states)
}

fn of_change_streams(overview: &Overview) -> String {
    let replicas = || overview.tables.iter().flat_map(TableLine::replicas);
    let counts = replicas().flat_map(|(name, _, replica)| {
        let counts = ["insert", "update", "delete", "duplicate"].into_iter().zip(replica.counts());
        counts.map(move |(kind, count)| (format!("{},{}", label("table", &name), label("kind", kind)), count as f64))
    });
    let diverged =
        replicas().map(|(name, changes, replica)| (label("table", &name), changes.is_diverged(replica).into()));
    let streams =
        || overview.tables.iter().filter_map(|line| Some((label("table", &line.name), line.table.changes.as_ref()?)));
    let ages = streams().map(|(labels, changes)| (labels, changes.held_seconds(overview.now).unwrap_or(0) as f64));
    family("changes_total", "Changes that were applied, or skipped as duplicates.", counts)
        + &family("diverged", "1 if the table may differ from its source.", diverged)
        + &family(
            "held_changes",
            "Changes that wait for others.",
            streams().map(|(labels, changes)| (labels, changes.held.changes as f64)),
        )
        + &family("held_seconds", "The age of the oldest of those.", ages)
}

fn family(name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let header = format!("# HELP kafka_import_{name} {help}\n# TYPE kafka_import_{name} {kind}\n");
    samples.fold(header, |text, (labels, value)| text + &format!("kafka_import_{name}{{{labels}}} {value}\n"))
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1000.0
}
