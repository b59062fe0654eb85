//! The `kafka_import` DuckDB extension: a thin adapter, and the only place that names `duckdb-neo`.

mod arguments;
mod arrow;
mod copy;
mod filters;
mod guard;
mod job;
mod pragmas;
mod rows;
mod scan;
mod step;
mod texts;
mod types;
mod vectors;

use std::sync::Arc;

use duckdb_loadable_macros::duckdb_entrypoint_c_api_v2;
use duckdb_neo::extension::Extension;
use kafka_import_tables::{Exports, Imports};

#[duckdb_entrypoint_c_api_v2(extension_name = "kafka_import", api_version = "v2.0.0")]
pub fn entrypoint(extension: &Extension) -> Result<(), Box<dyn std::error::Error>> {
    let (imports, exports) = (Arc::<Imports>::default(), Arc::<Exports>::default());
    job::register(extension)?;
    pragmas::register(extension, &imports)?;
    scan::register(extension, &imports)?;
    step::register(extension, &imports, &exports)?;
    copy::register(extension, &exports)?;
    rows::register(extension, &imports)?;
    Ok(())
}
