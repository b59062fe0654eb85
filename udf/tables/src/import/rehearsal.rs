//! `kafka_rehearse`: where an import would resume, and whether sampled records fit its table. It stores nothing.

use kafka_import_base::{Error, Result};
use kafka_import_codec::RowDecoder;
use kafka_import_engine::{History, Plan, Records, ResumeFrom, Session, Settings};
use kafka_import_request::{OnNewField, Properties, key};

use super::Inspected;
use crate::check::{self, CheckLine, Status, widths};

/// The select list that rehearses an `IMPORT` without a table. It uses every column, so that all are decoded.
pub(super) const WITHOUT_TABLE: &str = "'sample' AS step, 'ok' AS status, \
    'all ' || coalesce(len(list(hash(*COLUMNS(*)))), 0) || ' fit the columns' AS detail, \
    NULL::VARCHAR AS hint, false AS retry_may_help";

pub(super) fn properties(of_import: &Properties) -> Result<Properties> {
    let properties =
        check::impatient(of_import)?.without(&[*key::DRY_RUN, *key::CONSUME_ALL_OFFSETS, *key::MAX_RECORDS_PER_RUN]);
    Ok(properties.over(Properties::parse([("MAX_RECORDS_PER_RUN", "100")])?))
}

impl Inspected {
    pub(super) fn rehearse(&self) -> Result<Vec<CheckLine>> {
        let settings = self.settings()?;
        let (decoding, session) = (self.decoding(&settings)?, Session::open(settings.clone())?);
        let resumed = self.plan(&session);
        // Where there is nothing new, or no telling where to resume, older records still show whether they fit.
        let (records, is_whole) = match &resumed {
            Ok(pass) if !pass.is_idle() => (pass.records(), false),
            _ => {
                let whole = Settings { start_at: None, resume_from: ResumeFrom::Auto, ..settings.clone() };
                (session.with_settings(whole).plan(&History::default())?.records(), true)
            }
        };
        let fitted = self.fit(&decoding, &settings, &records).and_then(|matched| {
            let mut decoder = RowDecoder::new(decoding.layout(&self.columns, &matched.map, true));
            let fitted = decode_sample(&mut decoder, &records, settings.widens_columns)?;
            let unused = if self.waits { Vec::new() } else { settings.unused_with(&self.columns)? };
            let notes =
                matched.notes.into_iter().chain(unused).map(|note| CheckLine::warning("sample", Error::new(note)));
            Ok([fitted].into_iter().chain(notes).chain(new_field(&decoder, settings.on_new_field)).collect())
        });
        let mut lines: Vec<CheckLine> = fitted.unwrap_or_else(|error| vec![CheckLine::failed("sample", error)]);
        // A record that the import has left behind cannot fail it.
        for line in lines.iter_mut().filter(|line| is_whole && line.status == Status::Failed && !line.retry_may_help) {
            line.status = if self.probe.has_rows { Status::Warning } else { Status::Failed };
        }
        lines.push(CheckLine::of("resume", resumed.map(|pass| describe(&pass.plan))));
        // A table that the import makes does not come from Exasol.
        lines.extend(widths::warnings(if settings.properties.flag(key::CREATE_TABLE) { &[] } else { &self.columns }));
        if self.membership.is_some() {
            lines.iter_mut().for_each(|line| line.detail = format!("{}: {}", self.owner.shown(), line.detail));
        }
        Ok(lines)
    }
}

fn new_field(decoder: &RowDecoder, rule: OnNewField) -> Option<CheckLine> {
    let error = Error::new(format!(
        "the field {} has no column",
        kafka_import_base::excerpt(decoder.new_fields.0.keys().next()?)
    ));
    Some(match rule {
        OnNewField::Add => CheckLine::ok("sample", format!("{}, and would get one", error.fact)),
        OnNewField::Warn => CheckLine::warning("sample", error.hint("It would be left out; see ON_NEW_FIELD.")),
        OnNewField::Fail => CheckLine::failed("sample", error.hint("Add one, or change ON_NEW_FIELD.")),
    })
}

fn decode_sample(decoder: &mut RowDecoder, records: &Records, widens: bool) -> Result<CheckLine> {
    let (mut good, mut bad) = (0, 0);
    records.sample(|job, record| {
        let is_skipped = records.rejects.skips(&job.id, record.offset);
        match decoder.push(&job.id.topic, job.id.partition, record) {
            _ if is_skipped => bad += 1,
            Ok(_) => good += 1,
            Err(fault) if widens && fault.misfit().is_some() => good += 1,
            Err(fault) if fault.is_bad_record() => {
                bad += records.rejects.admit(&job.id, record.offset, &fault, records.width()).map(|()| 1)?
            }
            Err(fault) => return Err(fault.error().clone()),
        }
        decoder.finish().map(|_| true)
    })?;
    Ok(match (good, bad) {
        (0, 0) => CheckLine::ok("sample", "there is no record to try"),
        (_, 0) => CheckLine::ok("sample", format!("all {good} fit the table")),
        _ => CheckLine::warning("sample", Error::new(format!("{good} fit the table, and {bad} would be rejected"))),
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
