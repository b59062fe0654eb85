//! The steps of a pre-check that need the table: where an import would resume, and whether a sample of its records fits.

use super::Run;
use super::layout::Reading;
use super::scanning::plain_work;
use crate::check::{Line, widths};
use crate::format::RowDecoder;
use crate::plan::Plan;
use crate::properties::{OnNewField, Properties, Settings};
use crate::rows::{Batches, Rows};
use crate::scan::{Work, sample};
use crate::{Error, Result, check};

/// The select list that checks an `IMPORT` without a table. It uses every column, so that all are decoded.
pub(super) const CHECK_ROWS: &str = "'sample' AS step, 'ok' AS status, \
    coalesce(len(list(hash(*COLUMNS(*)))), 0) || ' records fit the columns' AS detail, \
    NULL::VARCHAR AS hint, false AS retry_may_help";

pub(super) fn sample_only(properties: &Properties) -> Result<Properties> {
    let properties = check::impatient(properties)?.without(&["DRY_RUN", "CONSUME_ALL_OFFSETS", "MAX_RECORDS_PER_RUN"]);
    Ok(properties.over(Properties::parse([("MAX_RECORDS_PER_RUN", "100")])?))
}

impl Run {
    pub(super) fn check_rows(&self) -> Result<Batches> {
        let mut rows = Rows::new(&check::columns());
        let mut lines = self.check().unwrap_or_else(|error| vec![Line::failed("resume", error)]);
        if self.into.exists {
            lines.extend(widths::warnings(&self.columns));
        }
        lines.iter().try_for_each(|line| line.push(&mut rows))?;
        rows.finish()
    }

    fn check(&self) -> Result<Vec<Line>> {
        let settings = self.settings()?;
        let reading = Reading::new(&settings, self.request.column_list.as_deref())?;
        let (source, plan) = self.plan(&settings)?;
        let work = plain_work(&settings, &source, &plan, true);
        let sampled = self.try_sample(&settings, &reading, &work);
        Ok([resume(&plan), sampled.unwrap_or_else(|error| vec![Line::failed("sample", error)])].concat())
    }

    fn try_sample(&self, settings: &Settings, reading: &Reading, work: &Work) -> Result<Vec<Line>> {
        let matched = match &self.inferred {
            Some(matched) => matched.clone(),
            None => self.fit(reading, settings, work)?,
        };
        let mut decoder = RowDecoder::new(reading.layout(&self.columns, &matched.map, true));
        let waiting = work.jobs.iter().map(|job| job.width()).fold(0, u64::saturating_add);
        let (mut good, mut bad, mut first_fault) = (0, 0, None);
        sample::sample(&work.input, &work.jobs, |job, record| {
            let skipped = work.rejects.skipped.ranges(&job.id.topic, job.id.partition);
            if skipped.iter().any(|range| range.contains(&record.offset)) {
                return Ok(true);
            }
            match decoder.push(&job.id.topic, job.id.partition, record) {
                Ok(()) => good += 1,
                Err(fault) if fault.is_bad_record() => {
                    work.rejects.admit(&job.id, record.offset, &fault, waiting)?;
                    bad += 1;
                    first_fault.get_or_insert(fault);
                }
                Err(fault) => return Err(fault.error().clone()),
            }
            Ok(true)
        })?;
        let mut lines = vec![match first_fault {
            None if good == 0 => Line::ok("sample", "no record is waiting"),
            None => Line::ok("sample", format!("{good} of {good} records fit {}", self.into.shown())),
            Some(fault) => Line::warning(
                "sample",
                Error::new(format!("{bad} of {} records would be rejected", good + bad)).detail(format!(
                    "{}: {}",
                    fault.field(),
                    fault.error().fact
                )),
            ),
        }];
        lines.extend(matched.notes.into_iter().map(|note| Line::warning("sample", Error::new(note))));
        if let Some(path) = decoder.new_fields.0.keys().next() {
            let error = Error::new(format!("the field {path} has no column"));
            lines.push(match settings.on_new_field {
                OnNewField::Add => Line::ok("sample", format!("the field {path} would get a column")),
                OnNewField::Warn => Line::warning("sample", error.hint("It would be left out; see ON_NEW_FIELD.")),
                OnNewField::Fail => Line::failed("sample", error.hint("Add one, or change ON_NEW_FIELD.")),
            });
        }
        Ok(lines)
    }
}

fn resume(plan: &Plan) -> Vec<Line> {
    const MOST_SHOWN: usize = 16;
    let mut lines = Vec::new();
    for topic in &plan.topics {
        let starts =
            topic.partitions.iter().map(|partition| format!("{}:{}", partition.log.partition, partition.offsets.start));
        let more = (topic.partitions.len() > MOST_SHOWN).then(|| "...".to_owned());
        let starts = starts.take(MOST_SHOWN).chain(more).collect::<Vec<_>>().join(",");
        let waiting: i64 =
            topic.partitions.iter().map(|partition| (partition.offsets.end - partition.offsets.start).max(0)).sum();
        lines.push(Line::ok("resume", format!("\"{}\" at {starts}; offsets to read: {waiting}", topic.log.name)));
        for partition in &topic.partitions {
            let notes = partition.notes.iter().map(|note| format!("partition {}: {note}", partition.log.partition));
            lines.extend(notes.map(|note| Line::warning("resume", Error::new(note))));
        }
    }
    lines
}
