//! What a scan does when its records have outgrown its columns.

use kafka_import_base::{Error, ErrorKind, Result, excerpt};
use kafka_import_codec::{Fault, NewFields, RowLayout};
use kafka_import_request::OnNewField;

use crate::settings::{Settings, Target};

#[derive(Default)]
pub(crate) struct Growth {
    target: Option<Target>,
    fails_on_new_field: bool,
    /// Whether the table would get a column or a wider type, had the records been staged.
    would_add: bool,
    would_widen: bool,
    /// Whether a column that is still too narrow could not be made wider.
    widens: bool,
}

impl Growth {
    /// For a scan whose columns are what they will be.
    pub(crate) fn settled(settings: &Settings) -> Self {
        let fails_on_new_field = settings.on_new_field == OnNewField::Fail;
        Self { target: settings.target.clone(), fails_on_new_field, widens: settings.widens_columns, ..Self::default() }
    }

    /// For one that counts on nothing having changed.
    pub(crate) fn unstaged(settings: &Settings) -> Self {
        let (would_add, would_widen) = (settings.on_new_field == OnNewField::Add, settings.widens_columns);
        Self { would_add, would_widen, ..Self::settled(settings) }
    }

    pub(super) fn check_fields(&self, new_fields: &NewFields) -> Result<()> {
        if let (true, Some(path)) = (self.fails_on_new_field, new_fields.0.keys().next()) {
            return Err(Error::new(format!(
                "the records have a new field, {}, and ON_NEW_FIELD is 'fail'",
                excerpt(path)
            ))
            .of_kind(ErrorKind::NewField)
            .hint("Add a column for it, or use ON_NEW_FIELD = 'add' or 'warn'."));
        }
        match new_fields.with_values().next().filter(|_| self.would_add) {
            Some((path, _)) => Err(self.needs_staging(&format!("the field {} needs a column", excerpt(path)))),
            None => Ok(()),
        }
    }

    fn needs_staging(&self, cause: &str) -> Error {
        let of_export = || Error::new(cause).of_kind(ErrorKind::NeedsStaging);
        self.target.as_ref().map_or_else(of_export, |target| target.needs_staging(cause))
    }

    /// The fault, with the way to a column that takes its value.
    #[cold]
    pub(super) fn explained(&self, fault: Fault, layout: &RowLayout) -> Result<Fault> {
        let Some(misfit) = fault.misfit() else { return Ok(fault) };
        let column = layout.column(misfit.column);
        let mut wide = column.ty.clone();
        let Some(part) = wide.part_mut(&misfit.part) else { return Ok(fault) };
        let is_safe = misfit.wanted.surely_holds(&std::mem::replace(part, misfit.wanted.clone()));
        let way = match &self.target {
            _ if self.would_widen => {
                return Err(self.needs_staging(&format!("column \"{}\" needs a wider type", column.name)));
            }
            Some(target) if target.is_behind_statement => {
                format!("In the import's INTO (...), \"{}\" would take it as {wide}.", column.name)
            }
            Some(target) if is_safe => {
                format!(
                    "Set WIDEN_COLUMNS = 'true', or run: {};",
                    column.ty.alteration(&target.name, &column.name, &wide)
                )
            }
            Some(_) => format!("It needs {wide}, which WIDEN_COLUMNS = 'true' gives it if that holds its rows too."),
            None if self.widens => format!("It needs {wide}, which the table's files cannot be read as."),
            None => format!("In COLUMNS, \"{}\" would take it as {wide}.", column.name),
        };
        let own = fault.error().hint.as_ref().map(|hint| format!("{hint} ")).unwrap_or_default();
        Ok(fault.hint(own + &way))
    }
}
