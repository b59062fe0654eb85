//! `kafka_rehearse`: where an import would resume, and whether sampled records fit its table. It stores nothing.

use super::Run;
use super::layout::Reading;
use super::scanning::plain_work;
use crate::format::RowDecoder;
use crate::plan::{self, Plan};
use crate::rows::Rows;
use crate::scan::{Work, sample};
use crate::{Error, Result, source};

impl Run {
    pub(super) fn rehearse(&self, rows: &mut Rows) -> Result<()> {
        let settings = self.settings()?;
        let reading = Reading::new(&settings, self.request.column_list.as_deref())?;
        let source = source::connect(&settings.broker)?;
        let resumed = self.plan(&*source, &settings);
        // Where there is nothing new, or no telling where to resume, older records still show whether they fit.
        let whole;
        let sampled = match &resumed {
            Ok(plan) if plan.partitions().any(|partition| !partition.offsets.is_empty()) => plan,
            _ => {
                let settings = crate::properties::Settings {
                    start_at: None,
                    resume_from: crate::resume::ResumeFrom::Auto,
                    ..settings.clone()
                };
                whole = plan::plan(&*source, &settings, &Default::default(), &Default::default())?;
                &whole
            }
        };
        let work = plain_work(&settings, &source, sampled, true);
        let fitted = self.fit(&reading, &settings, &work).and_then(|matched| {
            decode_sample(RowDecoder::new(reading.layout(&self.columns, &matched.map, true)), &work)
        });
        for (step, outcome) in [("sample records", fitted), ("resume", resumed.map(|plan| describe(&plan)))] {
            let (message, hint) = match &outcome {
                Ok(message) => (message.clone(), None),
                Err(error) => (Error { hint: None, ..error.clone() }.to_string(), error.hint.as_ref()),
            };
            rows.push(&[step.into(), outcome.is_ok().into(), (&message).into(), hint.into()])?;
        }
        Ok(())
    }
}

fn decode_sample(mut decoder: RowDecoder, work: &Work) -> Result<String> {
    let (mut good, mut bad) = (0, 0);
    let most = work.jobs.iter().map(|job| job.width()).sum();
    sample::sample(&work.input, &work.jobs, |job, record| {
        let is_skipped = work
            .rejects
            .skipped
            .ranges(&job.id.topic, job.id.partition)
            .iter()
            .any(|range| range.contains(&record.offset));
        match decoder.push(&job.id.topic, job.id.partition, record) {
            _ if is_skipped => bad += 1,
            Ok(()) => good += 1,
            Err(fault) if fault.is_bad_record() => {
                bad += work.rejects.admit(&job.id, record.offset, &fault, most).map(|()| 1)?
            }
            Err(fault) => return Err(fault.error().clone()),
        }
        decoder.finish().map(|_| true)
    })?;
    Ok(match (good, bad) {
        (0, 0) => "there is no record to try".to_owned(),
        (_, 0) => format!("all {good} fit the table"),
        _ => format!("{good} fit the table, and {bad} would be rejected"),
    })
}

fn describe(plan: &Plan) -> String {
    const SHOWN: usize = 16;
    let starts = plan.topics.iter().flat_map(|topic| {
        let prefix = if plan.topics.len() > 1 { format!("{}:", topic.log.name) } else { String::new() };
        topic.partitions.iter().map(move |at| format!("{prefix}{}:{}", at.log.partition, at.offsets.start))
    });
    let mut starts: Vec<_> = starts.take(SHOWN + 1).collect();
    starts.iter_mut().skip(SHOWN).for_each(|start| *start = "...".to_owned());
    let left: i64 = plan.partitions().map(|at| at.offsets.end - at.offsets.start).sum();
    let notes = plan.partitions().flat_map(|at| &at.notes).map(|note| format!("; {note}"));
    format!("at {}, with up to {left} records to read{}", starts.join(","), notes.collect::<String>())
}
