//! A field map from and to the shape that it is stored in.

use kafka_import_base::stored::{convert_fields, convert_variants, v1};

use super::{FieldMap, MatchColumns, Pick, Terms};
use crate::decode::selection::FieldHistory;

convert_fields!(v1::FieldMap, FieldMap, { terms, by_position, columns: map, history });
convert_fields!(v1::Terms, Terms, { record_fields, match_columns, column_list });
convert_fields!(v1::FieldHistory, FieldHistory, { known, former_names });
convert_variants!(v1::MatchColumns, MatchColumns, { Auto, Name, Position });
convert_variants!(v1::Pick, Pick, { Item: (item), Field: { item, name }, WholeValue, Nothing, Undecided });
