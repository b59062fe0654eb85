//! Properties on the command line.

use kafka_import_base::{Error, Result};
use kafka_import_request::Properties;

pub(super) fn parse(arguments: &[String]) -> Result<Properties> {
    let pairs = arguments.iter().map(|pair| pair.split_once('=')).collect::<Option<Vec<_>>>();
    Properties::parse(pairs.ok_or_else(|| Error::new("an argument has no =").hint("Write each as NAME=value."))?)
}
