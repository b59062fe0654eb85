//! `COPY ... TO 'topic' (FORMAT kafka)`, which `EXPORT` runs too.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use duckdb_neo::column_data_collection::ColumnDataCollection;
use duckdb_neo::connection::Context;
use duckdb_neo::copy_function::{CopyFunctionBuilder, CopyToBindInfo, CopyToFunctionCallbacks};
use duckdb_neo::extension::Extension;
use kafka_import_base::{Column, Error, lock};
use kafka_import_codec::Part;
use kafka_import_engine::{Encoded, Layout, Publication, Publish};
use kafka_import_request::{Properties, key};
use kafka_import_tables::{Exports, Intake};

use crate::arguments::text;
use crate::guard::{guarded, guarded_access};
use crate::types;
use crate::vectors::Flat;

/// One vector's worth, so that wide rows take little memory.
const BATCH_ROWS: usize = 2048;

struct CopyToKafka(Arc<Exports>);

struct Bound {
    origin: Origin,
    path: String,
    columns: Vec<Column>,
    row: Part,
}

enum Origin {
    /// An `EXPORT`, by the id of its run.
    Export(String),
    Typed(Box<Publish>),
}

pub(crate) fn register(extension: &Extension, exports: &Arc<Exports>) -> duckdb_neo::Result<()> {
    CopyFunctionBuilder::new("kafka", CopyToKafka(exports.clone())).register(extension)
}

impl Origin {
    fn new(topic: &str, mut options: Vec<(String, String)>) -> Result<Self, Error> {
        if let [(name, run)] = &options[..]
            && name.eq_ignore_ascii_case("RUN")
        {
            return Ok(Self::Export(run.clone()));
        }
        let own = Properties::parse(options.clone())?;
        own.refuse(&[key::TOPIC_NAME], "COPY", "Its topic stands after TO.")?;
        let of_export = [key::EXPORT_NAME, key::CURSOR_COLUMN, key::CDC_FORMAT];
        own.refuse(&of_export, "COPY", "Write an EXPORT, in stock DuckDB inside PRAGMA kafka_sql($$ ... $$).")?;
        options.push((key::TOPIC_NAME.to_string(), topic.to_owned()));
        let request = Publish::new(&Properties::parse(options)?)?;
        request.properties.refuse(&of_export, "COPY", "Take it out of the connection.")?;
        Ok(Self::Typed(Box::new(request)))
    }
}

impl CopyToFunctionCallbacks for CopyToKafka {
    type BindData = Bound;
    /// `finalize` takes the intake out.
    type InitData = (Layout, Mutex<Option<Intake>>);
    type BatchData = Encoded;

    fn bind(&self, context: &Context, info: &CopyToBindInfo) -> duckdb_neo::Result<Bound> {
        guarded_access(context, || {
            let (mut options, mut columns, path) = (Vec::new(), Vec::new(), info.file_path()?);
            for (name, value) in info.options()? {
                options.extend(text(context, Some(&value))?.map(|value| (name, value)));
            }
            for place in 0..info.column_count()? {
                let (name, ty) = info.get_column(place)?;
                columns.push(Column::new(name, types::exported(context, name, &ty)?));
            }
            Ok(Bound { origin: Origin::new(&path, options)?, path, row: Part::of_row(&columns), columns })
        })
    }

    fn batch_size(&self, _: &Context, _: &Bound) -> duckdb_neo::Result<Option<NonZeroUsize>> {
        Ok(NonZeroUsize::new(BATCH_ROWS))
    }

    fn init(&self, context: &Context, bound: &Bound, path: &str) -> duckdb_neo::Result<Self::InitData> {
        guarded_access(context, || {
            // Each file would be a transaction of its own, and DuckDB would fail to rename it after the commit.
            if path != bound.path {
                return Err(Error::new(format!("DuckDB takes '{}' for a file or a folder here", bound.path))
                    .hint("Leave out options for files, such as PARTITION_BY. If a file has the topic's name, write an EXPORT.")
                    .into());
            }
            let (layout, intake) = match &bound.origin {
                Origin::Export(run) => self.0.open(run, &bound.columns)?,
                Origin::Typed(request) => Intake::sending(Publication::open((**request).clone())?, &bound.columns)?,
            };
            Ok((layout, Mutex::new(Some(intake))))
        })
    }

    fn batch(
        &self,
        context: &Context,
        bound: &Bound,
        (layout, _): &Self::InitData,
        input: &ColumnDataCollection<'_>,
    ) -> duckdb_neo::Result<Encoded> {
        guarded(|| {
            let (mut encoded, mut scan) = (Encoded::default(), input.to_scan(context)?);
            while let Some(chunk) = scan.next_chunk()? {
                encoded.add(layout, &Flat::of_chunk(&chunk, &bound.row)?, chunk.row_count()?);
            }
            Ok(encoded)
        })
    }

    fn flush(
        &self,
        _: &Context,
        _: &Bound,
        (_, intake): &Self::InitData,
        _: &ColumnDataCollection<'_>,
        encoded: &mut Encoded,
    ) -> duckdb_neo::Result<()> {
        guarded(|| Ok(lock(intake).as_mut().ok_or_else(ended)?.take(&std::mem::take(encoded))?))
    }

    fn finalize(&self, _: &Context, bound: &Bound, (_, intake): &Self::InitData) -> duckdb_neo::Result<()> {
        guarded(|| {
            let run = if let Origin::Export(run) = &bound.origin { Some(&**run) } else { None };
            Ok(self.0.close(run, lock(intake).take().ok_or_else(ended)?)?)
        })
    }
}

fn ended() -> Error {
    Error::new("this COPY has ended already")
}
