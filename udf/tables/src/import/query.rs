//! An `IMPORT` that returns rows, by itself or inside a query. It stores nothing.

use std::collections::BTreeMap;

use kafka_import_base::{Column, ReadType, Result, quote};
use kafka_import_engine::check_bare;
use kafka_import_request::{Definition, Import, ImportTarget, Properties, key};
use serde::{Deserialize, Serialize};

use super::enclosed::defined;
use super::expand::{as_result, preview};
use super::script::{catalog_query, filled};
use super::step::Step;
use super::{out_of_order, rehearsal};
use crate::table::Catalog;

/// A query of `kafka_import`. It travels in the generated SQL while its columns are looked up.
#[derive(Serialize, Deserialize)]
struct Query {
    properties: BTreeMap<String, String>,
    definitions: Vec<Definition>,
    /// Whether its rows start where a table's would.
    resumes: bool,
    is_rehearsal: bool,
}

/// With `TABLE_NAME`, the rows are those that the table lacks.
pub(super) fn expand(import: Import, properties: Properties, is_rehearsal: bool) -> Result<String> {
    let (is_dry_run, owner) = (properties.flag(key::DRY_RUN), properties.given(key::TABLE_NAME).map(str::to_owned));
    let properties = properties.without(&[*key::DRY_RUN, key::TABLE_NAME]);
    let definitions = if let ImportTarget::Definitions(items) = import.target { items } else { Vec::new() };
    if !definitions.is_empty() {
        properties.refuse(&[key::COLUMNS], "IMPORT INTO (definitions)", "Keep one of them.")?;
    }
    check_bare(&properties, owner.is_some())?;
    let mut sql = owner.as_ref().map(|owner| preview(owner, &properties)).transpose()?.unwrap_or_default();
    let query = Query { properties: properties.to_map(), definitions, resumes: owner.is_some(), is_rehearsal };
    let typed = query.definitions.iter().map(|definition| match definition {
        Definition::Column(name, ty) => Some((name.clone(), ty.clone())),
        Definition::Like(_) => None,
    });
    let select = match typed.collect::<Option<Vec<_>>>() {
        Some(columns) => query.select(&columns)?,
        None => {
            let json = quote::literal(&serde_json::to_string(&query).expect("a query is plain data"));
            sql +=
                &filled(&Step::Like.sql(), &[("request", &json), ("catalog", &catalog_query([], &query.definitions))]);
            "FROM query(getvariable('kafka_query'))".to_owned()
        }
    };
    sql += &import.enclosing.filter(|_| !is_rehearsal).map_or(select.clone(), |enclosing| enclosing.around(&select));
    Ok(if is_dry_run { as_result(&(sql + ";\n")) } else { sql })
}

/// The step for `INTO (LIKE ...)`: takes the query and the catalog, and gives the query's SQL.
pub(super) fn with_catalog(answer: &str, read_type: ReadType) -> Result<String> {
    let (query, catalog): (String, String) = serde_json::from_str(answer).map_err(|_| out_of_order())?;
    let query: Query = serde_json::from_str(&query).map_err(|_| out_of_order())?;
    let columns = defined(&query.definitions, &Catalog::parse(&catalog).map_err(|_| out_of_order())?, read_type)?;
    query.select(&Vec::from_iter(columns.into_iter().map(|Column { name, ty, .. }| (name, ty.to_string()))))
}

impl Query {
    /// `columns` are names and types. Without any, the records say what they are.
    fn select(&self, columns: &[(String, String)]) -> Result<String> {
        let names: Vec<_> = columns.iter().map(|(name, _)| quote::identifier(name)).collect();
        let typed: Vec<_> = names.iter().zip(columns).map(|(name, (_, ty))| format!("{name} {ty}")).collect();
        let declared = Properties::parse((!typed.is_empty()).then(|| (key::COLUMNS, typed.join(", "))))?;
        let mut arguments = Properties::parse(&self.properties)?.over(declared).as_arguments();
        arguments.extend(self.resumes.then(|| "RUN = getvariable('kafka_run')".to_owned()));
        let list = match names.join(", ") {
            _ if self.is_rehearsal => rehearsal::WITHOUT_TABLE.to_owned(),
            names if names.is_empty() => "*".to_owned(),
            names => names,
        };
        Ok(format!("SELECT {list} FROM kafka_import({})", arguments.join(", ")))
    }
}
