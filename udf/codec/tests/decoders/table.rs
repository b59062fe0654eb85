//! Decodes values into rows, as an import does. The fuzz targets use this too.

use std::sync::Arc;

use arrow_array::RecordBatch;
use kafka_import_base::{Column, ColumnType, OwnedHeaders, Record};
use kafka_import_codec::{
    Decoded, Feed, FieldHistory, FieldPath, Format, Payload, RowDecoder, RowLayout, Side, TimeOptions,
};

pub(crate) fn describe(format: &dyn Format, bytes: &[u8]) -> Decoded<ColumnType> {
    let payload = Payload { side: Side::Value, topic: "t", bytes, headers: &OwnedHeaders::new() };
    format.describe(payload, &mut FieldHistory::default())
}

pub(crate) struct Table(RowDecoder);

impl Table {
    pub(crate) fn new(format: Arc<dyn Format>, columns: impl IntoIterator<Item = (FieldPath, ColumnType)>) -> Self {
        let columns = columns.into_iter().map(|(path, ty)| (Column::new(path.to_string(), ty), Feed::Field(path)));
        let (formats, history) = ([(Side::Value, format)], FieldHistory::default());
        let layout = RowLayout::new(columns.collect(), &formats, &[], &history, TimeOptions::default());
        Self(RowDecoder::new(Arc::new(layout)))
    }

    /// One column, for the whole value.
    pub(crate) fn whole(format: Arc<dyn Format>, ty: ColumnType) -> Self {
        Self::new(format, [(FieldPath::whole(Side::Value), ty)])
    }

    pub(crate) fn push(&mut self, value: &[u8]) -> Decoded {
        let record =
            Record { offset: 0, timestamp: None, key: None, value: Some(value), headers: &OwnedHeaders::new() };
        self.0.push("t", 0, &record)
    }

    /// Arrow checks every offset, length and UTF-8 sequence here.
    pub(crate) fn finish(&mut self) -> RecordBatch {
        self.0.finish().unwrap()
    }

    /// Puts `suspect` between two good values, which must come out as they do without it. Says whether it was taken.
    pub(crate) fn check_neighbours(&mut self, good: &[u8], suspect: &[u8]) -> bool {
        self.push(good).unwrap();
        let alone = self.finish();
        self.push(good).unwrap();
        let taken = self.push(suspect).map_err(|fault| assert!(fault.is_bad_record())).is_ok();
        self.push(good).unwrap();
        let rows = self.finish();
        assert_eq!(rows.num_rows(), 2 + usize::from(taken));
        assert_eq!(rows.slice(0, 1), alone, "before {suspect:02x?}");
        assert_eq!(rows.slice(rows.num_rows() - 1, 1), alone, "after {suspect:02x?}");
        taken
    }
}
