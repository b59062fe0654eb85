//! One export between its statements, and the queries that it asks.

use kafka_import_base::{Result, quote};
use kafka_import_engine::{Census, Publication, Publish, SEQUENCE, Tally, find_column};
use kafka_import_request::{Export, Properties, key};
use serde::Deserialize;

use super::changes::History;

pub(super) struct Run {
    pub request: Publish,
    source: String,
    /// An export that is not incremental connects only when its rows come.
    pub publication: Option<Publication>,
    history: Option<History>,
    /// The columns that some of a history's new changes have left out.
    unsent: Vec<String>,
    /// Whether its next `COPY` brings the rows at or below the cursor.
    pub awaits_audit: bool,
}

/// A row of the census.
#[derive(Deserialize)]
pub(super) struct Counted {
    /// The sign of their value less the cursor's; `None` for rows without a value.
    side: Option<i8>,
    rows: u64,
    fingerprint: u64,
    unsent: Option<Vec<String>>,
}

impl Run {
    /// `columns` are the names and types that the source has.
    pub(super) fn begin(export: &Export, columns: &[(String, String)]) -> Result<Self> {
        let request = Publish::new(&Properties::parse(export.properties.clone())?)?;
        let history = request.is_changes().then(|| History::new(export, &request, columns)).transpose()?;
        let find = |column| find_column(columns.iter().map(|(name, _)| &**name), key::CURSOR_COLUMN, column);
        request.cursor_column.as_deref().map(find).transpose()?;
        let publication = request.name.is_some().then(|| Publication::open(request.clone())).transpose()?;
        Ok(Self { request, source: export.query(), publication, history, unsent: Vec::new(), awaits_audit: false })
    }

    fn column(&self) -> String {
        quote::identifier(self.request.cursor_column.as_deref().unwrap_or(SEQUENCE))
    }

    fn cursor(&self) -> Result<Option<String>> {
        self.publication.as_ref().map_or(Ok(None), Publication::cursor)
    }

    /// Counts the source's rows on each side of the cursor.
    pub(super) fn census_query(&self) -> Result<String> {
        let (column, source) = (self.column(), &self.source);
        let old =
            self.cursor()?.map(|cursor| format!(" WHEN {column} < {cursor} THEN -1 WHEN {column} = {cursor} THEN 0"));
        let unsent = self.history.as_ref().and_then(History::unsent_in_group).unwrap_or("NULL::VARCHAR[]");
        Ok(format!(
            "SELECT to_json(coalesce(list(counted), []))::VARCHAR FROM (\
             SELECT CASE WHEN {column} IS NULL THEN NULL{} ELSE 1 END AS side, count(*) AS rows, \
             (sum(hash({column})) % {})::UBIGINT AS fingerprint, {unsent} AS unsent \
             FROM ({source}) GROUP BY 1) AS counted",
            old.unwrap_or_default(),
            1_u128 << 64,
        ))
    }

    /// Takes the census, and gives the query for the values to audit.
    pub(super) fn audit_query(&mut self, counted: Vec<Counted>) -> Result<String> {
        let mut census = Census::default();
        for Counted { side, rows, fingerprint, unsent } in counted {
            *match side {
                None => &mut census.without_value,
                Some(..0) => &mut census.below_cursor,
                Some(0) => &mut census.at_cursor,
                Some(1..) => &mut census.past_cursor,
            } = Tally { rows, fingerprint };
            self.unsent.extend(unsent.filter(|_| side == Some(1)).unwrap_or_default());
        }
        self.awaits_audit = self.publication.is_some();
        let is_due = self.publication.as_mut().map_or(Ok(false), |publication| publication.reconcile(census))?;
        Ok(match (self.cursor()?.filter(|_| is_due), self.column()) {
            (Some(cursor), column) => format!("SELECT {column} FROM ({}) WHERE {column} <= {cursor}", self.source),
            (None, _) => "SELECT 0 WHERE false".to_owned(),
        })
    }

    /// The rows past the cursor.
    pub(super) fn rows_query(&self) -> Result<String> {
        let cursor = self.cursor()?;
        let is_new = |column: &str| cursor.as_ref().map_or("true".to_owned(), |cursor| format!("{column} > {cursor}"));
        Ok(match &self.history {
            Some(history) => history.query(&self.source, &is_new("seq"), &self.unsent),
            None => format!("FROM ({}) WHERE {}", self.source, is_new(&self.column())),
        })
    }
}
