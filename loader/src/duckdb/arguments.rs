//! The values of a statement's parameters, and the types that DuckDB expects for them.

use std::ptr;

use super::api::{Owned, Str, api, call, get, own};
use super::{Connection, Result, rows};

/// A parameter's value: a text or NULL, cast to each of `types` in turn.
pub(crate) struct Argument {
    pub text: Option<String>,
    pub types: Vec<String>,
}

impl Argument {
    pub(super) fn value(&self, connection: &Connection) -> Result<Owned> {
        // SAFETY: the connection is alive, its factory lives as long, and each type and value outlives its use.
        unsafe {
            let factory = get!(connection_get_factory(connection.handle()))?;
            let named =
                |name: &str| own!(factory_create_type_from_text(factory, &Str::new(name)), logical_type_destroy);
            let Some(text) = &self.text else {
                let ty = named(self.types.last().map_or("VARCHAR", String::as_str))?;
                return own!(value_create_null(factory, ty.handle), value_destroy);
            };
            let text = own!(value_create_varchar(factory, &Str::new(text)), value_destroy)?;
            self.types.iter().try_fold(text, |value, name| {
                let ty = named(name)?;
                own!(value_cast(factory, value.handle, ty.handle), value_destroy)
            })
        }
    }
}

impl Connection {
    /// Binds `sql`, and gives each parameter's name and type.
    pub(crate) fn parameter_types(&self, sql: &str) -> Result<Vec<(String, String)>> {
        let statement = self.parse(sql)?;
        let (mut columns, mut parameters) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the connection and the statement are alive, and both schemas are ours to destroy.
        unsafe {
            call!(statement_bind(self.handle(), statement.handle, &mut columns, &mut parameters))?;
            let [_columns, parameters] = [columns, parameters].map(|schema| Owned::new(schema, api().schema_destroy));
            rows::fields(&parameters, |ty| rows::type_text(ty))
        }
    }
}
