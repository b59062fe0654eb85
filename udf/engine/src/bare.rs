//! `kafka_import` without a table: the columns come from `COLUMNS` or from a sample, and nothing is stored.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_import_base::{Column, Error, ErrorKind, ReadType, Result};
use kafka_import_codec::{FieldMap, Matched, OriginColumn, Shapes};
use kafka_import_request::{OnNewField, Properties, key, parse_definitions};

use crate::decoding::Decoding;
use crate::resume::History;
use crate::scan::{Scan, Share};
use crate::session::Session;
use crate::settings::Settings;

/// A scan for a query, whose columns are known.
pub struct BareScan {
    settings: Settings,
    decoding: Decoding,
    /// Where a table would resume, if the rows are to start there.
    history: History,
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

/// Refuses what needs a table, with no network. With `resumes`, the rows start where a table's would.
pub fn check_bare(properties: &Properties, resumes: bool) -> Result<(Settings, Decoding)> {
    let hint = "It stores nothing. To fill a table, use IMPORT INTO or PRAGMA kafka_consumer.";
    properties.refuse(&[key::TABLE_NAME, key::STORED_OFFSETS], "kafka_import", hint)?;
    if !resumes {
        properties.refuse(&[key::ADD_SOURCE, key::REPLACE_SOURCE], "an import without a table", hint)?;
    }
    let needs_table = [(*key::CREATE_TABLE, "true"), (*key::DRY_RUN, "true"), (key::ON_NEW_FIELD, "add")];
    if let Some((name, _)) = needs_table.into_iter().find(|(name, value)| properties.get(*name) == Some(value)) {
        properties.refuse(&[name], "an import without a table", hint)?;
    }
    let settings = Settings::new(properties.clone())?;
    let decoding = Decoding::new(&settings, None)?;
    Ok((settings, decoding))
}

impl BareScan {
    /// With `resumed`, the rows start where that table's next import would.
    pub fn bind(properties: &Properties, resumed: Option<History>, read_type: ReadType) -> Result<Self> {
        let (settings, decoding) = check_bare(properties, resumed.is_some())?;
        let mut scan =
            Self { settings, decoding, history: resumed.unwrap_or_default(), columns: Vec::new(), inferred: None };
        match properties.given(key::COLUMNS) {
            Some(text) => {
                for (name, ty) in parse_definitions(text)
                    .map_err(|error| Error { fact: format!("COLUMNS: {}", error.fact), ..error })?
                {
                    if scan.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
                        return Err(Error::new(format!("COLUMNS has \"{name}\" twice")));
                    }
                    scan.columns.push(Column::new(name, read_type(&ty)?));
                }
                scan.add_origin_columns();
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
        let data = || scan.columns.iter().filter(|column| OriginColumn::named(&column.name).is_none());
        let feeds = |decoding: &Decoding, map: &FieldMap| {
            data().map(|column| decoding.feed(column, map).to_string()).collect::<Vec<_>>()
        };
        let wanted = feeds(&scan.decoding, &matched.map);
        for extra in [None, Some(("MATCH_COLUMNS", "name"))] {
            let extra = Properties::parse(extra)?;
            let decoding = Decoding::new(&Settings::new(extra.clone().over(properties.clone()))?, None)?;
            let fitted = decoding.matcher.fit(&data().cloned().collect::<Vec<_>>(), None, &shapes);
            if fitted.is_ok_and(|fitted| feeds(&decoding, &fitted.map) == wanted) {
                return Ok((scan.columns, extra));
            }
        }
        Ok((scan.columns, Properties::parse([("RECORD_FIELDS", &*wanted.join(", ")), ("MATCH_COLUMNS", "auto")])?))
    }

    fn for_table(properties: Properties) -> Result<(Self, Matched, Shapes)> {
        let settings = Settings::new(properties)?;
        let decoding = Decoding::new(&settings, None)?;
        let mut scan = Self { settings, decoding, history: History::default(), columns: Vec::new(), inferred: None };
        let (matched, shapes) = scan.infer()?;
        let mut paths = scan.decoding.matcher.items.iter().filter_map(|item| item.path());
        if let Some(side) = paths.find(|path| !shapes.of(path.side).has_type()).map(|path| path.side.name()) {
            return Err(Error::new(format!("there is no readable {side} in the topic yet to take the columns from"))
                .of_kind(ErrorKind::NothingToInferFrom)
                .hint(
                    "Check the format and run it again once there are records, or write the CREATE TABLE yourself.",
                ));
        }
        Ok((scan, matched, shapes))
    }

    fn infer(&mut self) -> Result<(Matched, Shapes)> {
        let pass = Session::open(self.settings.clone())?.plan(&self.history)?;
        let mut records = pass.records();
        if pass.is_idle() {
            let logs = pass.plan.partitions().map(|partition| partition.log);
            records.jobs.iter_mut().zip(logs).for_each(|(job, log)| job.offsets = log.earliest..log.stable_end);
        }
        // A few bad records at the start must not hide the fields of the good ones behind them.
        const BAD_IN_SAMPLE: u64 = 100;
        let shapes = self.decoding.shapes(&records, records.bad_allowed().max(BAD_IN_SAMPLE))?;
        let matched;
        (self.columns, matched) = self.decoding.matcher.infer(&shapes);
        self.add_origin_columns();
        Ok((matched, shapes))
    }

    fn add_origin_columns(&mut self) {
        for origin in OriginColumn::for_topics(self.settings.topics.may_be_several()) {
            if self.columns.iter().all(|column| OriginColumn::named(&column.name) != Some(origin)) {
                self.columns.push(origin.column());
            }
        }
    }

    /// Decodes only the columns at `wanted`.
    pub fn start(self: &Arc<Self>, wanted: &[usize], narrowing: Narrowing, threads: usize) -> Share {
        let this = self.clone();
        let wanted: Vec<Column> = wanted.iter().map(|&index| self.columns[index].clone()).collect();
        let scan = Scan::start(threads, move || {
            let mut pass = Session::open(this.settings.clone())?.plan(&this.history)?.without_report();
            let matched = match &this.inferred {
                Some(matched) => matched.clone(),
                None => this.decoding.fit(&this.columns, None, &pass.records())?,
            };
            for partition in pass.plan.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
                let is_wanted =
                    narrowing.partitions.iter().any(|range| range.contains(&partition.log.partition.into()));
                // A cap counts from the start, whatever the filter lets through.
                let start = if pass.cap.is_some() {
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
            let reads_all = this.settings.on_new_field == OnNewField::Fail;
            Ok(pass.scan(this.decoding.layout(&wanted, &matched.map, reads_all)))
        });
        scan.batches()
    }

    /// Whether leaving columns undecoded could change which records count as bad and are left out.
    pub fn needs_every_column(&self) -> bool {
        self.settings.reject_limit.allowance(u64::MAX) > 0
    }
}
