//! `kafka_connections`.

use super::Listing;
use crate::properties::Properties;
use crate::rows::Rows;
use crate::types::{Column, ColumnType};
use crate::{Error, Result, connection};

pub const LISTING: Listing = Listing {
    name: "kafka_connections",
    description: "A row for each connection, with its brokers and the names of its properties. No secret is shown.",
    example: "FROM kafka_connections()",
    columns,
    fill,
};

fn columns() -> Vec<Column> {
    ["name", "defined_in", "bootstrap_servers", "properties"].map(|name| Column::new(name, ColumnType::Text)).into()
}

fn fill(properties: &Properties, rows: &mut Rows) -> Result<()> {
    if properties.pairs().next().is_some() {
        return Err(Error::new("kafka_connections takes no properties").hint("Choose rows with WHERE."));
    }
    connection::list()?.iter().try_for_each(|listed| {
        let (servers, names) = (listed.bootstrap_servers.as_ref(), listed.properties.join(", "));
        rows.push(&[(&listed.name).into(), listed.defined_in.into(), servers.into(), (&names).into()])
    })
}
