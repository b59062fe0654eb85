//! An Iceberg table as an export's destination.
//!
//! Its metadata and manifests are written here: the `iceberg` crate brings a second Arrow, adds minutes to the first
//! build, and can neither commit conditionally nor merge, rewrite or widen.

mod avro;
mod catalog;
mod conform;
mod data_files;
mod datum;
mod draft;
mod evidence;
mod evolve;
mod ledger;
mod manifest;
mod manifest_list;
mod metadata;
mod partition;
mod place;
mod plan;
mod schema;
mod table;
mod transform;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use catalog::Catalog;
use data_files::DataFiles;
use draft::{Draft, name_of};
use evolve::{FIELDS_PROPERTY, KnownFields};
use kafka_import_base::{Cancel, Column, Error, Observer, Result};
use kafka_import_engine::{Evidence, ExportPass, ExportState, Exported, OriginColumn, ResumeFrom, Settings};
use kafka_import_request::Properties;
use ledger::Ledger;
use manifest::{DataFile, Entry};
use metadata::{Metadata, Texts, Update};
use partition::{Spec, Wanted};
pub use place::TablePlace;
use plan::{CREATED_PROPERTY, Fit, Shape};
use schema::Field;
use table::{Change, REJECTED, STAGING, Table, Totals, conflict};

use crate::append::Destination;
use crate::batches;
use crate::file_size::FileSize;
use crate::files::{Files, REJECTED_ENDING};
use crate::storage::Storage;

/// A table, or the place for one.
pub struct IcebergTable {
    name: String,
    catalog: Arc<dyn Catalog>,
    storage: Arc<Storage>,
    table: Option<Table>,
    partition_by: Vec<Wanted>,
    file_size: FileSize,
    stall_timeout: Duration,
    resume_from: ResumeFrom,
    cancel: Cancel,
}

/// The files of one pass.
pub struct Written {
    draft: Draft,
    /// `None` if there is no row.
    rows: Option<(Fit, Vec<DataFile>)>,
    rejected: Vec<String>,
}

impl IcebergTable {
    /// `properties` come with their connection. No `partition_by` means the spec that the table has.
    pub fn open(
        place: &TablePlace,
        (properties, settings): (&Properties, &Settings),
        partition_by: &[String],
        file_size: FileSize,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (partition_by, stall_timeout) = (Wanted::parse_all(partition_by)?, settings.broker.stall_timeout);
        let (catalog, storage) = place.open(properties, stall_timeout)?;
        let table = Table::load(&catalog, &storage, stall_timeout)?;
        let (name, resume_from, cancel) = (place.name().to_owned(), settings.resume_from, cancel.clone());
        Ok(Self { name, catalog, storage, table, partition_by, file_size, stall_timeout, resume_from, cancel })
    }

    /// Where its rejected records are, once it exists.
    pub fn rejected_folder(&self) -> Option<String> {
        self.table.as_ref().map(|table| table.metadata.folder(REJECTED))
    }

    /// A table must be there before its files, since it says where they go and gives the keys for that.
    fn create(&self, columns: &[Column]) -> Result<Table> {
        let origin = Vec::from_iter(OriginColumn::for_topics(false).map(OriginColumn::column));
        let schema = plan::first_schema(if columns.is_empty() { &origin } else { columns })?;
        if !columns.is_empty() {
            Spec::new(0, &self.partition_by, &schema, 0)?;
        }
        let properties = [
            (CREATED_PROPERTY, "true"),
            ("write.metadata.delete-after-commit.enabled", "true"),
            ("write.metadata.previous-versions-max", "20"),
        ];
        self.catalog.create(
            &self.storage,
            &schema,
            properties.map(|(name, value)| (name.into(), value.into())).into(),
        )?;
        Table::load(&self.catalog, &self.storage, self.stall_timeout)?
            .ok_or_else(|| Error::outage(format!("{} was created, and cannot be found", self.name)))
    }

    fn write_files(
        &self,
        table: &Table,
        draft: &Draft,
        pass: ExportPass,
        watchers: (&Cancel, &dyn Observer),
    ) -> Result<Stored> {
        let (metadata, file_bytes) = (&table.metadata, self.file_size.0);
        let (mut exported, rows) = if pass.columns.is_empty() {
            (batches::run(pass, false, watchers, |_| Ok(()))?, None)
        } else {
            let fit = Shape::of(table)?.fit(metadata, &pass.columns, &self.partition_by)?;
            let (layout, arrow) = (&fit.layout, fit.layout.schema.arrow());
            let files = Files::new(
                DataFiles::new(draft, metadata.folder_for("data"), &layout.schema),
                arrow.clone(),
                file_bytes,
            )?;
            let exported = batches::run(pass, false, watchers, |batch| {
                layout.split(&conform::conform(&batch, &arrow)?, |partition, rows| files.add(partition, rows))
            })?;
            let files = files.finish()?;
            (exported, (!files.is_empty()).then_some((fit, files)))
        };
        let staging =
            DataFiles { draft, folder: metadata.folder(STAGING), ending: REJECTED_ENDING.to_owned(), schema: None };
        let rejected = Files::of_batches(staging, &Vec::new(), &mut exported.rejected, file_bytes)?;
        Ok((exported, rows, rejected.iter().map(|file| name_of(&file.location).to_owned()).collect()))
    }
}

type Stored = (Exported, Option<(Fit, Vec<DataFile>)>, Vec<String>);

impl Destination for IcebergTable {
    type Written = Written;

    fn name(&self) -> String {
        self.name.clone()
    }

    fn state(&mut self) -> Result<(ExportState, Option<Evidence>)> {
        let Some(table) = &mut self.table else { return Ok((ExportState::default(), None)) };
        table.publish_rejected()?;
        let (shape, Ledger { checkpoints, is_descendant, .. }) = (Shape::of(table)?, table.ledger.clone());
        if shape.is_provisional {
            return Ok((ExportState { checkpoints, ..ExportState::default() }, None));
        }
        table.metadata.spec().check(&self.partition_by, table.metadata.schema(), &self.name)?;
        let (has_rows, by_table) = (table.has_rows(), self.resume_from == ResumeFrom::Table);
        if by_table && has_rows && table.newest_deletes().is_some() {
            return Err(Error::new(format!(
                "RESUME_FROM = 'table' cannot tell which rows of {} its delete files hide",
                self.name
            ))
            .hint("Compact the table with the engine that deleted them, or use RESUME_FROM = 'checkpoint'."));
        }
        let is_open = checkpoints.iter().any(|at| {
            at.doubt.is_some() || at.place.table_offset.is_some() && (!has_rows || at.place.next_offset.is_none())
        });
        let evidence = match by_table || is_open || !is_descendant || has_rows && checkpoints.is_empty() {
            true => Some(Evidence {
                has_rows,
                offsets: evidence::highest_offsets(table, &shape.view, &self.cancel)?,
                is_descendant,
            }),
            false => None,
        };
        let (columns, field_map) =
            (shape.view.iter().map(Field::column).collect(), shape.known.and_then(|known| known.field_map));
        Ok((ExportState { columns, field_map, checkpoints }, evidence))
    }

    fn write(&mut self, pass: ExportPass, cancel: &Cancel, observer: &dyn Observer) -> Result<(Exported, Written)> {
        if self.table.is_none() {
            let table = self.create(&pass.columns)?;
            let is_as_planned = table.metadata.snapshots.is_empty() && Shape::of(&table)?.is_provisional;
            self.table = Some(table);
            if !is_as_planned {
                return Err(conflict("it has made the table"));
            }
        }
        let table = self.table.as_ref().expect("it has been made");
        let draft = Draft::new(&table.metadata, &self.storage);
        let (exported, rows, rejected) =
            self.write_files(table, &draft, pass, (cancel, observer)).inspect_err(|_| draft.discard())?;
        Ok((exported, Written { draft, rows, rejected }))
    }

    fn commit(&mut self, Written { draft, rows, rejected }: Written, state: ExportState) -> Result<()> {
        let table = self.table.as_mut().expect("it was written to");
        let (before, planned_at) = (table.ledger.clone(), table.metadata.current_snapshot_id);
        if rows.is_none()
            && rejected.is_empty()
            && before.is_descendant
            && ledger::are_same(&before.checkpoints, &state.checkpoints)
        {
            return Ok(());
        }
        let (shape, had_rows) = (shape_of(&table.metadata), table.has_rows());
        let (mut manifests, mut added, mut updates) = (Vec::new(), Totals::default(), Vec::new());
        if let Some((fit, files)) = rows {
            added = Totals::of(files.iter());
            let entries = Vec::from_iter(files.into_iter().map(|file| Entry::added(draft.snapshot_id, file)));
            manifests.push(draft.manifest(&table.metadata, &entries, &fit.layout).inspect_err(|_| draft.discard())?);
            let known = ledger::to_stored(&KnownFields { field_map: state.field_map, ..fit.known });
            updates = fit.updates;
            updates.push(Update::SetProperties { updates: Texts::from([(FIELDS_PROPERTY.to_owned(), known)]) });
        }
        table.commit(&draft, |table| {
            if added.is_any() && shape_of(&table.metadata) != shape {
                return Err(conflict("it has changed the table's columns or partitions"));
            }
            let has_moved = table.metadata.current_snapshot_id != planned_at;
            if has_moved && (!table.ledger.is_descendant || had_rows && !table.has_rows()) {
                return Err(conflict("it has emptied the table, or rolled it back"));
            }
            let checkpoints = ledger::merge(&before.checkpoints, &state.checkpoints, &table.ledger.checkpoints)
                .ok_or_else(|| conflict("it has moved the checkpoint"))?;
            Ok(Change {
                operation: "append",
                manifests: manifests.iter().chain(&table.manifests).cloned().collect(),
                added,
                removed: Totals::default(),
                ledger: Ledger { checkpoints, is_descendant: true, rejected: rejected.clone() },
                updates: updates.iter().cloned().chain(upkeep::first_sweep(&table.metadata, &draft)?).collect(),
            })
        })?;
        table.publish_rejected().map_err(|error| {
            error.detail("The records are committed, and the next export publishes the rejected ones.")
        })
    }

    fn tidy(&mut self, cancel: &Cancel) -> Result<()> {
        self.table.as_mut().map_or(Ok(()), |table| upkeep::tidy(table, self.file_size, cancel))
    }
}

/// All that a pass's files, and its updates to the schema, rely on.
fn shape_of(metadata: &Metadata) -> impl PartialEq + use<> {
    let ids =
        [metadata.current_schema_id, metadata.last_column_id, metadata.default_spec_id, metadata.last_partition_id];
    (ids, metadata.schemas.len(), metadata.properties.get(FIELDS_PROPERTY).cloned())
}
