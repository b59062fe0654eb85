//! Which of its own snapshots an export lets go.

use std::collections::HashSet;

use kafka_import_base::Result;

use crate::iceberg::draft::now_ms;
use crate::iceberg::ledger::is_own;
use crate::iceberg::metadata::{MAIN, Metadata, Snapshot};

/// Iceberg's own default is five days' worth, which at a commit every few seconds no metadata file can hold.
const KEPT: i64 = 100;

/// Oldest first. It keeps what a tag or another branch needs, and what the table's settings for expiry ask for.
pub(super) fn expirable(metadata: &Metadata) -> Result<Vec<Snapshot>> {
    let setting = |name: &str| match metadata.refs.get(MAIN).and_then(|main| main.other.get(name)?.as_i64()) {
        None => metadata.property::<i64>(&format!("history.expire.{name}")),
        of_branch => Ok(of_branch),
    };
    let kept = setting("min-snapshots-to-keep")?.unwrap_or(KEPT).max(1) as usize;
    let young_from = now_ms().saturating_sub(setting("max-snapshot-age-ms")?.unwrap_or(0));
    let needed = metadata.refs.iter().flat_map(|(name, reference)| {
        let depth = match &*reference.kind {
            _ if name == MAIN => kept,
            "branch" => usize::MAX,
            _ => 1,
        };
        metadata.ancestors(Some(reference.snapshot_id)).take(depth).map(|snapshot| snapshot.snapshot_id)
    });
    let needed: HashSet<_> = needed.chain(metadata.current_snapshot_id).collect();
    let mut own = Vec::from_iter(metadata.snapshots.iter().filter(|snapshot| is_own(snapshot)));
    own.sort_by_key(|snapshot| snapshot.sequence_number);
    own.truncate(own.len().saturating_sub(kept));
    own.retain(|snapshot| !needed.contains(&snapshot.snapshot_id) && snapshot.timestamp_ms <= young_from);
    Ok(own.into_iter().cloned().collect())
}
