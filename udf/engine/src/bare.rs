//! `kafka_import` without a table: the columns come from `COLUMNS` or from a sample, and nothing is stored.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_import_base::{Cancel, Column, Error, ErrorKind, ReadType, Result};
use kafka_import_codec::{FieldMap, Matched, Shapes, Side};
use kafka_import_request::{OnNewField, Properties, key, parse_definitions};

use crate::decoding::Decoding;
use crate::follow::{Follower, Shape};
use crate::resume::History;
use crate::scan::{Sample, Scan, Share};
use crate::session::Session;
use crate::settings::{Retention, Settings};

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
    Retention::refuse(properties, "an import without a table", hint)?;
    if !resumes {
        properties.refuse(&[key::ADD_SOURCE, key::REPLACE_SOURCE], "an import without a table", hint)?;
    }
    let needs_table = [
        (*key::CREATE_TABLE, "true"),
        (*key::DRY_RUN, "true"),
        (key::ON_NEW_FIELD, "add"),
        (*key::WIDEN_COLUMNS, "true"),
    ];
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
                scan.add_own_columns();
            }
            None => {
                let (matched, sample) = scan.infer()?;
                scan.only_fault(&sample).filter(|_| !scan.may_reject()).map_or(Ok(()), Err)?;
                scan.inferred = Some(matched);
            }
        }
        scan.settings.unused_with(&scan.columns)?;
        Ok(scan)
    }

    /// The columns of a table for the topic, and what feeds them.
    pub fn columns_for_table(settings: Settings) -> Result<(Vec<Column>, Matched)> {
        let (scan, matched, _) = Self::for_table(settings)?;
        // Even if only a registered schema has decided: the columns' names may not lead back to the fields.
        Ok((scan.columns, Matched { is_settled: true, ..matched }))
    }

    /// What stands in for them until there is a record.
    pub fn no_columns_yet(properties: &Properties, note: String) -> Result<(Vec<Column>, Matched)> {
        let decoding = Decoding::new(&Settings::new(properties.clone())?, None)?;
        let (_, matched) = decoding.matcher.infer(&Shapes::default(), &[])?;
        Ok((decoding.own_columns(), Matched { is_settled: false, notes: vec![note], ..matched }))
    }

    /// The same columns, and the properties that a first import needs to feed them in the same way.
    pub fn columns_for_statement(properties: &Properties) -> Result<(Vec<Column>, Properties)> {
        let (scan, matched, shapes) = Self::for_table(Settings::new(properties.clone())?)?;
        let data = || scan.columns.iter().filter(|column| scan.decoding.own_feed(&column.name).is_none());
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

    fn for_table(settings: Settings) -> Result<(Self, Matched, Shapes)> {
        let decoding = Decoding::new(&settings, None)?;
        let mut scan = Self { settings, decoding, history: History::default(), columns: Vec::new(), inferred: None };
        let (matched, sample) = scan.infer()?;
        scan.only_fault(&sample).map_or(Ok(()), Err)?;
        if let Some(side) = scan.untyped_side(&sample).map(Side::name) {
            return Err(Error::new(format!("the topic has no {side} yet to take the columns from"))
                .of_kind(ErrorKind::NothingToInferFrom)
                .hint("Run it again once there are records, or write the CREATE TABLE yourself."));
        }
        Ok((scan, matched, sample.shapes))
    }

    fn untyped_side(&self, sample: &Sample) -> Option<Side> {
        let mut sides = self.decoding.matcher.items.iter().filter_map(|item| Some(item.path()?.side));
        sides.find(|&side| !sample.shapes.of(side).has_type())
    }

    /// Why no record gave a side its type, if any tried.
    fn only_fault(&self, sample: &Sample) -> Option<Error> {
        self.untyped_side(sample).and(sample.first_fault.clone())
    }

    fn infer(&mut self) -> Result<(Matched, Sample)> {
        let pass = Session::open(self.settings.clone())?.plan(&self.history)?;
        let mut records = pass.records();
        if pass.is_idle() {
            let logs = pass.plan.partitions().map(|partition| partition.log);
            records.jobs.iter_mut().zip(logs).for_each(|(job, log)| job.offsets = log.earliest..log.stable_end);
        }
        // A few bad records at the start must not hide the fields of the good ones behind them.
        const BAD_IN_SAMPLE: u64 = 100;
        let sample = self.decoding.survey(&records, records.bad_allowed().max(BAD_IN_SAMPLE))?;
        let (mut columns, mut matched) =
            self.decoding.matcher.infer(&sample.shapes, &self.decoding.reserved_names())?;
        for column in &mut columns {
            column.ty = self.settings.conversions.with_epochs(&column.name, column.ty.clone());
            matched.map.set_inferred(column);
        }
        let shape = Shape { columns, map: matched.map };
        Shape { columns: self.columns, map: matched.map } =
            Follower::of_sample(&self.decoding).follow(shape, &sample.records, &Cancel::default())?;
        self.add_own_columns();
        Ok((matched, sample))
    }

    fn add_own_columns(&mut self) {
        let mut own = self.decoding.own_columns();
        own.retain(|own| self.columns.iter().all(|column| !column.name.eq_ignore_ascii_case(&own.name)));
        self.columns.extend(own);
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

    /// Whether leaving columns undecoded could change which records count as bad, or which fields are rescued.
    pub fn needs_every_column(&self) -> bool {
        self.may_reject() || self.settings.properties.given(key::RESCUE_COLUMN).is_some()
    }

    fn may_reject(&self) -> bool {
        self.settings.reject_limit.allowance(u64::MAX) > 0
    }
}
