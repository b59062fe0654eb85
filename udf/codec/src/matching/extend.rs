//! A table whose columns changed since its fields were fixed: the old columns keep theirs.

use kafka_import_base::{Column, Error, Result};

use super::names::take_by_name;
use super::{FieldMap, MatchColumns, Matched, Matcher, Pick, Shapes};

impl Matcher {
    pub(super) fn extend(&self, columns: &[Column], stored: &FieldMap, shapes: &Shapes) -> Result<Matched> {
        let mut picks: Vec<Option<Pick>> = columns.iter().map(|column| stored.pick(&column.name).cloned()).collect();
        let mut offers = self.offers(shapes);
        for offer in &mut offers {
            let is_free = |name: &String| !picks.contains(&Some(Pick::Field { item: offer.item, name: name.clone() }));
            offer.names.values_mut().for_each(|names| names.retain(is_free));
        }
        for (pick, column) in picks.iter_mut().zip(columns).filter(|(pick, _)| pick.is_none()) {
            *pick = take_by_name(&mut offers, &column.name, columns);
        }
        self.follow_renames(columns, stored, &mut picks)?;
        if stored.by_position {
            self.fill_by_position(&mut picks, shapes);
        }

        let is_undecided = self.wildcards().any(|(_, path)| !shapes.of(path.side).has_record());
        let unproven = |column: &Column| match offers.last() {
            Some(offer) if is_undecided && !offer.is_open => Pick::Undecided,
            Some(offer) => Pick::Field { item: offer.item, name: column.name.clone() },
            None => Pick::Nothing,
        };
        let picks = picks.into_iter().zip(columns).map(|(pick, column)| pick.unwrap_or_else(|| unproven(column)));
        let mut matched = self.matched(columns, picks.collect(), stored.by_position, shapes);
        matched.map.history.known.clone_from(&stored.history.known);
        matched.map.history.known.extend(shapes.twins().iter().cloned());
        for (path, names) in &stored.history.former_names {
            matched.map.history.former_names.entry(path.clone()).or_default().extend(names.iter().cloned());
        }
        let unfed = self.unfed_note(&matched.map, shapes, |column| stored.pick(column).is_none());
        Ok(Matched { notes: [self.crossing_note(&matched.map), unfed].concat(), ..matched })
    }

    /// A column without a field, in the place of one that is gone, was renamed or replaced.
    fn follow_renames(&self, columns: &[Column], stored: &FieldMap, picks: &mut [Option<Pick>]) -> Result<()> {
        for (place, (old_name, old_pick)) in stored.columns.iter().enumerate().take(columns.len()) {
            let is_gone = !columns.iter().any(|column| column.name.eq_ignore_ascii_case(old_name));
            if !is_gone || picks[place].is_some() || picks.contains(&Some(old_pick.clone())) {
                continue;
            }
            if !stored.by_position && matches!(old_pick, Pick::Field { .. }) {
                let name = &columns[place].name;
                let if_new = match self.terms.match_columns {
                    MatchColumns::Name => "drop it, run one import, and add it again",
                    _ => "set MATCH_COLUMNS = 'name'",
                };
                return Err(Error::new(format!(
                    "column \"{name}\" took the place of \"{old_name}\", and no field has its name"
                ))
                .hint(format!("If it was renamed, list the fields in RECORD_FIELDS. If it is new, {if_new}.")));
            }
            picks[place] = Some(old_pick.clone());
        }
        Ok(())
    }

    /// The fields without a column go to the columns without a field, if there are as many of each.
    fn fill_by_position(&self, picks: &mut [Option<Pick>], shapes: &Shapes) {
        let mut unfed = Vec::new();
        for (item, path) in self.wildcards().filter(|(_, path)| shapes.of(path.side).has_record()) {
            let newest = shapes.versions(path).pop().unwrap_or_default();
            let fields = newest.into_iter().map(|name| Some(Pick::Field { item, name: name.to_owned() }));
            unfed.extend(fields.filter(|field| !picks.contains(field)));
        }
        let open: Vec<_> = picks.iter_mut().filter(|pick| pick.is_none()).collect();
        if open.len() == unfed.len() {
            open.into_iter().zip(unfed).for_each(|(pick, field)| *pick = field);
        }
    }
}
