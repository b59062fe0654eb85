//! Columns that follow their records: a new field gets one, and a value that does not fit widens its own.
//!
//! Records are decoded again and again, until a whole round changes nothing.

mod new_fields;

use std::collections::HashSet;
use std::sync::Arc;

use kafka_import_base::{Cancel, Column, ColumnType, PartitionId, Record, Result, Spool};
use kafka_import_codec::{Conversions, FieldMap, Misfit, NewFields, RowDecoder};
use kafka_import_request::OnNewField;

use crate::decoding::Decoding;
use crate::scan::Rejects;

/// Columns, and the fields that feed them.
#[derive(Clone)]
pub struct Shape {
    pub columns: Vec<Column>,
    pub map: FieldMap,
}

/// A column, and the way to a part of its type.
pub type TypePlace = (usize, Vec<usize>);

/// Finds the columns that some records need.
pub struct Follower<'a> {
    decoding: &'a Decoding,
    adds: bool,
    widens: bool,
    /// The columns that are there already. Any type beyond them is free to change.
    existing: &'a [Column],
    /// The names that a new column cannot have, in lower case.
    taken: HashSet<String>,
    /// Where the table has values that the type which fits the records best would change.
    cautious: &'a [TypePlace],
    /// Whether the existing columns are in files that cannot be rewritten.
    only_promotes: bool,
}

impl<'a> Follower<'a> {
    /// For columns that have just been inferred.
    pub(crate) fn of_sample(decoding: &'a Decoding) -> Self {
        let taken = HashSet::new();
        Self { decoding, adds: false, widens: true, existing: &[], taken, cautious: &[], only_promotes: false }
    }

    /// For a table that has the columns called `names`, of which the `existing` ones are filled.
    pub fn of_table<'n>(
        decoding: &'a Decoding,
        existing: &'a [Column],
        names: impl Iterator<Item = &'n str>,
        cautious: &'a [TypePlace],
    ) -> Self {
        let (adds, widens) = (decoding.settings.on_new_field == OnNewField::Add, decoding.settings.widens_columns);
        let taken = names.map(str::to_ascii_lowercase).chain(decoding.reserved_names()).collect();
        Self { decoding, adds, widens, existing, taken, cautious, only_promotes: false }
    }

    /// For a lake's table with these `columns`, of which the `existing` ones are in its files.
    pub(crate) fn of_files(decoding: &'a Decoding, existing: &'a [Column], columns: &[Column]) -> Self {
        let names = columns.iter().map(|column| column.name.as_str());
        Self { only_promotes: true, ..Self::of_table(decoding, existing, names, &[]) }
    }

    pub fn follow(mut self, mut shape: Shape, records: &Arc<Spool>, cancel: &Cancel) -> Result<Shape> {
        let skipped = Rejects::new(&self.decoding.settings);
        loop {
            let (before, mut decoder, mut found) = (shape.columns.clone(), self.decoder(&shape), NewFields::default());
            for (id, _) in records.partitions() {
                let mut reader = records.reader(&id);
                while let Some((record, _)) = reader.advance()? {
                    if skipped.skips(&id, record.offset) {
                        continue;
                    }
                    if let Some(wider) = self.widened_for(&shape, &mut decoder, &id, &record)? {
                        shape = wider;
                        gather(&mut found, std::mem::replace(&mut decoder, self.decoder(&shape)));
                    }
                    if decoder.rows() >= 2048 || decoder.bytes() >= 2 << 20 {
                        cancel.check()?;
                        decoder.finish()?;
                    }
                }
            }
            gather(&mut found, decoder);
            if self.adds {
                self.add_fields(&mut shape, &found)?;
            }
            if shape.columns == before {
                return Ok(shape);
            }
        }
    }

    fn decoder(&self, shape: &Shape) -> RowDecoder {
        let conversions = Conversions { keeps_time_digits: true, ..self.decoding.settings.conversions.clone() };
        RowDecoder::new(self.decoding.layout_with(&shape.columns, &shape.map, true, conversions))
    }

    /// The columns that take the record, if `shape` does not and any may. One that stays bad widens nothing.
    fn widened_for(
        &self,
        shape: &Shape,
        decoder: &mut RowDecoder,
        id: &PartitionId,
        record: &Record,
    ) -> Result<Option<Shape>> {
        let (mut outcome, mut wider) = (decoder.push(&id.topic, id.partition, record), None::<Shape>);
        loop {
            let fault = match outcome {
                Ok(_) => return Ok(wider),
                Err(fault) if fault.is_bad_record() => fault,
                Err(fault) => return Err(fault.error().clone()),
            };
            let Some(misfit) = fault.misfit() else { return Ok(None) };
            let wider = wider.get_or_insert_with(|| shape.clone());
            let Some(ty) = self.type_for(wider, misfit) else { return Ok(None) };
            wider.change(misfit.column, |column| column.part_mut(&misfit.part).map(|part| *part = ty));
            outcome = self.decoder(wider).push(&id.topic, id.partition, record);
        }
    }

    /// The next type to try. It differs from the present one.
    fn type_for(&self, shape: &Shape, Misfit { column, part, wanted }: &Misfit) -> Option<ColumnType> {
        use ColumnType::*;
        let present = shape.columns[*column].ty.part(part)?;
        let Some(old) = self.existing.get(*column).and_then(|old| old.ty.part(part)) else {
            return Some(wanted.clone());
        };
        let is_cautious = self.cautious.contains(&(*column, part.clone()));
        let ty = match (present, wanted) {
            _ if !self.widens || self.decoding.own_feed(&shape.columns[*column].name).is_some() => return None,
            _ if self.only_promotes => {
                return present.promoted_for(wanted).filter(|_| !is_in_key(&shape.columns[*column].ty, part));
            }
            _ if wanted.surely_holds(old) => wanted.clone(),
            // The fractions that are stored need places too.
            (Float | Double, &Decimal { precision, scale }) if !is_cautious => {
                Decimal { precision, scale: scale.max(18) }
            }
            _ if !is_cautious => wanted.clone(),
            (Integer { bytes: ..16, .. }, Double) => ColumnType::decimal(present.digits()?.0.into(), 0),
            _ if shape.map.is_inferred(&shape.columns[*column]) => Text,
            _ => return None,
        };
        Some(ty).filter(|ty| ty != present)
    }
}

impl Shape {
    /// Changes a column's type. One that was inferred stays so.
    pub(crate) fn change<T>(&mut self, number: usize, change: impl FnOnce(&mut ColumnType) -> T) -> T {
        let column = &mut self.columns[number];
        let (was_inferred, result) = (self.map.is_inferred(column), change(&mut column.ty));
        if was_inferred {
            self.map.set_inferred(column);
        }
        result
    }
}

fn is_in_key(ty: &ColumnType, place: &[usize]) -> bool {
    (0..place.len()).any(|depth| place[depth] == 0 && matches!(ty.part(&place[..depth]), Some(ColumnType::Map { .. })))
}

fn gather(found: &mut NewFields, decoder: RowDecoder) {
    decoder.new_fields.0.into_iter().for_each(|(path, ty)| found.add(&path, ty));
}
