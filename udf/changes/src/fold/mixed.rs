//! Rows whose columns come from several changes, or from the table.

use std::rc::Rc;

use arrow_select::take::take;
use kafka_import_base::Result;

use super::Outcome;
use crate::layout::{Formats, invalid};
use crate::row_set::Cell;

#[derive(Clone)]
pub(super) struct Mixed {
    /// The row that has each column's value; `None` for the table's row with the key `base`.
    pub cells: Vec<Option<Rc<[u8]>>>,
    pub base: Box<[u8]>,
}

/// Puts each row together, and adds it to `outcome` with its rank.
pub(super) fn write(rows: &[(u64, Box<Mixed>)], formats: &Formats, outcome: &mut Outcome) -> Result<()> {
    let mut sources: Vec<&[u8]> = vec![&formats.null_row];
    let mut places = vec![Vec::with_capacity(rows.len()); formats.row.columns.len()];
    for (_, row) in rows {
        let first = sources.len();
        for (cell, places) in row.cells.iter().zip(&mut places) {
            let place =
                |source: &'_ Rc<[u8]>| sources[first..].iter().position(|known| std::ptr::eq(*known, &**source));
            places.push(match cell.as_ref().map(|source| (source, place(source))) {
                None => 0,
                Some((_, Some(place))) => (first + place) as u32,
                Some((source, None)) => {
                    sources.push(source);
                    sources.len() as u32 - 1
                }
            });
        }
    }
    let columns = formats.row.decode(&sources)?.into_iter().zip(places);
    let columns = columns.map(|(values, places)| take(&values, &arrow_array::UInt32Array::from(places), None));
    let encoded = formats.row.encode(&columns.collect::<Result<Vec<_>, _>>().map_err(invalid)?)?;
    rows.iter().enumerate().try_for_each(|(place, (rank, row))| {
        let values = Cell::Row(encoded.get(place));
        if row.cells.iter().all(Option::is_some) {
            return outcome.rows.push(*rank, &[values]);
        }
        let keeps: String = row.cells.iter().map(|cell| if cell.is_none() { '1' } else { '0' }).collect();
        outcome.patched.push(*rank, &[values, Cell::Row(&row.base), Cell::Text(Some(&keeps))])
    })
}
