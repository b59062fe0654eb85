//! Table functions whose rows are at hand: the listings, `kafka_run_rows` and `kafka_change_rows`.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use duckdb_neo::bind_arguments::BindArgument;
use duckdb_neo::connection::Context;
use duckdb_neo::data_chunk::DataChunkRef;
use duckdb_neo::extension::Extension;
use duckdb_neo::signature::FunctionParameter;
use duckdb_neo::table_function::{
    BindFunctionHandle, ExecColumnInfo, InitColumnData, OrderPreservation, TableFunctionBuilder, TableFunctionCallbacks,
};
use kafka_import_base::{Result, lock};
use kafka_import_engine::Batches;
use kafka_import_tables::{Imports, LISTINGS, Listing, Output, Rows};

use crate::arguments::{self, documented, text, with_properties};
use crate::arrow::{self, CHUNK_ROWS};
use crate::guard::{guarded, guarded_access};

enum RowsFunction {
    Listing(&'static Listing),
    RunRows(Arc<Imports>),
    RowSet(Arc<Imports>),
}

pub(crate) fn register(extension: &Extension, imports: &Arc<Imports>) -> duckdb_neo::Result<()> {
    for listing in LISTINGS {
        let signature = with_properties(documented(listing.description, listing.example));
        TableFunctionBuilder::new(listing.name, signature, RowsFunction::Listing(listing)).register(extension)?;
    }
    let generated = [
        ("kafka_run_rows", RowsFunction::RunRows(imports.clone())),
        ("kafka_change_rows", RowsFunction::RowSet(imports.clone())),
    ];
    generated.into_iter().try_for_each(|(name, function)| {
        let signature = documented("For the SQL that kafka_consumer generates.", "")
            .param(FunctionParameter::new::<String>("run"))
            .param(FunctionParameter::new::<String>("rows"));
        TableFunctionBuilder::new(name, signature, function).register(extension)
    })
}

/// Binding can be repeated, so the rows are made only when the query runs.
type Open = Box<dyn Fn() -> Result<Batches> + Send + Sync>;

/// Each thread of an insert fills row groups of its own.
const ROW_GROUP_ROWS: u64 = 122_880;

struct Cursor {
    batches: Batches,
    /// What is left of a batch that was too long for one chunk.
    rest: Option<RecordBatch>,
}

impl TableFunctionCallbacks for RowsFunction {
    /// With the most threads that may read.
    type BindData = (Open, usize);
    type GlobalState = Mutex<Cursor>;
    type LocalState = ();

    fn bind(
        &self,
        context: &Context,
        arguments: Vec<BindArgument>,
        result: BindFunctionHandle<'_>,
    ) -> duckdb_neo::Result<Self::BindData> {
        guarded_access(context, || {
            let argument = |index: usize| text(context, arguments[index].value.as_ref()).map(Option::unwrap_or_default);
            let mut threads = 1;
            let (columns, open): (_, Open) = match self {
                &Self::Listing(listing) => {
                    let properties = arguments::properties(context, &arguments)?;
                    let open = move || {
                        let mut rows = Rows::new(&(listing.columns)());
                        (listing.fill)(&properties, &mut rows)?;
                        rows.finish()
                    };
                    ((listing.columns)(), Box::new(open))
                }
                Self::RowSet(imports) => {
                    let row_set = imports.row_set(&argument(0)?, &argument(1)?)?;
                    if row_set.is_unordered {
                        result.set_order(OrderPreservation::None)?;
                        threads = 1 + (row_set.len() / ROW_GROUP_ROWS) as usize;
                    }
                    (row_set.columns(), Box::new(move || Ok(row_set.clone().batches())))
                }
                Self::RunRows(imports) => {
                    let (imports, run, output) = (imports.clone(), argument(0)?, Output::named(&argument(1)?)?);
                    (imports.columns(&run, output)?, Box::new(move || imports.rows(&run, output)))
                }
            };
            for (column, ty) in columns.iter().zip(arrow::types(context, &columns)?) {
                result.add_result_column(&column.name, &ty)?;
            }
            Ok((open, threads))
        })
    }

    fn init_global_state(
        &self,
        (open, threads): &Self::BindData,
        context: &Context,
        _: InitColumnData<'_>,
    ) -> duckdb_neo::Result<(Option<Self::GlobalState>, Option<usize>)> {
        guarded_access(context, || Ok((Some(Mutex::new(Cursor { batches: open()?, rest: None })), Some(*threads))))
    }

    fn exec(
        &self,
        _: &Self::BindData,
        cursor: Option<&Self::GlobalState>,
        _: Option<&mut ()>,
        context: &Context,
        mut output: DataChunkRef<'_>,
        _: ExecColumnInfo<'_>,
    ) -> duckdb_neo::Result<()> {
        guarded(|| {
            let mut guard = lock(cursor.expect("the scan was initialised"));
            let cursor = &mut *guard;
            let has_rows = |batch: &Result<RecordBatch>| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0);
            let Some(batch) =
                cursor.rest.take().map(Ok).into_iter().chain(&mut cursor.batches).find(has_rows).transpose()?
            else {
                return Ok(());
            };
            let rows = batch.num_rows().min(CHUNK_ROWS);
            cursor.rest = Some(batch.slice(rows, batch.num_rows() - rows));
            drop(guard);
            arrow::hand_over(
                context,
                batch.slice(0, rows),
                &Vec::from_iter((0..batch.num_columns()).map(Some)),
                &mut output,
            )
        })
    }
}
