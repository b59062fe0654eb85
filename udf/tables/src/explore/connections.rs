//! `kafka_connections`.

use kafka_import_base::{Column, ColumnType, Error, Result};
use kafka_import_codec::Rows;
use kafka_import_request::{Properties, list_connections};

use crate::listing::Listing;

pub(super) const LISTING: Listing = Listing {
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
    list_connections()?.iter().try_for_each(|listed| {
        let (servers, names) = (listed.bootstrap_servers.as_ref(), listed.properties.join(", "));
        rows.push(&[(&listed.name).into(), listed.defined_in.into(), servers.into(), (&names).into()])
    })
}
