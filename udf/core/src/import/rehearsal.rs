//! `kafka_rehearse`: where an import would resume, and whether sampled records fit its table. It stores nothing.

use super::Run;
use super::layout::Reading;
use super::scanning::plain_work;
use crate::check::{self, Line, Status, widths};
use crate::format::RowDecoder;
use crate::plan::{self, Plan};
use crate::properties::{OnNewField, Properties};
use crate::rows::Rows;
use crate::scan::{Work, sample};
use crate::{Error, Result, source};

/// The select list that rehearses an `IMPORT` without a table. It uses every column, so that all are decoded.
pub(super) const WITHOUT_TABLE: &str = "'sample' AS step, 'ok' AS status, \
    'all ' || coalesce(len(list(hash(*COLUMNS(*)))), 0) || ' fit the columns' AS detail, \
    NULL::VARCHAR AS hint, false AS retry_may_help";

pub(super) fn properties(of_import: &Properties) -> Result<Properties> {
    let properties = check::impatient(of_import)?.without(&["DRY_RUN", "CONSUME_ALL_OFFSETS", "MAX_RECORDS_PER_RUN"]);
    Ok(properties.over(Properties::parse([("MAX_RECORDS_PER_RUN", "100")])?))
}

impl Run {
    pub(super) fn rehearse(&self, rows: &mut Rows) -> Result<()> {
        let settings = self.settings()?;
        if self.replication.is_some() {
            return self.rehearse_changes(&settings)?.iter().try_for_each(|line| line.push(rows));
        }
        let reading = Reading::new(&settings, self.request.column_list.as_deref())?;
        let source = source::connect(&settings.broker)?;
        let resumed = self.plan(&*source, &settings);
        // Where there is nothing new, or no telling where to resume, older records still show whether they fit.
        let mut whole = None;
        let sampled = match &resumed {
            Ok(plan) if plan.partitions().any(|partition| !partition.offsets.is_empty()) => plan,
            _ => {
                let settings = crate::properties::Settings {
                    start_at: None,
                    resume_from: crate::resume::ResumeFrom::Auto,
                    ..settings.clone()
                };
                whole.insert(plan::plan(&*source, &settings, &Default::default(), &Default::default())?)
            }
        };
        let work = plain_work(&settings, &source, sampled, true);
        let fitted = self.fit(&reading, &settings, &work).and_then(|matched| {
            let mut decoder = RowDecoder::new(reading.layout(&self.columns, &matched.map, true));
            let fitted = decode_sample(&mut decoder, &work)?;
            Ok([fitted].into_iter().chain(new_field(&decoder, settings.on_new_field)).collect())
        });
        let mut lines: Vec<Line> = fitted.unwrap_or_else(|error| vec![Line::failed("sample", error)]);
        // A record that the import has left behind cannot fail it.
        for line in
            lines.iter_mut().filter(|line| whole.is_some() && line.status == Status::Failed && !line.retry_may_help)
        {
            line.status = if self.probe.has_rows { Status::Warning } else { Status::Failed };
        }
        lines.push(Line::of("resume", resumed.map(|plan| describe(&plan))));
        lines.extend(widths::warnings(if self.into.exists { &self.columns } else { &[] }));
        lines.iter().try_for_each(|line| line.push(rows))
    }
}

fn new_field(decoder: &RowDecoder, rule: OnNewField) -> Option<Line> {
    let error = Error::new(format!("the field {} has no column", decoder.new_fields.0.keys().next()?));
    Some(match rule {
        OnNewField::Add => Line::ok("sample", format!("{}, and would get one", error.fact)),
        OnNewField::Warn => Line::warning("sample", error.hint("It would be left out; see ON_NEW_FIELD.")),
        OnNewField::Fail => Line::failed("sample", error.hint("Add one, or change ON_NEW_FIELD.")),
    })
}

fn decode_sample(decoder: &mut RowDecoder, work: &Work) -> Result<Line> {
    let (mut good, mut bad) = (0, 0);
    let most = work.jobs.iter().map(|job| job.width()).sum();
    sample::sample(&work.input, &work.jobs, |job, record| {
        let is_skipped = work
            .rejects
            .skipped
            .ranges(&job.id.topic, job.id.partition)
            .iter()
            .any(|range| range.contains(&record.offset));
        match decoder.push(&job.id.topic, job.id.partition, record) {
            _ if is_skipped => bad += 1,
            Ok(()) => good += 1,
            Err(fault) if fault.is_bad_record() => {
                bad += work.rejects.admit(&job.id, record.offset, &fault, most).map(|()| 1)?
            }
            Err(fault) => return Err(fault.error().clone()),
        }
        decoder.finish().map(|_| true)
    })?;
    Ok(match (good, bad) {
        (0, 0) => Line::ok("sample", "there is no record to try"),
        (_, 0) => Line::ok("sample", format!("all {good} fit the table")),
        _ => Line::warning("sample", Error::new(format!("{good} fit the table, and {bad} would be rejected"))),
    })
}

pub(super) fn describe(plan: &Plan) -> String {
    const SHOWN: usize = 16;
    let starts = plan.topics.iter().flat_map(|topic| {
        let prefix = if plan.topics.len() > 1 { format!("{}:", topic.log.name) } else { String::new() };
        topic.partitions.iter().map(move |at| format!("{prefix}{}:{}", at.log.partition, at.offsets.start))
    });
    let mut starts: Vec<_> = starts.take(SHOWN + 1).collect();
    starts.iter_mut().skip(SHOWN).for_each(|start| *start = "...".to_owned());
    let left: i64 = plan.partitions().map(|at| at.offsets.end - at.offsets.start).sum();
    let notes = plan.partitions().flat_map(|at| &at.notes).map(|note| format!("; {note}"));
    format!("at {}, with up to {left} records to read{}", starts.join(","), notes.collect::<String>())
}
