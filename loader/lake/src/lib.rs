//! Appends a topic to files that others read meanwhile, exactly once: a folder of Parquet files, or an Iceberg table.

mod append;
mod batches;
mod encoder;
mod file_size;
mod files;
mod folder;
mod hive;
mod iceberg;
mod manifest;
mod parquet_folder;
mod storage;

pub use append::{Appended, Destination, append};
pub use file_size::FileSize;
pub use iceberg::{IcebergTable, TablePlace};
pub use parquet_folder::{ParquetFolder, rejected_folder};
pub use storage::without_store_keys;
