//! Keeps a backfill's memory flat. Left alone, DuckDB caches every block that it writes, up to most of the machine's
//! memory, and its allocator keeps what each commit has freed.

use crate::duckdb::{Connection, Result};

/// For the blocks that the next commit needs again, such as the bookkeeping's.
const CACHE_KEPT_BYTES: u64 = 4 << 20;

/// Call outside a transaction. It fails if the script has locked the configuration.
pub(super) fn release(connection: &Connection) -> Result<()> {
    connection.execute("SET allocator_flush_threshold = '1MB'")?;
    connection.execute("SET allocator_bulk_deallocation_flush_threshold = '1MB'")?;

    // The only way to empty the cache is to lower the limit for a moment. Blocks of files are the first to go.
    let shown = connection.first_column("SELECT current_setting('memory_limit')")?.concat();
    let Some(limit) = settable(&shown) else { return Ok(()) };
    let needed = connection.first_column(&format!(
        "SELECT sum(memory_usage_bytes) + {CACHE_KEPT_BYTES} FROM duckdb_memory() WHERE tag <> 'BASE_TABLE'"
    ))?;
    let lowered = connection.execute(&format!("SET memory_limit = '{} bytes'", needed.concat()));
    connection.execute(&format!("SET memory_limit = '{limit}'")).and(lowered)
}

/// DuckDB shows a limit cut to whole 1,024ths, then to one decimal. Set again as shown, it would shrink each time.
fn settable(shown: &str) -> Option<String> {
    let (number, unit) = shown.split_once(' ')?;
    number.contains('.').then(|| format!("{number}02 {unit}"))
}
