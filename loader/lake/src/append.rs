//! The commits of one export, whatever keeps its rows.

use jiff::Timestamp;
use kafka_import_base::{Cancel, Observer, Result};
use kafka_import_engine::{CatchUp, Export, ExportPass, Exported, FolderState, PartitionReport, Report, Session};
use kafka_import_request::key;

/// Where an export's rows and checkpoints are kept.
pub trait Destination {
    /// What was written, and is not committed yet.
    type Written;

    /// For messages.
    fn name(&self) -> String;

    /// As the last commit left it.
    fn state(&self) -> &FolderState;

    /// Writes a pass's rows and rejected records out of readers' sight.
    fn write(
        &mut self,
        pass: ExportPass,
        cancel: &Cancel,
        observer: &dyn Observer,
    ) -> Result<(Exported, Self::Written)>;

    /// Stores `written` and `state` together, or neither.
    fn commit(&mut self, written: Self::Written, state: FolderState) -> Result<()>;
}

/// Commits once or, with `until_caught_up`, until it has all that was there at the start.
///
/// `committed` gets the start and the report of each commit.
pub fn append(
    export: &Export,
    destination: &mut impl Destination,
    until_caught_up: bool,
    (cancel, observer): (&Cancel, &dyn Observer),
    committed: impl Fn(Timestamp, &[PartitionReport]),
) -> Result<Report> {
    let session = Session::open(export.settings.clone())?;
    let (mut catch_up, mut total) = (None::<CatchUp>, None);
    loop {
        let (started, ends) = (Timestamp::now(), catch_up.as_ref().map(|catch_up| &catch_up.ends));
        let pass = export.plan(&session, &destination.name(), destination.state(), ends)?;
        let catch_up = catch_up.get_or_insert_with(|| CatchUp::new(pass.ends()));
        let (Exported { state, report, positions, .. }, written) = destination.write(pass, cancel, observer)?;
        destination.commit(written, state)?;
        committed(started, &report);
        if export.settings.properties.flag(key::COMMIT_GROUP_OFFSETS)
            && let Err(error) = session.copy_to_group(&positions)
        {
            observer.notice(&format!("the export is committed, but its group's offsets are not: {error}"));
        }
        if !until_caught_up {
            return Ok(Report::Partitions(report));
        }
        let report = Report::Partitions(report).added_to(total.take());
        if catch_up.advance(positions)? == 0 {
            return Ok(report);
        }
        total = Some(report);
    }
}
