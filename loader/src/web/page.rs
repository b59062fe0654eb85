//! The page. Names, notes and errors come from users and records, so each goes through `escape`.

use indicatif::HumanCount;
use jiff::Timestamp;
use kafka_import_base::fill;

use super::chart;
use crate::duration::roughly;
use crate::status::model::{Failure, Reject, Table};
use crate::status::overview::{JobLine, Overview, State, TableLine};

const TABLE_HEADINGS: &str = r#"<th>Table<th>State<th>Topic<th>Last import<th class="number">Rows<th class="number">Rows a second<th class="number">Rejected
<th class="number">Lag in records<th class="number">Lag in time<th>Recent lag in time"#;
const JOB_HEADINGS: &str =
    r#"<th>Job<th>State<th>Last success<th>Next run<th class="number">Runs<th class="number">Failed"#;

pub(super) fn render(database: &str, overview: &Overview, problems: &[String]) -> String {
    let now = overview.now;
    let summary = match problems {
        [] => r#"<li class="ok">Nothing is failing.</li>"#.to_owned(),
        _ => problems.iter().map(|problem| format!(r#"<li class="failing">{}</li>"#, escape(problem))).collect(),
    };
    let tables = overview.tables.iter().map(|line| table_row(line, now));
    let jobs = overview.jobs.iter().map(|line| job_row(line, now));
    let values = [
        ("database", &*escape(database)),
        ("now", &*format!("{now:.0}")),
        ("summary", &*summary),
        ("tables", &*listing("tables", TABLE_HEADINGS, tables.collect(), "No table has been imported into yet.")),
        ("jobs", &*listing("jobs", JOB_HEADINGS, jobs.collect(), "No job is scheduled.")),
    ];
    fill(include_str!("page.html"), &values)
}

fn listing(id: &str, headings: &str, rows: String, if_empty: &str) -> String {
    match rows.is_empty() {
        true => format!(r#"<p class="note">{if_empty}</p>"#),
        false => format!(r#"<table id="{id}"><thead><tr>{headings}</thead>{rows}</table>"#),
    }
}

fn table_row(line: &TableLine, now: Timestamp) -> String {
    let cells = [
        format!(r#"<td class="topics">{}"#, escape(&topics(&line.table))),
        time(line.last_success, now),
        count(Some(line.table.rows_imported)),
        line.table.rate(now).map_or_else(
            || count(None),
            |rate| match rate {
                0.05..10.0 => format!(r#"<td class="number">{rate:.1}"#),
                _ => count(Some(rate.round() as u64)),
            },
        ),
        count(Some(line.table.rows_rejected)),
        count(line.lag_records),
        format!(r#"<td class="number">{}"#, line.lag_seconds.map(roughly).unwrap_or_default()),
        format!("<td>{}", chart::render(&line.table.samples(), now)),
    ];
    // A scheduled table's past error stands with its job.
    let error = line.last_error.as_ref().filter(|_| line.table.job.is_none() || line.state == State::Failing);
    let note = line.table.note.as_deref().map(|note| remark("note", note)).unwrap_or_default();
    let counts = line
        .replicas()
        .map(|(_, _, replica)| replica.counts())
        .reduce(|sum, more| std::array::from_fn(|place| sum[place] + more[place]));
    let changes = counts.map(|counts| {
        let ([inserts, updates, deletes, duplicates], held) = (counts.map(HumanCount), HumanCount(line.table.held_changes()));
        remark("note", &format!("In all: {inserts} inserts, {updates} updates, {deletes} deletes and {duplicates} duplicates. Held back: {held}."))
    });
    row(
        &line.name,
        line.state,
        &cells,
        &[changes.unwrap_or_default(), note, rejects(&line.table, now), last_error(error, line.state, now)].concat(),
    )
}

fn topics(table: &Table) -> String {
    const SHOWN: usize = 3;
    let mut names: Vec<_> = table.last_import.positions.iter().map(|(topic, ..)| topic.as_str()).collect();
    names.dedup();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

fn rejects(table: &Table, now: Timestamp) -> String {
    let line = |Reject { at, topic, partition, offset, reason }: &Reject| {
        format!("Rejected {}: {topic}, partition {partition}, offset {offset}: {reason}", relative(*at, now))
    };
    let lines: Vec<_> = table.latest_rejects.iter().map(line).collect();
    if lines.is_empty() { String::new() } else { remark("rejects", &lines.join("\n")) }
}

fn job_row(JobLine { job, state }: &JobLine, now: Timestamp) -> String {
    let cells =
        [time(job.last_success, now), time(job.next_run, now), count(Some(job.runs)), count(Some(job.failed_runs))];
    row(&job.name, *state, &cells, &last_error(job.last_error.as_ref(), *state, now))
}

fn row(name: &str, state: State, cells: &[String], remarks: &str) -> String {
    let (name, state, cells) = (escape(name), state.name(), cells.concat());
    format!(r#"<tbody><tr><th scope="row">{name}<td class="{state}">{state}{cells}{remarks}</tbody>"#)
}

fn last_error(failure: Option<&Failure>, state: State, now: Timestamp) -> String {
    let class = if state == State::Failing { "failing" } else { "note" };
    let text = |failure: &Failure| format!("Last error, {}: {}", relative(failure.at, now), failure.message);
    failure.map(|failure| remark(class, &text(failure))).unwrap_or_default()
}

fn remark(class: &str, text: &str) -> String {
    format!(r#"<tr><td colspan="10" class="remark {class}">{}</td></tr>"#, escape(text))
}

fn count(count: Option<u64>) -> String {
    format!(r#"<td class="number">{}"#, count.map(|count| HumanCount(count).to_string()).unwrap_or_default())
}

fn time(time: Option<Timestamp>, now: Timestamp) -> String {
    match time {
        Some(time) => format!(r#"<td><time datetime="{time:.0}" title="{time:.0}">{}</time>"#, relative(time, now)),
        None => "<td>".to_owned(),
    }
}

fn relative(time: Timestamp, now: Timestamp) -> String {
    match time.duration_since(now).as_secs_f64() {
        seconds @ 0.0.. => format!("in {}", roughly(seconds)),
        seconds => format!("{} ago", roughly(-seconds)),
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
