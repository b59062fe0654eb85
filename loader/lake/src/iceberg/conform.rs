//! Gives the engine's batches the table's names, ids and rules. No value is copied, but into a `fixed`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch, StructArray};
use arrow_schema::{ArrowError, DataType, Field, Fields, SchemaRef};
use kafka_import_base::{Error, Result};

/// The columns are in the schema's order.
pub(super) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |(array, field): (&ArrayRef, &Arc<Field>)| {
        conformed(array, field).map_err(|error| {
            Error::new(format!("a record does not fit column \"{}\"", field.name()))
                .detail(error.to_string())
                .hint("What the table requires must not be NULL, and a fixed must have its length.")
        })
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    RecordBatch::try_new(schema.clone(), columns)
        .map_err(|error| Error::new("a record does not fit the table").detail(error.to_string()))
}

fn conformed(array: &ArrayRef, field: &Field) -> Result<ArrayRef, ArrowError> {
    Ok(match field.data_type() {
        DataType::Struct(members) => Arc::new(members_of(array.as_struct(), members)?),
        DataType::List(element) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(element.clone(), offsets, conformed(&values, element)?, nulls)?)
        }
        DataType::Map(entry, _) => {
            let (_, offsets, entries, nulls, _) = array.as_map().clone().into_parts();
            let entries = conformed(&(Arc::new(entries) as ArrayRef), entry)?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        &DataType::FixedSizeBinary(length) if *array.data_type() == DataType::Binary => {
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(array.as_binary::<i32>().iter(), length)?)
        }
        _ => array.clone(),
    })
}

fn members_of(array: &StructArray, members: &Fields) -> Result<StructArray, ArrowError> {
    let columns = array.columns().iter().zip(members).map(|(column, member)| conformed(column, member));
    StructArray::try_new(members.clone(), columns.collect::<Result<_, _>>()?, array.nulls().cloned())
}
