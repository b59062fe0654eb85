//! The schema and the spec that a pass's rows are written with.

use kafka_import_base::{Column, Result};

use super::evolve::{Evolution, Evolved, FIELDS_PROPERTY, KnownFields};
use super::ledger::from_stored;
use super::metadata::{Metadata, Update};
use super::partition::{Layout, Spec, Wanted};
use super::schema::{Field, Schema};
use super::table::Table;

/// Marks a table that an export has made.
pub(super) const CREATED_PROPERTY: &str = "kafka-import.created";

/// A table's fields, as exports know them.
pub(super) struct Shape {
    pub known: Option<KnownFields>,
    /// Under the names that the engine knows.
    pub view: Vec<Field>,
    /// Whether the first rows are still to fix its columns and partitions.
    pub is_provisional: bool,
}

/// How some columns go into a table.
pub(super) struct Fit {
    pub layout: Layout,
    pub known: KnownFields,
    /// What the table needs for it.
    pub updates: Vec<Update>,
}

impl Shape {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let metadata = &table.metadata;
        let known =
            metadata.properties.get(FIELDS_PROPERTY).map(|text| from_stored::<KnownFields>(FIELDS_PROPERTY, text));
        let known = known.transpose()?;
        let is_untouched = metadata.schemas.len() == 1 && metadata.spec().fields.is_empty() && !table.has_rows();
        Ok(Self {
            view: known.clone().unwrap_or_default().view(metadata.schema())?,
            is_provisional: known.is_none() && is_untouched && metadata.properties.contains_key(CREATED_PROPERTY),
            known,
        })
    }

    pub(super) fn fit(&self, metadata: &Metadata, columns: &[Column], partition_by: &[Wanted]) -> Result<Fit> {
        let (current, mut updates) = (metadata.schema(), Vec::new());
        let evolution = Evolution { last_column_id: metadata.last_column_id, is_free: self.is_provisional };
        let Evolved { fields, known, last_column_id } = evolution.evolve(current, &self.view, columns)?;
        let mut schema = Schema { fields, ..current.clone() };
        if schema != *current {
            // A catalog gives a schema that it has had before its old id.
            let same = metadata.schemas.iter().find(|old| old.fields == schema.fields && old.other == schema.other);
            let next = metadata.schemas.iter().map(|old| old.schema_id + 1).max().unwrap_or(0);
            schema.schema_id = same.map_or(next, |same| same.schema_id);
            updates.extend(same.is_none().then(|| Update::AddSchema { schema: schema.clone(), last_column_id }));
            updates.push(Update::SetCurrentSchema { schema_id: schema.schema_id });
        }
        let mut spec = metadata.spec().clone();
        if self.is_provisional && !partition_by.is_empty() {
            let spec_id = metadata.partition_specs.iter().map(|old| old.spec_id + 1).max().unwrap_or(0);
            spec = Spec::new(spec_id, partition_by, &schema, metadata.last_partition_id.max(999))?;
            updates.extend([Update::AddSpec { spec: spec.clone() }, Update::SetDefaultSpec { spec_id }]);
        }
        Ok(Fit { layout: Layout::new(schema, spec)?, known, updates })
    }
}

/// For a table that is not there yet.
pub(super) fn first_schema(columns: &[Column]) -> Result<Schema> {
    let (none, evolution) = (Schema::new(0, Vec::new()), Evolution { last_column_id: 0, is_free: true });
    Ok(Schema::new(0, evolution.evolve(&none, &[], columns)?.fields))
}
