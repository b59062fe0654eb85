//! Decodes records that were set aside, which takes no broker and moves no checkpoint.

use std::sync::Arc;

use kafka_import_base::Spool;
use kafka_import_codec::{NewFields, RowLayout};
use kafka_import_request::OnNewField;

use crate::report::PartitionReport;
use crate::scan::{Input, Job, Pending, Records, Rejects, Work};
use crate::settings::Settings;

/// Rejected records that are to be tried again.
pub struct Retry {
    pub records: Records,
    fails_on_new_field: bool,
}

/// What came of a retry.
pub struct Retried {
    /// Each with the highest offset that became a row.
    pub partitions: Vec<(PartitionReport, Option<i64>)>,
    pub new_fields: NewFields,
    /// Those that still do not fit.
    pub rejected: Arc<Spool>,
}

impl Retry {
    pub fn new(spool: Arc<Spool>, settings: &Settings) -> Self {
        let jobs = spool.partitions().into_iter().map(|(id, offsets)| Job { id, offsets }).collect();
        let records = Records { rejects: Rejects::unlimited(), input: Input::Spool(spool), jobs };
        Self { records, fails_on_new_field: settings.on_new_field == OnNewField::Fail }
    }

    /// Decodes the records into batches with the columns of `layout`.
    pub fn scan(self, layout: Arc<RowLayout>) -> Pending<Retried> {
        let (Self { records, fails_on_new_field }, rejected) = (self, Arc::<Spool>::default());
        let jobs = records.jobs.clone();
        let work = Work { layout, fails_on_new_field, rejected: Some(rejected.clone()), ..Work::new(records) };
        Pending::new(work).then(|outcome| {
            let partitions = jobs.into_iter().zip(outcome.tallies).map(|(Job { id, offsets }, tally)| {
                (
                    PartitionReport { rows: tally.rows, rejected: tally.rejected, ..PartitionReport::new(id, offsets) },
                    tally.highest_row,
                )
            });
            Ok(Retried { partitions: partitions.collect(), new_fields: outcome.new_fields, rejected })
        })
    }
}
