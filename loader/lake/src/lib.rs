//! Appends a topic to files that others read meanwhile, exactly once.

mod append;
mod encoder;
mod file_size;
mod files;
mod folder;
mod hive;
mod manifest;
mod parquet_folder;

pub use append::{Destination, append};
pub use file_size::FileSize;
pub use parquet_folder::{ParquetFolder, rejected_folder};
