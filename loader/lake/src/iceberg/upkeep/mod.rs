//! Keeps a table healthy, in one commit now and then that changes no row.

mod compact;
mod expire;
mod remove;

use kafka_import_base::{Cancel, ErrorKind, Result};

use super::draft::{Draft, now_ms};
use super::metadata::{Metadata, Texts, Update};
use super::table::{Change, SWEPT_BEFORE, Table, Totals, conflict};
use crate::file_size::FileSize;

/// It is due once this many manifests can be merged, or this many snapshots expired.
const DUE_AT: usize = 20;
const ORPHAN_AGE: &str = "kafka-import.orphan-age-ms";

fn orphan_age_ms(metadata: &Metadata) -> Result<i64> {
    Ok(metadata.property::<u32>(ORPHAN_AGE)?.map_or(86_400_000, i64::from))
}

/// Starts the clock for the first search for orphans.
pub(super) fn first_sweep(metadata: &Metadata, draft: &Draft) -> Result<Option<Update>> {
    let age = orphan_age_ms(metadata)?;
    Ok((!metadata.properties.contains_key(SWEPT_BEFORE)).then(|| swept_before(draft.started_ms - age)))
}

fn swept_before(time_ms: i64) -> Update {
    Update::SetProperties { updates: Texts::from([(SWEPT_BEFORE.to_owned(), time_ms.to_string())]) }
}

/// Does nothing unless it is due. It gives way to a rival, who may be doing the same.
pub(super) fn tidy(table: &mut Table, file_size: FileSize, cancel: &Cancel) -> Result<()> {
    let metadata = &table.metadata;
    if metadata.property("kafka-import.upkeep")? == Some(false) {
        return Ok(());
    }
    let (may_delete, age) = (metadata.property("gc.enabled")? != Some(false), orphan_age_ms(metadata)?);
    let expirable = |metadata: &Metadata| if may_delete { expire::expirable(metadata) } else { Ok(Vec::new()) };
    let sweeps = may_delete && metadata.property(SWEPT_BEFORE)?.is_some_and(|swept: i64| swept < now_ms() - 2 * age);
    let mergeable = compact::mergeable(table);
    if !sweeps && mergeable.len() < DUE_AT && expirable(metadata)?.len() < DUE_AT {
        return Ok(());
    }

    let draft = Draft::new(metadata, &table.storage);
    let (fence, deletes) = (draft.started_ms - age, table.newest_deletes());
    let rewrite = compact::rewrite(table, &draft, mergeable, file_size, cancel).inspect_err(|_| draft.discard())?;
    let expired = std::cell::RefCell::new(Vec::new());
    let committed = table.commit(&draft, |table| {
        if !table.ledger.is_descendant || table.newest_deletes() > deletes {
            return Err(conflict("it has deleted rows"));
        }
        let mut change = Change {
            operation: "append",
            manifests: table.manifests.clone(),
            added: Totals::default(),
            removed: Totals::default(),
            ledger: table.ledger.clone(),
            updates: Vec::new(),
        };
        rewrite.as_ref().map_or(Ok(()), |rewrite| rewrite.apply(&mut change))?;
        expired.replace(expirable(&table.metadata)?);
        let snapshot_ids = Vec::from_iter(expired.borrow().iter().map(|snapshot| snapshot.snapshot_id));
        change.updates.extend((!snapshot_ids.is_empty()).then_some(Update::RemoveSnapshots { snapshot_ids }));
        // From this commit on, no draft that began before the fence can be committed. Only then may its files go.
        let raises = sweeps && table.metadata.property(SWEPT_BEFORE)? < Some(fence);
        change.updates.extend(raises.then(|| swept_before(fence)));
        Ok(change)
    });
    match committed {
        Err(error) if error.kind == ErrorKind::Conflict => return Ok(()),
        committed => committed?,
    }
    remove::of_expired(table, &expired.into_inner())?;
    if sweeps { remove::orphans(table, fence) } else { Ok(()) }
}
