//! Decides once, for a message and a selection, what to do with each field.

use std::sync::Arc;

use kafka_import_base::ColumnType;

use super::columns::Passes;
use super::describe::Describer;
use super::schema::{Leaf, MessageId, Schema, Type};
use super::well_known::WellKnown;
use crate::decode::fault::Fault;
use crate::decode::selection::{FieldHistory, Selection, Target};
use crate::decode::{ColumnBuilder, NewFields};

#[derive(Debug)]
pub(super) enum Step {
    Leaf {
        leaf: Leaf,
        column: usize,
    },
    WellKnown {
        known: WellKnown,
        column: usize,
    },
    Json {
        column: usize,
    },
    /// A value that is JSON by nature, read as JSON is.
    Document(Box<Selection>),
    /// Text that may hold JSON.
    Embedded(Box<Selection>),
    /// Some fields of a message, by their place.
    Fields(Vec<(usize, Step)>),
    /// The same value, read once for each step.
    Each(Vec<Step>),
    Struct {
        column: usize,
        inside: Box<Step>,
    },
    List {
        column: usize,
        item: Box<Step>,
    },
    Map {
        column: usize,
        value: Box<Step>,
    },
    /// A list of messages, each a key and a value, into a MAP column.
    Pairs {
        column: usize,
        entry: Box<Step>,
    },
    /// Every field of a message into a MAP column.
    FieldsAsMap {
        column: usize,
        values: Vec<Step>,
    },
    /// Some items of a list.
    Items(Vec<(usize, Step)>),
    /// Some values of a map.
    Entries {
        wanted: Vec<(String, Step)>,
        any_case: bool,
    },
    /// A value that its column can never take. It is a fault only when a record has one.
    Refuse(Fault),
}

pub(super) struct Plan {
    pub schema: Arc<Schema>,
    pub root: Step,
    /// For runs of records.
    pub passes: Option<Passes>,
    pub new_fields: NewFields,
}

impl Plan {
    pub(super) fn new(schema: Arc<Schema>, selection: &Selection, columns: &mut [ColumnBuilder]) -> Self {
        let mut planner = Planner { schema: &schema, new_fields: NewFields::default() };
        let root = planner.select(&Schema::ROOT, &[selection], columns);
        let new_fields = planner.new_fields;
        Self { passes: Passes::new(&schema, &root, columns), schema, root, new_fields }
    }
}

struct Planner<'a> {
    schema: &'a Schema,
    new_fields: NewFields,
}

impl Planner<'_> {
    fn well_known(&self, ty: &Type) -> Option<WellKnown> {
        if let Type::Message(id) = ty { self.schema.messages[*id].well_known } else { None }
    }

    fn select(&mut self, ty: &Type, selections: &[&Selection], columns: &mut [ColumnBuilder]) -> Step {
        let mut steps = Vec::new();
        for &selection in selections {
            if self.well_known(ty) == Some(WellKnown::Document) {
                steps.push(Step::Document(Box::new(selection.clone())));
                continue;
            }
            for target in &selection.targets {
                steps.push(self.whole(ty, target, &mut columns[target.column]));
            }
            if selection.looks_inside() {
                steps.push(self.inside(ty, selection, columns));
            }
        }
        if steps.len() == 1 { steps.remove(0) } else { Step::Each(steps) }
    }

    fn whole(&mut self, ty: &Type, target: &Target, builder: &mut ColumnBuilder) -> Step {
        let (column, wanted, schema) = (target.column, builder.ty().clone(), self.schema);
        if let Some(known) = self.well_known(ty).filter(|_| !wanted.is_nested()) {
            return Step::WellKnown { known, column };
        }
        let parses_text = builder.parses_text();
        let mut children = |ty| self.select(ty, &[&target.children], builder.children());
        match (ty, &wanted) {
            (Type::Leaf(Leaf::Enum(_)), wanted) if wanted.is_exact_number() => Step::Leaf { leaf: Leaf::Int32, column },
            (Type::Leaf(Leaf::String | Leaf::Bytes), _) if parses_text => {
                Step::Embedded(Selection::of_target(target).into())
            }
            (Type::Leaf(leaf), _) => Step::Leaf { leaf: *leaf, column },
            (_, wanted) if wanted.holds_documents() => Step::Json { column },
            (Type::Message(_) | Type::Map(_), ColumnType::Struct(_)) => {
                Step::Struct { column, inside: Box::new(children(ty)) }
            }
            (Type::List(item, _), ColumnType::List { .. }) => Step::List { column, item: Box::new(children(item)) },
            (Type::Map(entry), ColumnType::Map { .. }) => {
                Step::Map { column, value: Box::new(children(&schema.messages[*entry].fields[1].ty)) }
            }
            (Type::Message(id), ColumnType::Map { .. }) => {
                let values = schema.messages[*id].fields.iter().map(|field| children(&field.ty)).collect();
                Step::FieldsAsMap { column, values }
            }
            (Type::List(item, _), ColumnType::Map { .. }) => {
                let entry = Vec::from_iter(target.entry.as_deref());
                Step::Pairs { column, entry: self.select(item, &entry, builder.children()).into() }
            }
            (Type::List(..), _) => Step::Refuse(builder.refuse("a repeated field")),
            (Type::Map(_), _) => Step::Refuse(builder.refuse("a map")),
            (Type::Message(_), _) => Step::Refuse(builder.refuse("a message")),
        }
    }

    fn inside(&mut self, ty: &Type, selection: &Selection, columns: &mut [ColumnBuilder]) -> Step {
        match ty {
            Type::Message(id) => self.fields(*id, selection, columns),
            Type::Map(entry) => {
                let value = &self.schema.messages[*entry].fields[1].ty;
                let mut step = |inner| self.select(value, &[inner], columns);
                let wanted = selection.fields.iter().map(|field| (field.name.clone(), step(&field.selection)));
                Step::Entries { wanted: wanted.collect(), any_case: selection.wants_all }
            }
            Type::Leaf(Leaf::String | Leaf::Bytes) => Step::Embedded(selection.only_inside().into()),
            _ if selection.wants_all => Step::Refuse(Fault::new("it is a single value or a list, and has no fields")),
            Type::List(item, _) => {
                let mut step = |inner| self.select(item, &[inner], columns);
                Step::Items(selection.items.iter().map(|(position, inner)| (*position, step(inner))).collect())
            }
            Type::Leaf(_) => Step::Each(Vec::new()),
        }
    }

    fn fields(&mut self, id: MessageId, selection: &Selection, columns: &mut [ColumnBuilder]) -> Step {
        let fields = &self.schema.messages[id].fields;
        let names: Vec<Vec<&str>> = fields.iter().map(|field| vec![&*field.name, &*field.identity]).collect();
        let mut steps = Vec::new();
        for (place, (field, wanted)) in fields.iter().zip(selection.pair_with(&names)).enumerate() {
            if !wanted.is_empty() {
                steps.push((place, self.select(&field.ty, &wanted, columns)));
            } else if let Some(path) = selection.new_field(&field.name) {
                let ty = Describer::new(self.schema, &mut FieldHistory::default()).field(field, &path);
                self.new_fields.add(&path, ty);
            }
        }
        Step::Fields(steps)
    }
}
