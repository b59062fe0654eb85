//! Every property, defined once: for validation, for the functions' signatures and for the reference page.

mod import;
mod records;
mod security;

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text,
    Flag,
    Count { min: i64 },
    Choice(&'static [&'static str]),
}

#[derive(Debug)]
pub struct Property {
    pub name: &'static str,
    pub other_name: Option<&'static str>,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub meaning: &'static str,
    /// Never allowed in a statement.
    pub secret: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Works,
    /// Accepted so that Exasol's statements run, but no row or report depends on it.
    ChangesNoResult,
}

pub struct Group {
    pub title: &'static str,
    pub effect: Effect,
    pub properties: &'static [Property],
}

const fn property(name: &'static str, kind: Kind, meaning: &'static str) -> Property {
    Property { name, other_name: None, kind, default: None, meaning, secret: false }
}

const fn text(name: &'static str, meaning: &'static str) -> Property {
    property(name, Kind::Text, meaning)
}

const fn flag(name: &'static str, meaning: &'static str) -> Property {
    property(name, Kind::Flag, meaning).or("false")
}

const fn count(name: &'static str, min: i64, meaning: &'static str) -> Property {
    property(name, Kind::Count { min }, meaning)
}

const fn choice(name: &'static str, choices: &'static [&'static str], meaning: &'static str) -> Property {
    property(name, Kind::Choice(choices), meaning)
}

const fn secret(name: &'static str, meaning: &'static str) -> Property {
    Property { secret: true, ..text(name, meaning) }
}

impl Property {
    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    const fn also(self, other_name: &'static str) -> Self {
        Self { other_name: Some(other_name), ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.other_name)
    }
}

pub fn groups() -> impl Iterator<Item = &'static Group> {
    [import::GROUPS, records::GROUPS, security::GROUPS, &[import::WITHOUT_EFFECT]].into_iter().flatten()
}

/// By any of its names, in any letter case.
pub fn named(name: &str) -> Option<&'static Property> {
    all().map(|(_, property)| property).find(|property| property.names().any(|known| known.eq_ignore_ascii_case(name)))
}

pub fn all() -> impl Iterator<Item = (&'static Group, &'static Property)> {
    groups().flat_map(|group| group.properties.iter().map(move |property| (group, property)))
}
