use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Arc, Weak};

use super::api::{Handle, Owned, call, own};
use super::{Argument, Cell, Error, Instance, Nesting, Result, Rows};

/// A connection to DuckDB.
pub struct Connection {
    shared: Arc<Shared>,
    instance: Instance,
    stays_on_its_thread: PhantomData<*const ()>,
}

struct Shared(Owned);

// SAFETY: `Connection` stays on its thread. Others reach the handle only through `Monitor`, whose two calls DuckDB
// allows from any thread.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Connection {
    pub(super) fn new(handle: Owned, instance: Instance) -> Self {
        Self { shared: Arc::new(Shared(handle)), instance, stays_on_its_thread: PhantomData }
    }

    pub(super) fn handle(&self) -> Handle {
        self.shared.0.handle
    }

    /// A new connection to the same instance, with a transaction of its own.
    pub fn another(&self) -> Result<Self> {
        self.instance.connect()
    }

    /// A handle with which another thread can follow or interrupt its statements.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::downgrade(&self.shared))
    }

    /// Parses `sql`, and runs nothing.
    pub fn check_syntax(&self, sql: &str) -> Result<()> {
        self.parse(sql).map(drop)
    }

    /// Starts one statement. It runs as its rows are read, and is abandoned if they are dropped before their end.
    pub fn query(&self, sql: &str, nesting: Nesting) -> Result<Rows<'_>> {
        self.query_with(sql, &[], nesting)
    }

    /// The same, with a value for each of `$1`, `$2` and so on.
    pub(crate) fn query_with(&self, sql: &str, arguments: &[Argument], nesting: Nesting) -> Result<Rows<'_>> {
        let statement = self.parse(sql)?;
        let values = arguments.iter().map(|argument| argument.value(self)).collect::<Result<Vec<_>>>()?;
        let handles: Vec<_> = values.iter().map(|value| value.handle).collect();
        // SAFETY: the connection, the statement and the values are alive, and without names they go by position.
        let result = unsafe {
            let (values, count) = (handles.as_ptr(), handles.len() as u64);
            own!(statement_execute(self.handle(), statement.handle, ptr::null(), values, count), result_destroy)
        }?;
        Ok(Rows::new(self, result, nesting))
    }

    /// The columns' names, and every row.
    pub fn fetch_all(&self, sql: &str) -> Result<(Vec<String>, Vec<super::Row>)> {
        let (mut result, mut rows) = (self.query(sql, Nesting::AsText)?, Vec::new());
        while let Some(chunk) = result.next_chunk()? {
            rows.extend(chunk);
        }
        Ok((result.column_names(), rows))
    }

    /// Outside a transaction, each statement gets one of its own.
    pub fn is_in_transaction(&self) -> Result<bool> {
        let id = || self.first_column("SELECT current_transaction_id()");
        Ok(id()? == id()?)
    }

    /// Runs `sql`, and drops its rows.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.first_column(sql).map(drop)
    }

    /// Runs one statement, and returns the values of its first column that are not NULL.
    pub fn first_column(&self, sql: &str) -> Result<Vec<String>> {
        let mut rows = self.query(sql, Nesting::AsText)?;
        let mut values = Vec::new();
        while let Some(chunk) = rows.next_chunk()? {
            values.extend(chunk.iter().filter_map(|row| row.first().and_then(Cell::text).map(str::to_owned)));
        }
        Ok(values)
    }

    pub(super) fn parse(&self, sql: &str) -> Result<Owned> {
        let sql = CString::new(sql).map_err(|_| Error::other("the statement holds a NUL character".into()))?;
        // SAFETY: the connection, the text and the iterator are alive; statements outlive their iterator.
        let (first, second) = unsafe {
            let statements = own!(parse_sql(self.handle(), sql.as_ptr()), statement_iterator_destroy)?;
            let next = || own!(statement_iterator_next(statements.handle), sql_statement_destroy).map(Owned::non_null);
            (next()?, next()?)
        };
        first
            .filter(|_| second.is_none())
            .ok_or_else(|| Error::other("DuckDB does not read this as one statement".into()))
    }
}

/// Lets another thread watch or stop a connection's query. It does nothing once the connection is closed.
pub struct Monitor(Weak<Shared>);

impl Monitor {
    pub fn is_open(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub fn interrupt(&self) {
        if let Some(connection) = self.0.upgrade() {
            // SAFETY: the connection is alive, and this may be called from any thread.
            let _ = unsafe { call!(connection_interrupt(connection.0.handle)) };
        }
    }

    pub fn fraction_done(&self) -> Option<f64> {
        let connection = self.0.upgrade()?;
        let (mut percentage, mut rows, mut total_rows) = (0.0, 0, 0);
        // SAFETY: the connection is alive, and this may be called from any thread.
        unsafe { call!(connection_progress_get(connection.0.handle, &mut percentage, &mut rows, &mut total_rows)) }
            .ok()?;
        (percentage >= 0.0).then_some(percentage / 100.0)
    }
}
