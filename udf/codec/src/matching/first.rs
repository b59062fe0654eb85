//! The first import's choice: by name where the names allow it, else by position.

use kafka_import_base::{Column, ColumnType, Error, Result};

use super::shapes::FieldNames;
use super::{MatchColumns, Matched, Matcher, Pick, Shapes, list};
use crate::decode::FieldNaming;
use crate::decode::path::{FieldPath, RecordField, Side};

/// A wildcard, with the names that it has not yet given to a column.
pub(super) struct Offer {
    pub item: usize,
    pub names: FieldNames,
    /// Any name may turn up in its records, so a column needs no proof of its field.
    pub is_open: bool,
}

pub(super) fn take_by_name(offers: &mut [Offer], column: &str) -> Option<Pick> {
    offers.iter_mut().find_map(|offer| {
        let name = offer.names.remove(&column.to_lowercase())?;
        Some(Pick::Field { item: offer.item, name })
    })
}

impl Matcher {
    pub(super) fn first(&self, columns: &[Column], shapes: &Shapes) -> Result<Matched> {
        let done = |picks, by_position| Ok(self.matched(columns, picks, by_position, shapes));
        if self.wants_whole_value(columns, shapes) {
            return done(vec![Pick::WholeValue], false);
        }
        if self.terms.match_columns == MatchColumns::Name {
            return done(self.forced_by_name(columns, shapes)?, false);
        }
        if self.terms.match_columns == MatchColumns::Auto
            && let Some(picks) = self.by_name(columns, shapes)?
        {
            return done(picks, false);
        }
        let picks = self.by_position(columns, shapes)?;
        let notes = crossed_names(columns, &picks).filter(|_| self.terms.match_columns == MatchColumns::Auto);
        Ok(Matched { notes: notes.into_iter().collect(), ..self.matched(columns, picks, true, shapes) })
    }

    fn wants_whole_value(&self, columns: &[Column], shapes: &Shapes) -> bool {
        let ([column], None) = (columns, &self.terms.record_fields) else { return false };
        let root = FieldPath::whole(Side::Value);
        let has_no_fields = shapes.value.has_record() && shapes.versions(&root).is_empty();
        let takes_document = self.value == FieldNaming::SelfNamed
            && matches!(column.ty, ColumnType::Text | ColumnType::Json)
            && self.terms.match_columns != MatchColumns::Name;
        has_no_fields || takes_document
    }

    pub(super) fn offers(&self, shapes: &Shapes) -> Vec<Offer> {
        let offer = |(item, path): (usize, &FieldPath)| {
            let is_map = shapes.types_at(path).any(|ty| matches!(ty, ColumnType::Map { .. }));
            Offer {
                item,
                names: shapes.names(path),
                is_open: is_map || self.fields(path.side) == FieldNaming::SelfNamed,
            }
        };
        self.wildcards().map(offer).collect()
    }

    fn forced_by_name(&self, columns: &[Column], shapes: &Shapes) -> Result<Vec<Pick>> {
        let mut picks = vec![None; columns.len()];
        for (index, item) in self.items.iter().enumerate() {
            let RecordField::Named(feed) = item else { continue };
            let name = feed.column_name();
            let place = columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
            let place = place.filter(|&place| picks[place].is_none()).ok_or_else(|| {
                Error::new(format!("item {} of RECORD_FIELDS needs a column \"{name}\" of its own", index + 1))
                    .hint("Add that column, or leave MATCH_COLUMNS = 'name' out to match by position.")
            })?;
            picks[place] = Some(Pick::Item(index));
        }
        let mut offers = self.offers(shapes);
        let last = offers.last().map(|offer| offer.item);
        let pick = |(pick, column): (Option<Pick>, &Column)| {
            let unproven = || last.map_or(Pick::Nothing, |item| Pick::Field { item, name: column.name.clone() });
            pick.or_else(|| take_by_name(&mut offers, &column.name)).unwrap_or_else(unproven)
        };
        Ok(picks.into_iter().zip(columns).map(pick).collect())
    }

    /// Named items keep their places, and the wildcards between them take the columns that bear their fields' names.
    fn by_name(&self, columns: &[Column], shapes: &Shapes) -> Result<Option<Vec<Pick>>> {
        let mut offers = self.offers(shapes);
        let Some(last_wildcard) = offers.last().map(|offer| offer.item) else { return Ok(None) };
        let Some(room) = columns.len().checked_sub(self.items.len() - last_wildcard - 1) else { return Ok(None) };
        let (mut picks, mut proven, mut unproven) = (Vec::new(), 0, 0);
        let mut index = 0;
        while index <= last_wildcard {
            let run = self.items[index..].iter().take_while(|item| matches!(item, RecordField::Wildcard(_))).count();
            if run == 0 {
                picks.push(Pick::Item(index));
                index += 1;
                continue;
            }
            index += run;
            let mut run: Vec<Offer> = offers.drain(..run).collect();
            let open = run.iter().rfind(|offer| offer.is_open && offers.is_empty()).map(|offer| offer.item);
            for column in columns.iter().take(room).skip(picks.len()) {
                match (take_by_name(&mut run, &column.name), open) {
                    (Some(pick), _) => {
                        picks.push(pick);
                        proven += 1;
                    }
                    (None, Some(item)) => {
                        picks.push(Pick::Field { item, name: column.name.clone() });
                        unproven += 1;
                    }
                    (None, None) => break,
                }
            }
        }
        if picks.len() != room || proven + unproven == 0 {
            return Ok(None);
        }
        if proven == 0 && self.offers(shapes).iter().any(|offer| !offer.names.is_empty()) {
            return Err(Error::new("no column is named like a field of the records")
                .detail(self.both(columns, shapes))
                .hint(
                    "JSON is matched by name. Name the columns like the fields, or list the fields in RECORD_FIELDS; \
                 MATCH_COLUMNS = 'name' accepts fields that have not been seen yet.",
                ));
        }
        picks.extend((last_wildcard + 1..self.items.len()).map(Pick::Item));
        Ok(Some(picks))
    }

    fn by_position(&self, columns: &[Column], shapes: &Shapes) -> Result<Vec<Pick>> {
        if let Some((_, path)) = self.wildcards().find(|(_, path)| self.fields(path.side) == FieldNaming::SelfNamed) {
            return Err(Error::new(format!("{path}.* cannot be matched by position: JSON fields have no fixed order"))
                .detail(self.both(columns, shapes))
                .hint("Name the columns like the fields, or list the fields in RECORD_FIELDS."));
        }
        let versions: Vec<_> = self.wildcards().map(|(item, path)| (item, shapes.versions(path))).collect();
        let unknown: Vec<usize> =
            versions.iter().filter(|(_, known)| known.is_empty()).map(|(item, _)| *item).collect();
        if let [first, .., last] = unknown[..]
            && last - first >= unknown.len()
        {
            return Err(Error::new("RECORD_FIELDS has two wildcards with no record to say how many fields each has")
                .hint("Name the fields of one of them."));
        }
        let named = self.items.len() - versions.len();
        let known: Vec<_> =
            versions.iter().filter(|(_, known)| !known.is_empty()).map(|(_, known)| &known[..]).collect();
        let chosen = columns.len().checked_sub(named).and_then(|room| choose(&known, room, !unknown.is_empty()));
        let Some(chosen) = chosen else {
            let fields = named + known.iter().map(|versions| versions[0].len()).sum::<usize>();
            return Err(self.counts_differ(fields, columns, shapes));
        };
        let mut spare = columns.len() - named - chosen.iter().map(|names| names.len()).sum::<usize>();
        let mut chosen = chosen.into_iter();
        let mut picks = Vec::new();
        for (item, field) in self.items.iter().enumerate() {
            match field {
                RecordField::Named(_) => picks.push(Pick::Item(item)),
                _ if unknown.contains(&item) => picks.extend(vec![Pick::Undecided; std::mem::take(&mut spare)]),
                RecordField::Wildcard(path) => {
                    // A registered schema gives the width, but only a record fixes the fields.
                    let decided = shapes.of(path.side).has_record();
                    let pick = |name: &&str| {
                        if decided { Pick::Field { item, name: (*name).to_owned() } } else { Pick::Undecided }
                    };
                    picks.extend(chosen.next().into_iter().flatten().map(pick));
                }
            }
        }
        Ok(picks)
    }

    fn counts_differ(&self, fields: usize, columns: &[Column], shapes: &Shapes) -> Error {
        let source = if self.terms.record_fields.is_some() { "RECORD_FIELDS gives" } else { "the value has" };
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let hint = match self.wildcards().next() {
            None => "List one item of RECORD_FIELDS for each column, or name the columns to fill: INTO t (a, b).",
            Some(_) => {
                "Give each field a column, name the columns like the fields, or pick fields with RECORD_FIELDS. \
                 MATCH_COLUMNS = 'name' leaves a column without a field NULL."
            }
        };
        let fact =
            format!("{source} {}, but the table has {}", count(fields, "field"), count(columns.len(), "data column"));
        Error::new(fact).detail(self.both(columns, shapes)).hint(hint)
    }

    fn both(&self, columns: &[Column], shapes: &Shapes) -> String {
        let columns = format!("The columns are {}.", list(columns.iter().map(|column| column.name.as_str())));
        let fields = self.wildcards().filter_map(|(_, path)| {
            Some(format!(" The fields of {path} are {}.", list(shapes.versions(path).into_iter().next()?)))
        });
        columns + &fields.collect::<String>()
    }
}

/// The oldest version of each wildcard, such that together they have `room` fields.
fn choose<'a, 'b>(wildcards: &[&'a [Vec<&'b str>]], room: usize, may_leave_room: bool) -> Option<Vec<&'a [&'b str]>> {
    let Some((versions, rest)) = wildcards.split_first() else {
        return (room == 0 || may_leave_room).then(Vec::new);
    };
    // Beyond the first few, only the oldest version is tried: the search would be exponential.
    let tried = if rest.len() < 3 { versions.len() } else { 1 };
    versions.iter().take(tried).find_map(|names| {
        let mut chosen = choose(rest, room.checked_sub(names.len())?, may_leave_room)?;
        chosen.insert(0, names);
        Some(chosen)
    })
}

fn crossed_names(columns: &[Column], picks: &[Pick]) -> Option<String> {
    columns.iter().zip(picks).find_map(|(column, pick)| {
        let Pick::Field { name, .. } = pick else { return None };
        let namesake =
            columns.iter().find(|other| other.name.eq_ignore_ascii_case(name) && other.name != column.name)?;
        (!column.name.eq_ignore_ascii_case(name)).then(|| {
            format!(
                "fields were matched by position: {name} went to column \"{}\", not \"{}\" (see MATCH_COLUMNS)",
                column.name, namesake.name
            )
        })
    })
}
