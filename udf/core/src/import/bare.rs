//! `kafka_import` without a table: the columns come from `COLUMNS` or from a sample, and nothing is stored.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Imports;
use super::layout::Reading;
use super::scanning::{confirm, plain_work};
use crate::matching::{FieldMap, Matched, Shapes};
use crate::plan;
use crate::properties::{Properties, Settings};
use crate::resume::{History, Resets};
use crate::scan::Scan;
use crate::statement::parse_definitions;
use crate::table::{Bookkept, ReadType};
use crate::types::Column;
use crate::{Error, Result, source};

pub struct BareScan {
    settings: Settings,
    reading: Reading,
    /// Where a table would resume, if the rows are to start there.
    history: History,
    resets: Resets,
    pub columns: Vec<Column>,
    inferred: Option<Matched>,
}

/// What a query's filters leave of the log.
#[derive(Debug, Clone)]
pub struct Narrowing {
    pub partitions: Vec<RangeInclusive<i64>>,
    pub offsets: RangeInclusive<i64>,
}

impl Default for Narrowing {
    fn default() -> Self {
        Self { partitions: vec![0..=i64::MAX], offsets: 0..=i64::MAX }
    }
}

/// With `resumes`, the rows start where a table's would.
pub(super) fn check(properties: &Properties, resumes: bool) -> Result<(Settings, Reading)> {
    let hint = "It stores nothing. To fill a table, use IMPORT INTO or PRAGMA kafka_consumer.";
    properties.refuse(&["TABLE_NAME", "STORED_OFFSETS"], "kafka_import", hint)?;
    if !resumes {
        properties.refuse(&["ADD_SOURCE", "REPLACE_SOURCE"], "an import without a table", hint)?;
    }
    let needs_table = [("CREATE_TABLE", "true"), ("DRY_RUN", "true"), ("ON_NEW_FIELD", "add")];
    if let Some((name, _)) = needs_table.iter().find(|(name, value)| properties.get(name) == Some(value)) {
        properties.refuse(&[name], "an import without a table", hint)?;
    }
    let settings = Settings::new(properties.clone())?;
    let reading = Reading::new(&settings, None)?;
    Ok((settings, reading))
}

impl BareScan {
    pub fn bind(properties: &Properties, resumed: Option<(&Imports, &str)>, read_type: ReadType) -> Result<Self> {
        let (settings, reading) = check(properties, resumed.is_some())?;
        let (history, resets) = match resumed {
            Some((imports, id)) => imports.with_run(id, |run| Ok((run.history(), run.stored.resets.clone())))?,
            None => Default::default(),
        };
        let mut scan = Self { settings, reading, history, resets, columns: Vec::new(), inferred: None };
        match properties.given("COLUMNS") {
            Some(text) => {
                for (name, ty) in parse_definitions(text)
                    .map_err(|error| Error { fact: format!("COLUMNS: {}", error.fact), ..error })?
                {
                    if scan.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
                        return Err(Error::new(format!("COLUMNS has \"{name}\" twice")));
                    }
                    scan.columns.push(Column::new(name, read_type(&ty)?));
                }
                scan.add_bookkept();
            }
            None => scan.inferred = Some(scan.infer()?.0),
        }
        Ok(scan)
    }

    /// The columns of a table for the topic, and what feeds them.
    pub fn columns_for_table(properties: Properties) -> Result<(Vec<Column>, Matched)> {
        let (scan, matched, _) = Self::for_table(properties)?;
        // Even if only a registered schema has decided: the columns' names may not lead back to the fields.
        Ok((scan.columns, Matched { is_settled: true, ..matched }))
    }

    /// The same columns, and the properties that a first import needs to feed them in the same way.
    pub fn columns_for_statement(properties: &Properties) -> Result<(Vec<Column>, Properties)> {
        let (scan, matched, shapes) = Self::for_table(properties.clone())?;
        let data = || scan.columns.iter().filter(|column| Bookkept::named(&column.name).is_none());
        let feeds = |reading: &Reading, map: &FieldMap| {
            data().map(|column| reading.feed(column, map).to_string()).collect::<Vec<_>>()
        };
        let wanted = feeds(&scan.reading, &matched.map);
        for extra in [None, Some(("MATCH_COLUMNS", "name"))] {
            let extra = Properties::parse(extra)?;
            let reading = Reading::new(&Settings::new(extra.clone().over(properties.clone()))?, None)?;
            let fitted = reading.matcher.fit(&data().cloned().collect::<Vec<_>>(), None, &shapes);
            if fitted.is_ok_and(|fitted| feeds(&reading, &fitted.map) == wanted) {
                return Ok((scan.columns, extra));
            }
        }
        Ok((scan.columns, Properties::parse([("RECORD_FIELDS", &*wanted.join(", ")), ("MATCH_COLUMNS", "auto")])?))
    }

    fn for_table(properties: Properties) -> Result<(Self, Matched, Shapes)> {
        let settings = Settings::new(properties)?;
        let reading = Reading::new(&settings, None)?;
        let (history, resets) = Default::default();
        let mut scan = Self { settings, reading, history, resets, columns: Vec::new(), inferred: None };
        let (matched, shapes) = scan.infer()?;
        let mut paths = scan.reading.matcher.items.iter().filter_map(|item| item.path());
        if let Some(side) = paths.find(|path| !shapes.of(path.side).has_type()).map(|path| path.side.name()) {
            return Err(Error::new(format!("there is no readable {side} in the topic yet to take the columns from"))
                .hint(
                    "Check the format and run it again once there are records, or write the CREATE TABLE yourself.",
                ));
        }
        Ok((scan, matched, shapes))
    }

    fn infer(&mut self) -> Result<(Matched, Shapes)> {
        let source = source::connect(&self.settings.broker)?;
        let plan = plan::plan(&*source, &self.settings, &self.history, &self.resets)?;
        let mut work = plain_work(&self.settings, &source, &plan, false);
        if work.jobs.iter().all(|job| job.width() == 0) {
            let logs = plan.partitions().map(|partition| partition.log);
            work.jobs.iter_mut().zip(logs).for_each(|(job, log)| job.offsets = log.earliest..log.stable_end);
        }
        // A few bad records at the start must not hide the fields of the good ones behind them.
        const BAD_IN_SAMPLE: u64 = 100;
        let shapes = self.reading.shapes(&work.input, &work.jobs, work.bad_allowed().max(BAD_IN_SAMPLE))?;
        let matched;
        (self.columns, matched) = self.reading.matcher.infer(&shapes);
        self.add_bookkept();
        Ok((matched, shapes))
    }

    fn add_bookkept(&mut self) {
        for bookkept in Bookkept::for_topics(self.settings.topics.may_be_several()) {
            if self.columns.iter().all(|column| Bookkept::named(&column.name) != Some(bookkept)) {
                self.columns.push(bookkept.column());
            }
        }
    }

    /// Decodes only the columns at `wanted`.
    pub fn start(self: &Arc<Self>, wanted: &[usize], narrowing: Narrowing, threads: usize) -> Arc<Scan> {
        let this = self.clone();
        let wanted: Vec<Column> = wanted.iter().map(|&index| self.columns[index].clone()).collect();
        Scan::new(threads, move || {
            let source = source::connect(&this.settings.broker)?;
            let mut plan = plan::plan(&*source, &this.settings, &this.history, &this.resets)?;
            let whole = plain_work(&this.settings, &source, &plan, false);
            let matched = match &this.inferred {
                Some(matched) => matched.clone(),
                None => this
                    .reading
                    .fit(&this.columns, None, || this.reading.shapes(&whole.input, &whole.jobs, whole.bad_allowed()))?,
            };
            for partition in plan.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
                let is_wanted =
                    narrowing.partitions.iter().any(|range| range.contains(&partition.log.partition.into()));
                // A cap counts from the start, whatever the filter lets through.
                let start = if whole.cap.is_some() {
                    partition.offsets.start
                } else {
                    partition.offsets.start.max(*narrowing.offsets.start())
                };
                let end = if is_wanted {
                    partition.offsets.end.min(narrowing.offsets.end().saturating_add(1))
                } else {
                    start
                };
                partition.offsets = start..end.max(start);
            }
            let mut work = plain_work(&this.settings, &source, &plan, false);
            work.layout = this.reading.layout(&wanted, &matched.map, work.fails_on_new_field);
            Ok(work.finishing(move |outcome| confirm(&*source, &plan, &outcome)))
        })
    }

    /// Whether leaving columns undecoded could change which records count as bad and are left out.
    pub fn needs_every_column(&self) -> bool {
        self.settings.reject_limit.allowance(u64::MAX) > 0
    }
}
