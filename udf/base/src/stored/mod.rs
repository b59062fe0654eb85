//! The shapes of what users store, one module for each format version.
//!
//! A released version never changes. The working types convert from and to these, so they are free to.

pub mod v1;
pub mod v2;

/// Converts between a stored struct and a working one whose fields have the same names.
///
/// A field marked `map` holds pairs whose values are converted in turn; one marked `optional` may hold one value.
#[macro_export]
macro_rules! convert_fields {
    ($one:ty, $other:ty, { $($field:ident $(: $kind:ident)?),* $(,)? }) => {
        $crate::stored::convert_fields!(@from $one, $other, $($field $($kind)?),*);
        $crate::stored::convert_fields!(@from $other, $one, $($field $($kind)?),*);
    };
    (@from $from:ty, $to:ty, $($field:ident $($kind:ident)?),*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self { $($field: $crate::stored::convert_fields!(@field value.$field, $($kind)?)),* }
            }
        }
    };
    (@field $value:expr,) => { $value.into() };
    (@field $value:expr, optional) => { $value.map(Into::into) };
    (@field $value:expr, map) => { $value.into_iter().map(|(key, item)| (key, item.into())).collect() };
}

/// The same for two enums whose variants have the same names. Their fields are taken as they are.
#[macro_export]
macro_rules! convert_variants {
    ($one:ty, $other:ty, { $($variant:ident $(: $fields:tt)?),* $(,)? }) => {
        $crate::stored::convert_variants!(@from $one, $other, $($variant [$($fields)?])*);
        $crate::stored::convert_variants!(@from $other, $one, $($variant [$($fields)?])*);
    };
    (@from $from:ty, $to:ty, $($variant:ident [$($fields:tt)?])*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Given = $from;
                match value {
                    $(Given::$variant $($fields)? => Self::$variant $($fields)?),*
                }
            }
        }
    };
}

pub use crate::{convert_fields, convert_variants};

/// Each of `items` in its other shape.
pub fn converted<T: Into<U>, U>(items: impl IntoIterator<Item = T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}
