//! Properties as the arguments of a function.

use duckdb_neo::DuckDBType;
use duckdb_neo::bind_arguments::BindArgument;
use duckdb_neo::connection::Context;
use duckdb_neo::signature::{FunctionDocumentationBuilder, FunctionParameter, FunctionParameterKind, SignatureBuilder};
use duckdb_neo::types::Any;
use duckdb_neo::value::Value;
use kafka_import_request::{Properties, all_properties};

use crate::guard::Outcome;

pub(crate) fn documented(description: &str, example: &str) -> SignatureBuilder {
    let documentation = FunctionDocumentationBuilder::new().description(description).add_category("kafka");
    SignatureBuilder::new().documentation(if example.is_empty() {
        documentation
    } else {
        documentation.add_example("", example)
    })
}

pub(crate) fn optional(name: &str) -> FunctionParameter {
    FunctionParameter::new::<Any>(name).kind(FunctionParameterKind::Named).default_value(None::<String>)
}

fn property_names() -> impl Iterator<Item = &'static str> {
    all_properties().flat_map(|(_, property)| property.names())
}

/// A table function is not told its arguments' names, so each property is a parameter of its own.
pub(crate) fn with_properties(signature: SignatureBuilder) -> SignatureBuilder {
    property_names().fold(signature, |signature, name| signature.param(optional(name)))
}

/// Reads the arguments that [`with_properties`] declared. NULL means not given.
pub(crate) fn properties(context: &Context, arguments: &[BindArgument]) -> Outcome<Properties> {
    let mut pairs = Vec::new();
    for (name, argument) in property_names().zip(arguments) {
        pairs.extend(text(context, argument.value.as_ref())?.map(|value| (name, value)));
    }
    Ok(Properties::parse(pairs)?)
}

pub(crate) fn text(context: &Context, value: Option<&Value>) -> Outcome<Option<String>> {
    match value {
        Some(value) if !value.is_null()? => {
            Ok(value.cast(context, &String::logical_type(context)?)?.get::<String>()?)
        }
        _ => Ok(None),
    }
}
