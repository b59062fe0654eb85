//! An import inside an `INSERT` or a `MERGE`. The statement's target owns the checkpoint, and its rows have no say.

use kafka_import_base::{Column, Error, ErrorKind, ReadType, Result, fill, quote};
use kafka_import_engine::{BareScan, Decoding};
use kafka_import_request::{
    Definition, Enclosing, Import, ImportTarget, Key, OnNewField, Properties, key, parse_import, widens_columns,
};
use serde::{Deserialize, Serialize};

use super::Inspected;
use super::step::Step;
use crate::table::{Catalog, Fingerprint};

/// A statement with an import in it, less the import's properties.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Enclosed {
    pub enclosing: Enclosing,
    /// `None` if the records are to say what the columns are.
    pub definitions: Option<Vec<Definition>>,
}

impl Enclosed {
    pub(super) fn of(import: &Import) -> Option<Self> {
        let definitions =
            if let ImportTarget::Definitions(items) = &import.target { Some(items.clone()) } else { None };
        import.enclosing_table().and(import.enclosing.clone()).map(|enclosing| Self { enclosing, definitions })
    }

    /// Reads what [`Self::text`] wrote. It is parsed anew, so that what is stored can be nothing but one such statement.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let enclosed = parse_import(text).ok().as_ref().and_then(Self::of);
        enclosed.ok_or_else(|| Error::new("a statement in schema _kafka is damaged").hint("Run the import once."))
    }

    pub(super) fn text(&self) -> String {
        self.with(&Properties::default()).text()
    }

    pub(super) fn with(&self, properties: &Properties) -> Import {
        Import {
            target: self.definitions.clone().map_or(ImportTarget::Rows, ImportTarget::Definitions),
            properties: properties.to_map().into_iter().collect(),
            enclosing: Some(self.enclosing.clone()),
        }
    }

    /// The statement, and the steps that read whatever DuckDB found it could do without.
    pub(super) fn sql(&self, table: &str) -> String {
        let statement = self.enclosing.around("FROM query(getvariable('kafka_query'))");
        let values = [("rows_query", &*Step::RowsQuery.sql()), ("statement", &statement)];
        fill(&Step::Counted.sql(), &[("into", table)])
            + &fill(include_str!("../sql/enclosed.sql"), &values)
            + &Step::Unread.sql()
            + &Step::Drained.sql()
    }

    /// For a retry. An unset variable is NULL, which would change the rows in silence.
    pub(super) fn variables_check(&self) -> String {
        let check = |name: String| {
            let error = Error::new(format!("the statement of the table's import needs the variable {name}"))
                .hint("Set it as it is set for the import, and retry.");
            format!(
                "SET VARIABLE kafka_query = CASE WHEN getvariable({}) IS NULL THEN error({}) END;\n",
                quote::literal(&name),
                quote::literal(&error.to_string())
            )
        };
        self.enclosing.variables().into_iter().map(check).collect()
    }
}

/// Refuses what would have the import decide about the table.
pub(super) fn check_properties(properties: &Properties) -> Result<()> {
    let (place, hint) = ("an import inside a statement", "The statement decides what its table gets. Leave it out.");
    let shaping = [
        (*key::CREATE_TABLE, properties.flag(key::CREATE_TABLE)),
        (key::ON_NEW_FIELD, OnNewField::of(properties) == OnNewField::Add),
        (*key::WIDEN_COLUMNS, widens_columns(properties)),
        (key::CDC_FORMAT, true),
    ];
    shaping.into_iter().filter(|(_, applies)| *applies).try_for_each(|(key, _)| properties.refuse(&[key], place, hint))
}

/// The columns of `INTO (...)`. Any may be NULL, so that the statement can filter on that.
pub(super) fn defined(definitions: &[Definition], catalog: &Catalog, read_type: ReadType) -> Result<Vec<Column>> {
    let mut columns: Vec<Column> = Vec::new();
    for definition in definitions {
        let more = match definition {
            Definition::Column(name, ty) => vec![Column::new(name, read_type(ty)?)],
            Definition::Like(name) => {
                catalog.find(name).ok_or_else(|| catalog.missing(name, false))?.filled(None, read_type)?
            }
        };
        for Column { name, ty, .. } in more {
            if columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
                return Err(Error::new(format!("INTO (...) has column \"{name}\" twice")));
            }
            columns.push(Column::new(name, ty));
        }
    }
    Ok(columns)
}

/// For a statement that has not read all of an import in `WITH`.
pub(super) fn left_unread() -> Error {
    Error::new("the statement did not read its import to the end, so nothing was stored")
        .detail("Its WITH query is unused, or meets a LIMIT in a macro, or is joined with an empty table.")
        .hint("If such a join is meant to filter out every record, write the import in place, and not in WITH.")
}

/// For a statement that has started its import a second time.
pub(super) fn read_twice() -> Error {
    Error::new("the statement would read its import twice, so nothing was stored")
        .hint("Put the import into WITH records AS MATERIALIZED (IMPORT ...), and name that as often as you like.")
}

impl Inspected {
    /// Whether the table's rows are what a statement has made of the records.
    pub(super) fn is_behind_statement(&self) -> bool {
        let speaks_for_itself = self.request.kind.is_import() || self.request.kind == super::RunKind::Rehearsal;
        self.request.enclosed.is_some() || !speaks_for_itself && self.stored.statement.enclosing.is_some()
    }

    /// Settles the columns that the statement gets.
    pub(super) fn take_enclosed_columns(&mut self, enclosed: &Enclosed, read_type: ReadType) -> Result<()> {
        let Some(definitions) = &enclosed.definitions else { return self.infer_enclosed_columns() };
        self.columns = defined(definitions, &self.catalog, read_type)?;
        // With other columns, the fields are matched afresh.
        self.request.column_list = Some(self.columns.iter().map(|column| column.name.clone()).collect());
        Ok(())
    }

    /// The first import fixes them, so that `SELECT *` never shifts values. A changed statement gets new ones too.
    fn infer_enclosed_columns(&mut self) -> Result<()> {
        self.request.column_list = None;
        let settings = self.settings()?;
        let decoding = Decoding::new(&settings, None)?;
        let map = self.stored.field_map.clone().filter(|map| map.terms == decoding.matcher.terms);
        let known = map.as_ref().and_then(|map| {
            let column = |name: &String| Some(Column::new(name, map.inferred.get(&name.to_ascii_lowercase())?.clone()));
            map.columns.iter().map(|(name, _)| column(name)).collect::<Option<Vec<_>>>()
        });
        // A start that an earlier import has used may have expired since.
        let stale: &[_] = if self.stored.checkpoints.is_empty() { &[] } else { &[key::START_AT] };
        let sampled = || BareScan::columns_for_table(self.kept.settings(settings.properties.clone().without(stale))?);
        let Some((mut map, mut columns)) = map.zip(known) else {
            let (columns, matched) = sampled().map_err(|error| match error.kind {
                ErrorKind::NothingToInferFrom => {
                    error.hint("Run it again once there are records, or write INTO (...).")
                }
                _ => error,
            })?;
            (self.columns, self.inferred) = (columns, Some(matched));
            return Ok(());
        };
        let own = decoding.own_columns();
        if self.has_new_statement() || !self.has_same_topics() {
            let now = match sampled() {
                Err(error) if error.kind == ErrorKind::NothingToInferFrom => Vec::new(),
                sampled => sampled?.0,
            };
            for new in now.into_iter().filter(|new| !own.contains(new)) {
                if map.pick(&new.name).is_none() {
                    map.set_inferred(&new);
                    columns.push(new);
                }
            }
        }
        (self.columns, self.stored.field_map) = ([columns, own].concat(), Some(map));
        Ok(())
    }

    /// Refuses rows that are counted and cannot be read. A plain import prevents that by inserting one row first.
    pub(super) fn check_rows_show(&self, now: &Fingerprint) -> Result<()> {
        let has_grown = self.count_before.is_some_and(|before| now.row_count > before);
        if has_grown && self.owner.has_row_ids() && now.newest_rows.is_none() {
            return Err(Error::new(format!(
                "DuckDB would hide the new rows of {}, so nothing was stored",
                self.owner.shown()
            ))
            .detail("Version 2.0.0 does that after a large insert that follows an empty one in one transaction.")
            .hint("Commit the earlier INSERT into this table first."));
        }
        Ok(())
    }

    fn has_new_statement(&self) -> bool {
        let (Some(now), before) = (&self.request.enclosed, &self.stored.statement.enclosing) else { return false };
        before.as_ref().is_none_or(|before| !before.split_whitespace().eq(now.text().split_whitespace()))
    }

    fn has_same_topics(&self) -> bool {
        let (last, now) = (&self.stored.statement.properties, &self.request.properties);
        let is_same = |key: &Key| last.get(key.name()) == now.get(key.name());
        !self.request.names_topics() || [key::TOPIC_NAME, key::TOPIC_PATTERN].iter().all(is_same)
    }

    /// What the report should say of the statement. `has_read` says whether there were records.
    pub(super) fn statement_notes(&self, has_read: bool) -> Vec<String> {
        let goes_on = !self.stored.checkpoints.is_empty() && self.doubt.is_none();
        // Without a mark, a table that was made again looks like one that was emptied.
        let may_be_new = self.stored.had_rows && !self.probe.has_rows && self.filing.mark.is_none();
        let notes = [
            (
                self.is_drained && has_read,
                "the statement did without the records, as in a join with an empty table, so they count as filtered out",
            ),
            (
                goes_on
                    && self.has_same_topics()
                    && self.stored.statement.enclosing.is_some()
                    && self.has_new_statement(),
                "the statement is not the last one into this table, and gets only the records that that one did not",
            ),
            (
                goes_on && may_be_new && self.request.enclosed.is_some(),
                "the table has been emptied or made again, and goes on at its checkpoint; RESUME_FROM = 'table' \
                 would fill an empty one from the start",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }
}
