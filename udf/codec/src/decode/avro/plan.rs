//! Decides once, for a writer's schema and a selection, what to do with each value.

use std::sync::Arc;

use kafka_import_base::ColumnType;

use super::describe::describe;
use super::schema::{Field, Leaf, Node, NodeId, WriterSchema};
use crate::decode::fault::Fault;
use crate::decode::logical::Logical;
use crate::decode::selection::{FieldHistory, Selection, Target};
use crate::decode::{ColumnBuilder, NewFields};

#[derive(Debug)]
pub(super) enum Step {
    Leaf {
        leaf: Leaf,
        column: usize,
    },
    /// A value that its column takes as what it stands for.
    Logical {
        logical: Logical,
        node: NodeId,
        column: usize,
    },
    Null {
        column: usize,
    },
    Enum {
        symbols: Vec<String>,
        column: usize,
    },
    Union(Vec<Step>),
    Skip(NodeId),
    Json {
        node: NodeId,
        column: usize,
    },
    /// A record's fields, each with its name.
    Fields(Vec<(Step, String)>),
    /// The same bytes, read once for each step.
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
    /// A record into a MAP column.
    FieldsAsMap {
        column: usize,
        fields: Vec<(Step, String)>,
    },
    /// Some items of an array.
    Items {
        wanted: Vec<(usize, Step)>,
        item: NodeId,
    },
    /// Some values of a map.
    Entries {
        wanted: Vec<(String, Step)>,
        any_case: bool,
        value: NodeId,
    },
    /// A value that its column can never take. It is a fault only when a record has one.
    Refuse(Fault),
}

pub(super) struct Plan {
    pub schema: Arc<WriterSchema>,
    pub root: Step,
    pub new_fields: NewFields,
}

impl Plan {
    pub(super) fn new(schema: Arc<WriterSchema>, selection: &Selection, columns: &mut [ColumnBuilder]) -> Self {
        let mut planner = Planner { schema: &schema, new_fields: NewFields::default() };
        let root = planner.select(schema.root, &[selection], columns, false);
        let new_fields = planner.new_fields;
        Self { schema, root, new_fields }
    }
}

struct Planner<'a> {
    schema: &'a WriterSchema,
    new_fields: NewFields,
}

impl Planner<'_> {
    /// `one_of_several` marks a branch of a union that has other branches besides null.
    fn select(
        &mut self,
        node: NodeId,
        selections: &[&Selection],
        columns: &mut [ColumnBuilder],
        one_of_several: bool,
    ) -> Step {
        if let (Node::Union(branches), false) = (&self.schema[node], selections.is_empty()) {
            let several = branches.iter().filter(|&&branch| !matches!(self.schema[branch], Node::Null)).count() > 1;
            return Step::Union(branches.iter().map(|&node| self.select(node, selections, columns, several)).collect());
        }
        let mut steps = Vec::new();
        for selection in selections {
            for target in &selection.targets {
                steps.push(self.whole(node, target, &mut columns[target.column], one_of_several));
            }
            if selection.looks_inside() {
                steps.push(self.inside(node, selection, columns));
            }
        }
        match steps.len() {
            0 => Step::Skip(node),
            1 => steps.remove(0),
            _ => Step::Each(steps),
        }
    }

    fn whole(&mut self, node: NodeId, target: &Target, builder: &mut ColumnBuilder, one_of_several: bool) -> Step {
        let column = target.column;
        let ty = builder.ty().clone();
        // Avro's own types are read already, and sooner.
        let is_plain =
            matches!(self.schema[node], Node::Record(_) | Node::Leaf(Leaf::Long | Leaf::String | Leaf::Bytes));
        if let Some(&logical) = self.schema.logicals.get(&node).filter(|logical| is_plain && logical.is_read_for(&ty)) {
            return Step::Logical { logical, node, column };
        }
        let mut children =
            |planner: &mut Self, node| planner.select(node, &[&target.children], builder.children(), false);
        match (&self.schema[node], &ty) {
            (Node::Null, _) => Step::Null { column },
            (_, ColumnType::Json) if one_of_several => Step::Json { node, column },
            (Node::Leaf(leaf), _) => Step::Leaf { leaf: *leaf, column },
            (Node::Enum(symbols), _) => Step::Enum { symbols: symbols.clone(), column },
            (_, ty) if ty.holds_documents() => Step::Json { node, column },
            (Node::Record(_) | Node::Map(_), ColumnType::Struct(_)) => {
                Step::Struct { column, inside: Box::new(children(self, node)) }
            }
            (Node::Array(item), ColumnType::List { .. }) => {
                Step::List { column, item: Box::new(children(self, *item)) }
            }
            (Node::Map(value), ColumnType::Map { .. }) => Step::Map { column, value: Box::new(children(self, *value)) },
            (Node::Record(fields), ColumnType::Map { .. }) => {
                let fields = fields.iter().map(|field| (children(self, field.node), field.name.clone())).collect();
                Step::FieldsAsMap { column, fields }
            }
            (Node::Array(_), _) => Step::Refuse(builder.refuse("an array")),
            (Node::Map(_), _) => Step::Refuse(builder.refuse("a map")),
            _ => Step::Refuse(builder.refuse("a record")),
        }
    }

    fn inside(&mut self, node: NodeId, selection: &Selection, columns: &mut [ColumnBuilder]) -> Step {
        match &self.schema[node] {
            Node::Record(fields) => self.fields(fields, selection, columns),
            Node::Map(value) => {
                let mut step = |inner| self.select(*value, &[inner], columns, false);
                let wanted = selection.fields.iter().map(|field| (field.name.clone(), step(&field.selection)));
                Step::Entries { wanted: wanted.collect(), any_case: selection.wants_all, value: *value }
            }
            Node::Null => Step::Skip(node),
            _ if selection.wants_all => Step::Refuse(Fault::new("it is a single value or an array, and has no fields")),
            Node::Array(item) => {
                let mut step = |inner| self.select(*item, &[inner], columns, false);
                let wanted = selection.items.iter().map(|(index, inner)| (*index, step(inner)));
                Step::Items { wanted: wanted.collect(), item: *item }
            }
            _ => Step::Skip(node),
        }
    }

    fn fields(&mut self, fields: &[Field], selection: &Selection, columns: &mut [ColumnBuilder]) -> Step {
        let names: Vec<Vec<&str>> = fields
            .iter()
            .map(|field| [&field.name].into_iter().chain(&field.aliases).map(String::as_str).collect())
            .collect();
        let mut steps = Vec::new();
        for ((field, names), wanted) in fields.iter().zip(&names).zip(selection.pair_with(&names)) {
            if wanted.is_empty()
                && let Some(paths) = names.iter().map(|name| selection.new_field(name)).collect::<Option<Vec<_>>>()
            {
                let ty = describe(self.schema, field.node, &paths[0], &mut FieldHistory::default());
                self.new_fields.add(&paths[0], ty);
            }
            steps.push((self.select(field.node, &wanted, columns, false), field.name.clone()));
        }
        Step::Fields(steps)
    }
}
