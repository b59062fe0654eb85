//! The commits of one export, whatever keeps its rows.

use jiff::Timestamp;
use kafka_import_base::{Cancel, ErrorKind, Observer, Result};
use kafka_import_engine::{
    CatchUp, Evidence, Export, ExportPass, ExportState, Exported, PartitionReport, Report, Session, TopicOffsets,
};
use kafka_import_request::key;

use crate::batches::drain;

/// How often a pass is read again because another writer came in between.
const MOST_REPEATS: u32 = 3;

/// Where an export's rows and checkpoints are kept.
///
/// `write` and `commit` may fail as a conflict. The destination has then stored nothing, and shows the rival's state.
pub trait Destination {
    /// What was written, and is not committed yet.
    type Written;

    /// For messages.
    fn name(&self) -> String;

    /// As the last commit left it, with what its rows say if that is not enough.
    fn state(&mut self) -> Result<(ExportState, Option<Evidence>)>;

    /// Writes a pass's rows and rejected records out of readers' sight.
    fn write(
        &mut self,
        pass: ExportPass,
        cancel: &Cancel,
        observer: &dyn Observer,
    ) -> Result<(Exported, Self::Written)>;

    /// Stores `written` and `state` together, or neither.
    fn commit(&mut self, written: Self::Written, state: ExportState) -> Result<()>;

    /// Work after a commit that changes no row.
    fn tidy(&mut self, _cancel: &Cancel) -> Result<()> {
        Ok(())
    }
}

/// What an export has done.
pub struct Appended {
    pub report: Report,
    pub positions: TopicOffsets,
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
) -> Result<Appended> {
    let session = Session::open(export.settings.clone())?;
    let (mut catch_up, mut total) = (None::<CatchUp>, None);
    loop {
        let started = Timestamp::now();
        let (report, positions) = commit_once(export, &session, destination, &mut catch_up, (cancel, observer))?;
        committed(started, &report);
        if export.settings.properties.flag(key::COMMIT_GROUP_OFFSETS)
            && let Err(error) = session.copy_to_group(&positions)
        {
            observer.notice(&format!("the export is committed, but its group's offsets are not: {error}"));
        }
        if let Err(error) = destination.tidy(cancel) {
            observer.notice(&format!("the export is committed, but its upkeep waits for the next: {error}"));
        }
        let Some(catch_up) = catch_up.as_mut().filter(|_| until_caught_up) else {
            return Ok(Appended { report: Report::Partitions(report), positions });
        };
        let report = Report::Partitions(report).added_to(total.take());
        if catch_up.advance(positions.clone())? == 0 {
            return Ok(Appended { report, positions });
        }
        total = Some(report);
    }
}

/// The first plan fixes the ends of `catch_up`.
fn commit_once(
    export: &Export,
    session: &Session,
    destination: &mut impl Destination,
    catch_up: &mut Option<CatchUp>,
    (cancel, observer): (&Cancel, &dyn Observer),
) -> Result<(Vec<PartitionReport>, TopicOffsets)> {
    let (mut has_outgrown, mut repeats) = (false, 0);
    loop {
        let (state, evidence) = destination.state()?;
        let ends = catch_up.as_ref().map(|catch_up| &catch_up.ends);
        let mut pass = export.plan(session, &destination.name(), (&state, evidence.as_ref()), ends)?;
        catch_up.get_or_insert_with(|| CatchUp::new(pass.ends()));
        if has_outgrown {
            pass = pass.followed(cancel, |batches| drain(&batches, 1, cancel, |_| Ok(())))?;
        }
        let outcome = destination.write(pass, cancel, observer).and_then(|(exported, written)| {
            destination.commit(written, exported.state).map(|()| (exported.report, exported.positions))
        });
        match outcome {
            Err(error) if error.kind == ErrorKind::NeedsStaging && !has_outgrown => has_outgrown = true,
            Err(error) if error.kind == ErrorKind::Conflict && repeats < MOST_REPEATS => repeats += 1,
            outcome => return outcome,
        }
    }
}
