//! Debezium's `source` block: which table a change is to, and where it stands in the log.

use kafka_import_base::Record;
use kafka_import_codec::{Fields, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::change::{Change, Marker, Operation, Sending, SnapshotRow};
use crate::stamp::Position;
use crate::vendors::mysql::{binlog_position, gtid_position};

pub(super) struct Source<'s, 'a>(pub &'s Fields<'a>);

impl<'s> Source<'s, '_> {
    /// Protobuf writes an empty text for none.
    #[inline(always)]
    pub(super) fn text(&self, name: &str) -> Option<&'s str> {
        self.0.get(name).text().filter(|text| !text.is_empty())
    }

    /// As the transaction topic spells it.
    pub(super) fn table_name(&self) -> String {
        let database = self.text("db").filter(|_| self.text("connector") != Some("postgresql"));
        let mut name = String::with_capacity(64);
        for part in [database, self.text("schema"), self.text("table").or_else(|| self.text("collection"))]
            .into_iter()
            .flatten()
        {
            if !name.is_empty() {
                name.push('.');
            }
            name.push_str(part);
        }
        name
    }

    /// In microseconds. The envelope has its own under the same names.
    pub(super) fn time(&self) -> Option<i64> {
        let number = |value: &Value| value.integer::<i64>().filter(|&number| number != 0);
        number(self.0.get("ts_us")).or_else(|| number(self.0.get("ts_ms"))?.checked_mul(1000))
    }

    /// Only commits are logged in order, so a change's own place in the log will not do.
    pub(super) fn commit_position(&self) -> Option<Position> {
        // PostgreSQL's has the end of the commit before, and then the change's place, which rises within a transaction.
        let postgres = || {
            let (commit, own): (Option<&str>, &str) = serde_json::from_str(self.text("sequence")?).ok()?;
            let number = |digits: &str| digits.parse::<u64>().ok().map(u128::from);
            Some(commit.map_or(Some(0), number)? << 64 | number(own)?)
        };
        let sql_server = || u128::from_str_radix(&self.text("commit_lsn")?.replace(':', ""), 16).ok();
        let binlog = || binlog_position(self.text("file")?, self.0.get("pos").integer()?);
        let oracle = || self.0.get("commit_scn").integer::<u128>();
        postgres()
            .map(Position::at)
            .or_else(|| gtid_position(self.text("gtid")?))
            .or_else(binlog)
            .or_else(|| sql_server().or_else(oracle).map(Position::at))
    }

    pub(super) fn is_snapshot(&self) -> bool {
        self.text("snapshot").is_some_and(|snapshot| snapshot != "false")
    }

    fn joined(&self, names: &[&str]) -> String {
        let parts: Vec<_> = names.iter().filter_map(|name| self.0.get(name).clone().into_text()).collect();
        parts.join("/")
    }

    /// Gives a change its times and its position, and says what kind of source it is from.
    pub(super) fn describe(&self, change: &mut Change, connector: Option<&str>) {
        let is_mysql = matches!(connector, Some("mysql" | "mariadb"));
        change.traits.is_debezium = true;
        change.traits.has_long_times = is_mysql;
        change.traits.may_fake_before = !is_mysql && connector != Some("sqlserver");
        change.time = self.time();
        if change.operation == Operation::Insert && self.is_snapshot() {
            change.operation = Operation::Snapshot;
        }
        if change.operation != Operation::Snapshot {
            change.position = self.commit_position();
            return;
        }
        let (kind, place) = (self.text("snapshot"), self.joined(&["lsn", "file", "pos", "commit_lsn", "scn"]));
        let marker = match kind {
            Some("first" | "first_in_data_collection") => Some(Marker::First),
            Some("true") => Some(Marker::Middle),
            Some("last_in_data_collection") => Some(Marker::LastOfTable),
            Some("last") => Some(Marker::Last),
            _ => None,
        };
        let id = (!place.is_empty()).then(|| xxh3_64(place.as_bytes()));
        change.snapshot = SnapshotRow { id, is_incremental: kind == Some("incremental"), marker };
    }

    /// `envelope` has the times at which the change was sent.
    pub(super) fn describe_sending(&self, change: &mut Change, envelope: &Fields, record: &Record) {
        let text = self.joined(&["lsn", "file", "pos", "row", "commit_lsn", "change_lsn", "event_serial_no", "scn"]);
        let is_placed = !text.is_empty() || change.position.is_some() || self.0.has("ord");
        change.position_text = (!text.is_empty()).then(|| text.into());
        if !is_placed && change.operation != Operation::Snapshot {
            return;
        }
        let hash = |text: &str| xxh3_64(text.as_bytes());
        // After a failover a change has the same GTID in another file.
        let (has_gtid, number) =
            (self.text("gtid").is_some(), change.transaction.as_ref().and_then(|member| member.number));
        let stable =
            ["lsn", "gtid", "row", "commit_lsn", "change_lsn", "event_serial_no", "scn", "rs_id", "ssn", "ord"];
        let detail = hash(&(self.joined(&stable) + &self.joined(if has_gtid { &[] } else { &["file", "pos"] })));
        let run =
            record.headers.last("__debezium.context.runId").map(xxh3_64).zip(envelope.get("ts_ns").integer::<u64>());
        let (run, instance) = match (run, self.text("file")) {
            (Some((run, sent)), _) => (Some(run), Some(sent)),
            _ if change.operation == Operation::Snapshot => (None, None),
            (None, Some(file)) => (Some(hash(file)), Some(hash(&format!("{} {number:?}", self.joined(&["pos"]))))),
            (None, None) => (None, number.filter(|_| change.traits.is_keyless)),
        };
        change.sending = Some(Sending { detail, run, instance, is_shared: self.0.has("lsn") });
    }
}
