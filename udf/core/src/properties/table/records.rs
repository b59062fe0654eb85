//! The properties that say how records are written.

use super::{Effect, Group, choice};

const FORMATS: &[&str] = &["avro", "json", "string"];

pub const GROUPS: &[Group] = &[Group {
    title: "Formats",
    effect: Effect::Works,
    properties: &[
        choice("RECORD_VALUE_FORMAT", FORMATS, "How values are written.").or("avro"),
        choice("RECORD_KEY_FORMAT", FORMATS, "How keys are written.").or("string"),
        choice("RECORD_FORMAT", FORMATS, "An older name for `RECORD_VALUE_FORMAT`, which wins over it."),
    ],
}];
