//! A destination in memory, which keeps what a table and its bookkeeping would.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use kafka_import_base::{Column, ColumnType, Result};
use kafka_import_codec::FieldMap;
use kafka_import_engine::{Decoding, History, PartitionReport, Pass, Polled, Scan, Session, Settings};
use kafka_import_request::Properties;

use crate::memory::{Memory, TOPIC};

pub(crate) type Row = Vec<Option<i64>>;

pub(crate) fn session(source: &Memory, more: &[(&str, &str)]) -> Session {
    let usual = [("BOOTSTRAP_SERVERS", "localhost:1"), ("TOPIC_NAME", TOPIC), ("RECORD_VALUE_FORMAT", "json")];
    let properties = Properties::parse(more.iter().copied()).unwrap().over(Properties::parse(usual).unwrap());
    Session::with_source(Settings::new(properties).unwrap(), Arc::new(source.clone()))
}

/// All of its columns are BIGINT.
pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub history: History,
    map: Option<FieldMap>,
}

impl Table {
    pub(crate) fn new(names: &[&str]) -> Self {
        let columns = names.iter().map(|&name| Column::new(name, ColumnType::BIGINT)).collect();
        Self { columns, rows: Vec::new(), history: History::default(), map: None }
    }

    /// The first column, sorted.
    pub(crate) fn ids(&self) -> Vec<i64> {
        let mut ids: Vec<_> = self.rows.iter().map(|row| row[0].unwrap()).collect();
        ids.sort();
        ids
    }

    pub(crate) fn import(&mut self, source: &Memory, more: &[(&str, &str)]) -> Result<Vec<PartitionReport>> {
        let session = session(source, more);
        self.take(&session, session.plan(&self.history)?)
    }

    /// Stores the pass's rows with its commit, or nothing.
    pub(crate) fn take(&mut self, session: &Session, pass: Pass) -> Result<Vec<PartitionReport>> {
        let decoding = Decoding::new(session.settings(), None)?;
        let matched = decoding.fit(&self.columns, self.map.as_ref(), &pass.records())?;
        let layout = decoding.layout(&self.columns, &matched.map, true);
        let scan = Scan::start(1, || Ok(pass.scan(layout)));
        let (mut tap, mut rows) = (scan.batches().tap()?, Vec::<Row>::new());
        loop {
            match tap.poll()? {
                Polled::Batch(batch) => rows.extend((0..batch.num_rows()).map(|row| {
                    let cell = |column: &arrow_array::ArrayRef| column.as_primitive::<Int64Type>().iter().nth(row)?;
                    batch.columns().iter().map(cell).collect()
                })),
                Polled::Waiting => {}
                Polled::End => break,
            }
        }
        let commit = scan.finish()?;
        self.rows.extend(rows);
        (self.history.checkpoints, self.history.has_rows) = (commit.checkpoints(false), !self.rows.is_empty());
        self.map = matched.is_settled.then_some(matched.map).or(self.map.take());
        Ok(commit.report())
    }
}
