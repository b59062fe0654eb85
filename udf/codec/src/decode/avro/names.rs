//! Lets the schema parser take any name. Registries hold schemas with dashes or spaces in theirs, from topic and
//! column names, and a name plays no part in how values are encoded.

use std::sync::Once;

use apache_avro::AvroResult;
use apache_avro::validator::{
    EnumSymbolNameValidator, RecordFieldNameValidator, SchemaNameValidator, SchemaNamespaceValidator,
    set_enum_symbol_name_validator, set_record_field_name_validator, set_schema_name_validator,
    set_schema_namespace_validator,
};

struct AnyName;

impl SchemaNameValidator for AnyName {
    /// Where the name starts, after its namespace.
    fn validate(&self, full_name: &str) -> AvroResult<usize> {
        Ok(full_name.rfind('.').map_or(0, |dot| dot + 1))
    }
}

impl SchemaNamespaceValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

impl EnumSymbolNameValidator for AnyName {
    fn validate(&self, _: &str) -> AvroResult<()> {
        Ok(())
    }
}

pub(super) fn accept_any() {
    static ONCE: Once = Once::new();
    // Each fails only where other code has used the parser first; names are then checked strictly.
    ONCE.call_once(|| {
        let _ = set_schema_name_validator(Box::new(AnyName));
        let _ = set_schema_namespace_validator(Box::new(AnyName));
        let _ = set_record_field_name_validator(Box::new(AnyName));
        let _ = set_enum_symbol_name_validator(Box::new(AnyName));
    });
}
