//! Properties on the command line.

use kafka_import_core::properties::Properties;
use kafka_import_core::{Error, Result};

pub fn parse(arguments: &[String]) -> Result<Properties> {
    let pairs = arguments.iter().map(|pair| pair.split_once('=')).collect::<Option<Vec<_>>>();
    Properties::parse(pairs.ok_or_else(|| Error::new("an argument has no =").hint("Write each as NAME=value."))?)
}
