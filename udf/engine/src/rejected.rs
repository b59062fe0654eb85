//! Records that were set aside, as rows.

use std::sync::Arc;

use kafka_import_base::{Column, ColumnType, Spool};
use kafka_import_codec::{Batches, Cell, Rows};

/// The columns of a record that was set aside.
pub fn rejected_columns() -> Vec<Column> {
    use ColumnType::{Blob, Struct, Text};
    let headers = ColumnType::list(Struct(["name", "value"].map(|name| (name.to_owned(), Blob)).into()));
    let columns = [
        ("kafka_topic", Text),
        ("topic_id", Text),
        ("kafka_partition", ColumnType::INTEGER),
        ("kafka_offset", ColumnType::BIGINT),
        ("field", Text),
        ("error", Text),
        ("key", Blob),
        ("value", Blob),
        ("headers", headers),
        ("timestamp_ms", ColumnType::BIGINT),
    ];
    columns.map(|(name, ty)| Column::new(name, ty)).into()
}

/// Each row starts with the texts in `leading`, under their names.
pub fn rejected_rows(spool: Arc<Spool>, leading: Vec<(&'static str, String)>) -> Batches {
    let mut readers: Vec<_> = spool.partitions().into_iter().rev().map(|(id, _)| (spool.reader(&id), id)).collect();
    let mut rows = Rows::new(
        &[leading.iter().map(|(name, _)| Column::new(*name, ColumnType::Text)).collect(), rejected_columns()].concat(),
    );
    let mut next_batch = move || {
        if readers.is_empty() {
            return Ok(None);
        }
        while let (Some((reader, id)), false) = (readers.last_mut(), rows.is_full()) {
            let Some((record, reason)) = reader.advance()? else {
                readers.pop();
                continue;
            };
            let place = [(&id.topic).into(), id.topic_id.as_ref().into(), id.partition.into(), record.offset.into()];
            let why = [Some(reason.field).filter(|field| !field.is_empty()).into(), reason.error.into()];
            let bytes =
                [record.key.into(), record.value.into(), Cell::Headers(record.headers), record.timestamp.into()];
            let leading: Vec<Cell> = leading.iter().map(|(_, text)| text.into()).collect();
            rows.push(&[&leading, &place[..], &why, &bytes].concat())?;
        }
        rows.take().map(Some)
    };
    Box::new(std::iter::from_fn(move || next_batch().transpose()))
}
