//! Every property, defined once: for validation, for the functions' signatures and for the reference page.

pub(crate) mod export;
mod import;
mod records;
mod security;

#[derive(Debug, Clone, Copy)]
pub enum ValueKind {
    Text,
    Flag,
    Count { min: i64 },
    Choice(&'static [&'static str]),
}

#[derive(Debug)]
pub struct Property {
    pub name: &'static str,
    pub other_name: Option<&'static str>,
    pub kind: ValueKind,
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

const fn property(name: &'static str, kind: ValueKind, meaning: &'static str) -> Property {
    Property { name, other_name: None, kind, default: None, meaning, secret: false }
}

const fn text(name: &'static str, meaning: &'static str) -> Property {
    property(name, ValueKind::Text, meaning)
}

const fn flag(name: &'static str, meaning: &'static str) -> Property {
    property(name, ValueKind::Flag, meaning).or("false")
}

const fn count(name: &'static str, min: i64, meaning: &'static str) -> Property {
    property(name, ValueKind::Count { min }, meaning)
}

const fn choice(name: &'static str, choices: &'static [&'static str], meaning: &'static str) -> Property {
    property(name, ValueKind::Choice(choices), meaning)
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

const GROUPS: [&[Group]; 5] =
    [import::GROUPS, records::GROUPS, &[export::TO_KAFKA], security::GROUPS, &[import::WITHOUT_EFFECT]];

/// The properties, as the reference page groups them.
pub fn groups() -> impl Iterator<Item = &'static Group> {
    GROUPS.into_iter().flatten()
}

/// For constants, where a name that is not in the table fails the build.
pub(crate) const fn find_at_compile_time(name: &str) -> &'static Property {
    let mut lists: &[&[Group]] = &GROUPS;
    while let [list, other_lists @ ..] = lists {
        let mut groups = *list;
        while let [group, other_groups @ ..] = groups {
            let mut properties = group.properties;
            while let [property, others @ ..] = properties {
                if property.name.eq_ignore_ascii_case(name) {
                    return property;
                }
                properties = others;
            }
            groups = other_groups;
        }
        lists = other_lists;
    }
    panic!("there is no such property")
}

/// By any of its names, in any letter case.
pub fn property_named(name: &str) -> Option<&'static Property> {
    all_properties()
        .map(|(_, property)| property)
        .find(|property| property.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// Every property, with its group.
pub fn all_properties() -> impl Iterator<Item = (&'static Group, &'static Property)> {
    groups().flat_map(|group| group.properties.iter().map(move |property| (group, property)))
}
