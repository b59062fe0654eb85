//! The allow-list. It judges a query's parse tree, since binding a query already opens its files.

use std::collections::HashSet;

use kafka_import_base::quote::literal;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::{Result, SqlError, state};
use super::{catalog, huge_values};
use crate::duckdb::{Cell, Connection, Row};

const QUERIES: [&str; 4] = ["SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"];
/// The sources of rows that only combine others.
const PLAIN_SOURCES: [&str; 5] = ["EMPTY", "JOIN", "SUBQUERY", "EXPRESSION_LIST", "PIVOT"];
/// Each gives rows that depend on its arguments alone.
const TABLE_FUNCTIONS: [&str; 11] = [
    "generate_series",
    "icu_calendar_names",
    "json_each",
    "json_tree",
    "pg_get_keywords",
    "pg_timezone_names",
    "range",
    "repeat",
    "repeat_row",
    "string_to_array",
    "unnest",
];
/// Of the built-in functions whose result can change, those that show and change nothing of the server.
const CHANGING_FUNCTIONS: &str = "current_database current_date current_schema current_schemas error gen_random_uuid \
    get_current_time get_current_timestamp in_search_path now random sleep_ms today transaction_timestamp uuid uuidv4 \
    uuidv7";
/// These bind a text as SQL, or look into the catalog.
const PRYING_FUNCTIONS: [&str; 3] = ["get_block_size", "index_key", "json_serialize_plan"];

pub(super) struct Guard {
    database: String,
    /// In lower case, as are all names that are compared.
    refused_functions: HashSet<String>,
    /// DuckDB's own, which it finds without a schema.
    system_views: HashSet<String>,
}

impl Guard {
    /// No function can be added afterwards, but for the owner's macros.
    pub(super) fn new(connection: &Connection) -> kafka_import_base::Result<Self> {
        let mut refused_functions = HashSet::from_iter(connection.first_column(
            "SELECT DISTINCT lower(function_name) FROM duckdb_functions() WHERE database_name = 'system' \
             AND function_type = 'scalar' AND (has_side_effects OR stability <> 'CONSISTENT')",
        )?);
        CHANGING_FUNCTIONS.split_whitespace().for_each(|name| _ = refused_functions.remove(name));
        refused_functions.extend(PRYING_FUNCTIONS.map(str::to_owned));
        let system_views = connection.first_column(
            "SELECT lower(view_name) FROM duckdb_views() WHERE database_name = 'system' AND schema_name <> 'information_schema'",
        )?;
        let database = connection.first_column("SELECT current_database()")?.concat();
        Ok(Self { database, refused_functions, system_views: system_views.into_iter().collect() })
    }

    /// Call in the query's own transaction, so that its names mean the same when it runs.
    pub(super) fn check(&self, connection: &Connection, sql: &str, has_catalog: bool) -> Result<()> {
        let tree = connection.first_column(&format!(
            "SELECT system.main.json_serialize_sql({}, skip_null := true)::VARCHAR",
            literal(sql)
        ))?;
        let tree = tree.concat();
        let mut reader = serde_json::Deserializer::from_str(&tree);
        // DuckDB's parser has limited the depth.
        reader.disable_recursion_limit();
        let tree =
            Value::deserialize(&mut reader).map_err(|error| SqlError::new(state::INTERNAL_ERROR, error.to_string()))?;
        if tree["error"] != false {
            connection.check_syntax(sql)?;
            return Err(only_queries().hint("A PIVOT must list its values, as in ON year IN (2025, 2026)."));
        }
        // Each with the key that it stands under.
        let mut pending = vec![("", &tree)];
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items.iter().map(|item| ("", item))),
                Value::Object(node) => {
                    self.check_node(connection, node, has_catalog)?;
                    if let Some(name) = value["function_name"].as_str().filter(|_| key != "function") {
                        huge_values::check(&name.to_lowercase(), value)?;
                    }
                    pending.extend(node.iter().map(|(key, value)| (key.as_str(), value)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_node(&self, connection: &Connection, node: &Map<String, Value>, has_catalog: bool) -> Result<()> {
        let text = |key| node.get(key).and_then(Value::as_str);
        if let Some(name) =
            text("function_name").map(str::to_lowercase).filter(|name| self.refused_functions.contains(name))
        {
            return Err(refused(&format!("the function {name}")));
        }
        match text("type") {
            Some(kind) if kind.ends_with("_NODE") && !QUERIES.contains(&kind) => Err(only_queries()),
            // Every source of rows, and nothing else, has an alias and no class.
            _ if node.contains_key("class") || !node.contains_key("alias") => Ok(()),
            // A column of a PIVOT.
            None => Ok(()),
            Some("BASE_TABLE") => self.check_table(connection, &path(node), has_catalog),
            Some("TABLE_FUNCTION") => {
                let name = node.get("function").and_then(Value::as_object).map(path).unwrap_or_default().join(".");
                let is_allowed = TABLE_FUNCTIONS.contains(&&*name.to_lowercase());
                if is_allowed { Ok(()) } else { Err(refused(&format!("the table function {name}"))) }
            }
            Some("SHOW_REF") if node.contains_key("query") && path(node).is_empty() => Ok(()),
            Some(kind) if PLAIN_SOURCES.contains(&kind) => Ok(()),
            Some(_) => Err(refused("that kind of statement")),
        }
    }

    /// DuckDB takes a name that is no table's for a file, if it has a dot.
    fn check_table(&self, connection: &Connection, path: &[&str], has_catalog: bool) -> Result<()> {
        let shown = path.join(".");
        let (database, schema, name) = match *path {
            [name] if self.system_views.contains(&name.to_lowercase()) => {
                let is_replaced = has_catalog && catalog::has_view(name);
                return if is_replaced { Ok(()) } else { Err(refused(&format!("the view {name}"))) };
            }
            [name] if !name.contains(['.', '/', ':']) => return Ok(()),
            [name] => (None, None, name),
            [database, name] if database.eq_ignore_ascii_case(&self.database) => (None, None, name),
            [schema, name] => (None, Some(schema), name),
            [database, schema, name] => (Some(database), Some(schema), name),
            _ => return Err(refused(&shown)),
        };
        if schema.is_some_and(|schema| schema.eq_ignore_ascii_case("_kafka")) {
            return Err(refused(&shown)
                .hint("It holds raw records and brokers' addresses. The owner can offer a part as a view."));
        }
        let is_there = |kind| -> Result<bool> {
            let from = format!(
                "FROM system.main.duckdb_{kind}s() WHERE database_name = {} AND NOT internal",
                literal(&self.database)
            );
            let sql = format!("SELECT schema_name, {kind}_name, in_search_path(database_name, schema_name) {from}");
            // As DuckDB compares names.
            let is = |cell: &Cell, wanted| cell.text().is_some_and(|text| text.eq_ignore_ascii_case(wanted));
            let is_in_schema = |row: &Row| schema.map_or(is(&row[2], "true"), |schema| is(&row[0], schema));
            Ok(connection.fetch_all(&sql)?.1.iter().any(|row| is(&row[1], name) && is_in_schema(row)))
        };
        if database.is_none_or(|database| database.eq_ignore_ascii_case(&self.database))
            && (is_there("table")? || is_there("view")?)
        {
            return Ok(());
        }
        Err(SqlError::new(state::UNDEFINED_TABLE, format!("there is no table or view {shown}")))
    }
}

fn path(node: &Map<String, Value>) -> Vec<&str> {
    let parts = node.get("qualified_name").and_then(|name| name["path"].as_array());
    parts.into_iter().flatten().filter_map(Value::as_str).collect()
}

fn refused(what: &str) -> SqlError {
    SqlError::new(state::INSUFFICIENT_PRIVILEGE, format!("a reader may use only tables and views, and not {what}"))
}

pub(super) fn only_queries() -> SqlError {
    SqlError::new(state::READ_ONLY_SQL_TRANSACTION, "a reader may run only queries")
}
