//! `kafka_import`: each of DuckDB's threads takes the batches of one lane of a scan.

use std::sync::{Arc, Mutex};

use duckdb_neo::bind_arguments::BindArgument;
use duckdb_neo::connection::Context;
use duckdb_neo::data_chunk::DataChunkRef;
use duckdb_neo::extension::Extension;
use duckdb_neo::table_function::{
    BindFunctionHandle, ExecColumnInfo, InitColumnData, OrderPreservation, PushdownData, TableFilterPushdownCallbacks,
    TableFunctionBuilder, TableFunctionCallbacks,
};
use duckdb_neo::value::Value;
use duckdb_neo::vector::Unknown;
use duckdb_neo::{DuckDBType, ToValue};
use kafka_import_base::{Column, lock};
use kafka_import_engine::{BareScan, Narrowing, Polled, Share, SparkTask, Tap};
use kafka_import_tables::Imports;

use crate::arguments::{self, documented, optional, text, with_properties};
use crate::guard::{Outcome, guarded, guarded_access};
use crate::{arrow, filters, types};

/// The last column of a scan into a table: true in a row that only lets DuckDB look for an interrupt.
const WAITING: &str = "_kafka_waiting";

struct KafkaImport {
    imports: Arc<Imports>,
}

pub(crate) fn register(extension: &Extension, imports: &Arc<Imports>) -> duckdb_neo::Result<()> {
    let signature = documented(
        "A topic's records as typed rows, with their partition and offset. It stores nothing.",
        "FROM kafka_import(BOOTSTRAP_SERVERS = 'localhost:9092', TOPIC_NAME = 'sales', RECORD_VALUE_FORMAT = 'json')",
    );
    let signature = with_properties(signature).param(optional("SPARK_TASK")).param(optional("RUN"));
    TableFunctionBuilder::new("kafka_import", signature, KafkaImport { imports: imports.clone() })
        .with_projection_pushdown(true)
        .with_filter_pushdown()
        .with_progress()
        .register(extension)
}

enum Bound {
    /// With the run's id.
    Table(String, Vec<Column>),
    Bare(Arc<BareScan>, Mutex<Narrowing>),
    Spark(Arc<SparkTask>),
}

struct Running {
    share: Share,
    /// For each vector of the output, its column in a batch; `None` for [`WAITING`].
    vectors: Vec<Option<usize>>,
}

#[derive(Default)]
struct ThreadState {
    tap: Option<Tap>,
    /// What is left of the tap's last batch.
    chunks: std::vec::IntoIter<arrow::Chunk>,
}

impl TableFunctionCallbacks for KafkaImport {
    type BindData = Bound;
    type GlobalState = Running;
    type LocalState = ThreadState;

    fn bind(
        &self,
        context: &Context,
        arguments: Vec<BindArgument>,
        result: BindFunctionHandle<'_>,
    ) -> duckdb_neo::Result<Bound> {
        guarded_access(context, || {
            let [.., task, run] = &arguments[..] else { unreachable!("the signature ends in these two") };
            let (task, run) = (text(context, task.value.as_ref())?, text(context, run.value.as_ref())?);
            let of_table = run.as_ref().map(|run| self.imports.scanned_columns(run)).transpose()?.flatten();
            let bound = match (run.clone().zip(of_table), task) {
                (Some((run, columns)), _) => Bound::Table(run, columns),
                (None, Some(task)) => Bound::Spark(Arc::new(SparkTask::parse(&task)?)),
                (None, None) => {
                    let (properties, resumed) = (
                        arguments::properties(context, &arguments)?,
                        run.map(|run| self.imports.history(&run)).transpose()?,
                    );
                    Bound::Bare(
                        Arc::new(BareScan::bind(&properties, resumed, &|text| types::read(context, text))?),
                        Mutex::default(),
                    )
                }
            };
            let columns = match &bound {
                Bound::Table(_, columns) => &columns[..],
                Bound::Bare(scan, _) => &scan.columns,
                Bound::Spark(task) => task.columns(),
            };
            for (column, ty) in columns.iter().zip(arrow::types(context, columns)?) {
                result.add_result_column(&column.name, &ty)?;
            }
            if let Bound::Table(..) = bound {
                result.add_result_column(WAITING, &bool::logical_type(context)?)?;
            }
            // This is what makes the insert parallel.
            result.set_order(OrderPreservation::None)?;
            Ok(bound)
        })
    }

    fn init_global_state(
        &self,
        bound: &Bound,
        context: &Context,
        used: InitColumnData<'_>,
    ) -> duckdb_neo::Result<(Option<Running>, Option<usize>)> {
        guarded_access(context, || {
            let threads = text(context, Some(&context.config()?.get_value("threads")?.0))?
                .and_then(|text| text.parse().ok())
                .unwrap_or(1);
            let used = (0..used.count()?).map(|place| used.get_column_index(place)).collect::<Result<Vec<_>, _>>()?;
            let running = match bound {
                Bound::Table(run, columns) => Running {
                    share: self.imports.scan(run, threads)?,
                    vectors: used.iter().map(|&column| (column < columns.len()).then_some(column)).collect(),
                },
                Bound::Spark(task) => {
                    Running { share: task.start(threads), vectors: used.into_iter().map(Some).collect() }
                }
                Bound::Bare(scan, narrowing) => {
                    let mut decoded =
                        if scan.needs_every_column() { Vec::from_iter(0..scan.columns.len()) } else { used.clone() };
                    decoded.sort_unstable();
                    decoded.dedup();
                    let vectors = used.iter().map(|column| decoded.binary_search(column).ok()).collect();
                    Running { share: scan.start(&decoded, lock(narrowing).clone(), threads), vectors }
                }
            };
            let threads = running.share.threads();
            Ok((Some(running), Some(threads)))
        })
    }

    fn init_local_state(
        &self,
        _: &Bound,
        _: Option<&Running>,
        _: &Context,
        _: InitColumnData<'_>,
    ) -> duckdb_neo::Result<Option<ThreadState>> {
        Ok(Some(ThreadState::default()))
    }

    fn progress(&self, _: &Bound, running: Option<&Running>, _: &Context) -> duckdb_neo::Result<Option<f64>> {
        Ok(running.map(|running| running.share.progress()))
    }

    fn exec(
        &self,
        bound: &Bound,
        running: Option<&Running>,
        state: Option<&mut ThreadState>,
        context: &Context,
        mut output: DataChunkRef<'_>,
        _: ExecColumnInfo<'_>,
    ) -> duckdb_neo::Result<()> {
        guarded(|| {
            let (running, ThreadState { tap, chunks }) = running.zip(state).expect("the scan was initialised");
            let tap = match tap {
                Some(tap) => tap,
                None => tap.insert(running.share.tap()?),
            };
            loop {
                if let Some(chunk) = chunks.next() {
                    chunk.hand_over(&running.vectors, &mut output)?;
                    return mark(context, &running.vectors, chunk.rows, false, &mut output);
                }
                let reworded =
                    |error| if matches!(bound, Bound::Spark(_)) { SparkTask::reworded(error) } else { error };
                match tap.poll().map_err(reworded)? {
                    Polled::Batch(batch) => *chunks = arrow::chunks(context, batch)?.into_iter(),
                    Polled::Waiting if matches!(bound, Bound::Table(..)) => {
                        return mark(context, &running.vectors, 1, true, &mut output);
                    }
                    Polled::Waiting => {}
                    Polled::End => return Ok(()),
                }
            }
        })
    }
}

/// Fills the [`WAITING`] vector and, while waiting, all the others with NULL.
fn mark(
    context: &Context,
    vectors: &[Option<usize>],
    rows: usize,
    is_waiting: bool,
    output: &mut DataChunkRef,
) -> Outcome<()> {
    for (place, column) in vectors.iter().enumerate().filter(|(_, column)| is_waiting || column.is_none()) {
        let vector = output.get_vector_at_mut::<Unknown>(place)?;
        let value =
            if column.is_none() { is_waiting.value(context)? } else { Value::null(context, vector.logical_type())? };
        vector.make_constant(value, rows)?;
    }
    Ok(())
}

impl TableFilterPushdownCallbacks for KafkaImport {
    fn pushdown_filter(&self, bound: &Bound, context: &Context, offered: PushdownData<'_>) -> duckdb_neo::Result<()> {
        guarded(|| {
            if let Bound::Bare(scan, narrowing) = bound {
                *lock(narrowing) = filters::narrowing(context, &offered, &scan.columns)?;
            }
            Ok(())
        })
    }
}
