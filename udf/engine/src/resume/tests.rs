use super::*;

fn topic(earliest: i64, end: i64) -> TopicLog {
    let log = PartitionLog { partition: 0, earliest, stable_end: end, high_watermark: end, leader_epoch: Some(2) };
    TopicLog { name: "t".into(), cluster_id: Some("c".into()), topic_id: Some("id".into()), partitions: vec![log] }
}

/// A table whose last import reached offset 10 and left 8 as its highest offset, which is now `highest`.
fn history(highest: i64) -> History {
    let checkpoint = Checkpoint {
        cluster_id: Some("c".into()),
        topic: "t".into(),
        topic_id: Some("id".into()),
        partition: 0,
        next_offset: Some(10),
        leader_epoch: Some(1),
        table_offset: Some(8),
        doubt: None,
        tail: None,
        takeover: None,
    };
    let offsets = TableOffsets::OneSource([(0, highest)].into());
    History { name: "main.x".into(), checkpoints: vec![checkpoint], has_rows: true, offsets, ..History::default() }
}

fn resume<'a>(history: &'a History, topic: &'a TopicLog) -> Resume<'a> {
    Resume {
        history,
        topic,
        resume_from: ResumeFrom::Auto,
        on_loss: OnLoss::Stop,
        start_given: false,
        new_source: None,
        reset: None,
    }
}

fn start(resume: &Resume, cut: Option<i64>) -> Result<i64> {
    resume.check_topic(&[&resume.topic.partitions[0]])?;
    let cuts = cut.map(|cut| (0, cut)).into_iter().collect();
    Ok(resume.start(&resume.topic.partitions[0], &cuts, &mut || Ok(Bound::Earliest))?.offset)
}

#[test]
fn the_table_decides_between_checkpoint_and_rows() {
    let log = topic(0, 20);
    assert_eq!(start(&resume(&history(8), &log), None), Ok(10));
    assert_eq!(start(&resume(&history(9), &log), None), Ok(10));
    let ahead = history(14);
    assert!(start(&resume(&ahead, &log), None).unwrap_err().hint.unwrap().contains("skips offsets 10 to 14"));
    assert_eq!(start(&Resume { resume_from: ResumeFrom::Table, ..resume(&ahead, &log) }, None), Ok(15));
    let behind = history(5);
    assert!(start(&resume(&behind, &log), None).unwrap_err().hint.unwrap().contains("RESUME_FROM"));
    assert_eq!(start(&Resume { resume_from: ResumeFrom::Table, ..resume(&behind, &log) }, None), Ok(6));
    assert_eq!(start(&Resume { resume_from: ResumeFrom::Checkpoint, ..resume(&behind, &log) }, None), Ok(10));
}

#[test]
fn expired_markers_are_no_loss_even_when_resuming_from_the_table() {
    let (history, log) = (history(8), topic(10, 10));
    assert_eq!(start(&Resume { resume_from: ResumeFrom::Table, ..resume(&history, &log) }, None), Ok(10));
    assert!(start(&resume(&history, &topic(11, 11)), None).unwrap_err().fact.contains("offset 10 expired"));
}

#[test]
fn a_cut_log_goes_on_at_the_cut_only_when_asked() {
    let (history, log) = (history(8), topic(0, 20));
    let stop = resume(&history, &log);
    assert_eq!(stop.positions_to_confirm(), [EpochPosition { partition: 0, offset: 10, leader_epoch: 1 }]);
    assert!(start(&stop, Some(7)).unwrap_err().fact.contains("offsets 7 to 9"));
    assert_eq!(start(&Resume { on_loss: OnLoss::Earliest, ..stop }, Some(7)), Ok(7));
}

#[test]
fn a_broker_without_ids_resumes_and_says_what_it_cannot_check() {
    let (history, mut log) = (history(8), topic(0, 20));
    (log.cluster_id, log.topic_id, log.partitions[0].leader_epoch) = (None, None, None);
    let resume = resume(&history, &log);
    assert_eq!(start(&resume, None), Ok(10));
    assert!(resume.positions_to_confirm().is_empty());
    assert!(resume.check_topic(&[]).unwrap()[0].contains("no cluster id or topic id or leader epoch"));
}

#[test]
fn another_cluster_is_refused_even_under_the_same_topic_name() {
    let (history, mut log) = (history(8), topic(0, 20));
    log.cluster_id = Some("other".into());
    assert!(start(&resume(&history, &log), None).unwrap_err().fact.contains("cluster other"));
    let reset = Reset { start: Bound::Latest, topic_id: log.topic_id.clone(), cluster_id: log.cluster_id.clone() };
    assert_eq!(start(&Resume { reset: Some(&reset), ..resume(&history, &log) }, None), Ok(20));
}
