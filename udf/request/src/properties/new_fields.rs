//! `ON_NEW_FIELD`.

use super::{Properties, key};

/// What a field without a column leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnNewField {
    Warn,
    Fail,
    Add,
}

impl OnNewField {
    pub fn of(properties: &Properties) -> Self {
        match properties.get(key::ON_NEW_FIELD) {
            Some("fail") => Self::Fail,
            Some("add") => Self::Add,
            _ => Self::Warn,
        }
    }
}
