//! Decides once, for a writer's schema and a selection, what to do with each value.

use kafka_import_base::text::folded;
use std::sync::Arc;

use kafka_import_base::ColumnType;

use super::columns::{Pass, passes};
use super::default;
use super::describe::describe;
use super::schema::{Field, Leaf, Node, NodeId, WriterSchema};
use crate::decode::fault::{Decoded, Fault};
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
    /// An array into the rows that `UNNEST` makes.
    Rows {
        column: usize,
        item: Box<Step>,
    },
    /// An array of records, each a key and a value, into a MAP column.
    Pairs {
        column: usize,
        entry: Box<Step>,
    },
    /// A union's branch into a member of a UNION column.
    Member {
        column: usize,
        member: usize,
        inside: Box<Step>,
    },
    /// Text that may hold JSON, with one of the columns that it fills.
    Embedded(Box<Selection>, Option<usize>),
    /// A field that the record lacks, from the default that a newer schema gives it.
    Default {
        schema: Arc<WriterSchema>,
        bytes: Vec<u8>,
        step: Box<Step>,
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

impl Step {
    /// Those that it may write, each once.
    pub(super) fn columns(&self) -> Vec<usize> {
        let all = |steps: &mut dyn Iterator<Item = &Self>| steps.flat_map(Self::columns).collect();
        let mut columns: Vec<usize> = match self {
            Self::Leaf { column, .. }
            | Self::Logical { column, .. }
            | Self::Null { column }
            | Self::Enum { column, .. }
            | Self::Json { column, .. }
            | Self::Struct { column, .. }
            | Self::List { column, .. }
            | Self::Map { column, .. }
            | Self::Rows { column, .. }
            | Self::Pairs { column, .. }
            | Self::Member { column, .. }
            | Self::FieldsAsMap { column, .. } => vec![*column],
            Self::Union(steps) | Self::Each(steps) => all(&mut steps.iter()),
            Self::Fields(fields) => all(&mut fields.iter().map(|(step, _)| step)),
            Self::Items { wanted, .. } => all(&mut wanted.iter().map(|(_, step)| step)),
            Self::Entries { wanted, .. } => all(&mut wanted.iter().map(|(_, step)| step)),
            Self::Embedded(selection, _) => selection.columns(),
            Self::Default { step, .. } => step.columns(),
            Self::Skip(_) | Self::Refuse(_) => Vec::new(),
        };
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

pub(super) struct Plan {
    pub schema: Arc<WriterSchema>,
    pub root: Step,
    /// For runs of records.
    pub passes: Option<Vec<Pass>>,
    pub new_fields: NewFields,
}

/// Gives the topic's newest schemas, best first. It is called only for a record that lacks a selected field.
pub(super) type Newest<'a> = &'a dyn Fn() -> Decoded<Vec<Arc<WriterSchema>>>;

impl Plan {
    pub(super) fn new(
        schema: Arc<WriterSchema>,
        newest: Newest,
        selection: &Selection,
        columns: &mut [ColumnBuilder],
    ) -> Decoded<Self> {
        let mut planner = Planner::new(&schema, newest);
        let root = planner.select(schema.root, &[selection], columns, None);
        let Planner { new_fields, outage, .. } = planner;
        let passes = passes(&schema, &root, columns);
        outage.map_or(Ok(Self { schema, root, passes, new_fields }), Err)
    }
}

struct Planner<'a> {
    schema: &'a WriterSchema,
    newest: Newest<'a>,
    new_fields: NewFields,
    outage: Option<Fault>,
}

/// One branch of a union that has other branches besides null.
#[derive(Clone, Copy)]
struct Branch<'a> {
    name: &'a str,
    all: &'a [(String, NodeId)],
    needs_name: bool,
}

impl<'a> Planner<'a> {
    fn new(schema: &'a WriterSchema, newest: Newest<'a>) -> Self {
        Self { schema, newest, new_fields: NewFields::default(), outage: None }
    }

    fn select(
        &mut self,
        node: NodeId,
        selections: &[&Selection],
        columns: &mut [ColumnBuilder],
        branch: Option<Branch>,
    ) -> Step {
        if let (Node::Union(branches), false) = (&self.schema[node], selections.is_empty()) {
            let (all, needs_name) = (self.schema.named_branches(branches), self.schema.needs_branch_names(branches));
            let step = |&node| {
                let name = all.iter().find(|(_, named)| *named == node && all.len() > 1);
                self.select(node, selections, columns, name.map(|(name, _)| Branch { name, all: &all, needs_name }))
            };
            return Step::Union(branches.iter().map(step).collect());
        }
        let mut steps = Vec::new();
        for selection in selections {
            for target in &selection.targets {
                steps.push(self.whole(node, target, &mut columns[target.column], branch));
            }
            if selection.looks_inside() {
                match branch.filter(|branch| self.goes_by_name(*branch, selection, columns)) {
                    Some(branch) => steps.push(self.named(node, branch, selection, columns)),
                    None => steps.push(self.inside(node, selection, columns)),
                }
            }
        }
        match steps.len() {
            0 => Step::Skip(node),
            1 => steps.remove(0),
            _ => Step::Each(steps),
        }
    }

    /// Whether the selection's fields name a union's branches, rather than the fields of whichever record it has.
    fn goes_by_name(&self, branch: Branch, selection: &Selection, columns: &[ColumnBuilder]) -> bool {
        let is_field = |name: &str| {
            branch.all.iter().any(|(_, node)| matches!(&self.schema[*node], Node::Record(fields) if fields.iter().any(|field| field.name == name)))
        };
        let is_named = |name: &str| {
            selection.look_up(name).is_some_and(|found| found.exact || !is_field(&selection.fields[found.index].name))
        };
        let is_inferred = || selection.columns().into_iter().any(|column| columns[column].is_inferred());
        branch.all.iter().any(|(name, _)| is_named(name)) || branch.needs_name && selection.wants_all && is_inferred()
    }

    fn named(&mut self, node: NodeId, branch: Branch, selection: &Selection, columns: &mut [ColumnBuilder]) -> Step {
        let found = selection.look_up(branch.name).map(|found| &selection.fields[found.index].selection);
        if let (None, Some(path)) = (found, selection.new_field(branch.name)) {
            self.new_fields.add(&path, describe(self.schema, node, &path, &mut FieldHistory::default()));
        }
        let by_name = self.select(node, found.as_slice(), columns, None);
        // The fields that the branches share can be had beside them.
        let shared = selection.without(|name| branch.all.iter().any(|(branch, _)| folded(branch) == folded(name)));
        match self.schema[node] {
            Node::Record(_) if shared.looks_inside() => Step::Each(vec![by_name, self.inside(node, &shared, columns)]),
            _ => by_name,
        }
    }

    fn whole(&mut self, node: NodeId, target: &Target, builder: &mut ColumnBuilder, branch: Option<Branch>) -> Step {
        let column = target.column;
        let ty = builder.ty().clone();
        // Avro's own types are read already, and sooner.
        let is_plain =
            matches!(self.schema[node], Node::Record(_) | Node::Leaf(Leaf::Long | Leaf::String | Leaf::Bytes));
        if let Some(&logical) = self.schema.logicals.get(&node).filter(|logical| is_plain && logical.is_read_for(&ty)) {
            return Step::Logical { logical, node, column };
        }
        let member = branch
            .and_then(|branch| target.children.look_up(branch.name))
            .or_else(|| target.children.look_up(self.schema.short_name(node)?));
        if let (Some(member), ColumnType::Union(_)) = (member, &ty) {
            let inside =
                self.select(node, &[&target.children.fields[member.index].selection], builder.children(), None);
            return Step::Member { column, member: member.index, inside: inside.into() };
        }
        if let (Some(branch), ColumnType::Struct(_)) = (branch, &ty)
            && self.goes_by_name(branch, &target.children, builder.children())
        {
            return Step::Struct {
                column,
                inside: self.named(node, branch, &target.children, builder.children()).into(),
            };
        }
        let (parses_text, makes_rows) = (builder.parses_text(), builder.is_items());
        let mut children =
            |planner: &mut Self, node| planner.select(node, &[&target.children], builder.children(), None);
        match (&self.schema[node], &ty) {
            (Node::Null, _) => Step::Null { column },
            (_, ColumnType::Json) if branch.is_some() => Step::Json { node, column },
            (Node::Leaf(Leaf::String | Leaf::Bytes), _) if parses_text => embedded(Selection::of_target(target)),
            (Node::Leaf(leaf), _) => Step::Leaf { leaf: *leaf, column },
            (Node::Enum(symbols), _) => Step::Enum { symbols: symbols.clone(), column },
            (_, ty) if ty.holds_documents() => Step::Json { node, column },
            (Node::Record(_) | Node::Map(_), ColumnType::Struct(_)) => {
                Step::Struct { column, inside: Box::new(children(self, node)) }
            }
            (Node::Array(item), _) if makes_rows => Step::Rows { column, item: Box::new(children(self, *item)) },
            (Node::Array(item), ColumnType::Map { .. }) => {
                let entry = Vec::from_iter(target.entry.as_deref());
                Step::Pairs { column, entry: self.select(*item, &entry, builder.children(), None).into() }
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
            Node::Record(fields) => self.fields(node, fields, selection, columns),
            Node::Leaf(Leaf::String | Leaf::Bytes) => embedded(selection.only_inside()),
            Node::Map(value) => {
                let mut step = |inner| self.select(*value, &[inner], columns, None);
                let wanted = selection.fields.iter().map(|field| (field.name.clone(), step(&field.selection)));
                Step::Entries { wanted: wanted.collect(), any_case: selection.wants_all, value: *value }
            }
            Node::Null => Step::Skip(node),
            _ if selection.wants_all => Step::Refuse(Fault::new("it is a single value or an array, and has no fields")),
            Node::Array(item) => {
                let mut step = |inner| self.select(*item, &[inner], columns, None);
                let wanted = selection.items.iter().map(|(index, inner)| (*index, step(inner)));
                Step::Items { wanted: wanted.collect(), item: *item }
            }
            _ => Step::Skip(node),
        }
    }

    fn fields(
        &mut self,
        record: NodeId,
        fields: &[Field],
        selection: &Selection,
        columns: &mut [ColumnBuilder],
    ) -> Step {
        let names = names_of(fields);
        let pairs = selection.pair_with(&names);
        let mut steps = Vec::new();
        for ((field, names), wanted) in fields.iter().zip(&names).zip(&pairs) {
            if wanted.is_empty()
                && let Some(paths) = names.iter().map(|name| selection.new_field(name)).collect::<Option<Vec<_>>>()
            {
                let ty = describe(self.schema, field.node, &paths[0], &mut FieldHistory::default());
                self.new_fields.add(&paths[0], ty);
            }
            steps.push((self.select(field.node, wanted, columns, None), field.name.clone()));
        }
        let is_paired = |wanted: &Selection| pairs.iter().flatten().any(|paired| std::ptr::eq(*paired, wanted));
        for absent in selection.fields.iter().filter(|field| !is_paired(&field.selection)) {
            if absent.selection.columns().into_iter().all(|column| !columns[column].has_default()) {
                steps.extend(
                    self.default(record, &absent.selection, selection, columns).map(|step| (step, absent.name.clone())),
                );
            }
        }
        Step::Fields(steps)
    }

    /// Reads the field `absent` of `selection` from its default, in the newest record of this one's name.
    fn default(
        &mut self,
        record: NodeId,
        absent: &Selection,
        selection: &Selection,
        columns: &mut [ColumnBuilder],
    ) -> Option<Step> {
        let newest = (self.newest)().map_err(|fault| self.outage = Some(fault)).ok()?;
        newest.into_iter().find_map(|schema| {
            let namesakes =
                schema.names.iter().filter(|(node, _)| schema.short_name(**node) == self.schema.short_name(record));
            let (&node, _) = namesakes.max_by_key(|(node, name)| (**name == self.schema.names[&record], **node))?;
            let Node::Record(fields) = &schema[node] else { return None };
            let pairs = selection.pair_with(&names_of(fields));
            let (field, _) = fields
                .iter()
                .zip(pairs)
                .find(|(_, paired)| paired.iter().any(|paired| std::ptr::eq(*paired, absent)))?;
            let bytes = default::encoded(&schema, field)?;
            let step = Planner::new(&schema, &|| Ok(Vec::new())).select(field.node, &[absent], columns, None).into();
            Some(Step::Default { schema, bytes, step })
        })
    }
}

/// Each field's name, then its aliases.
fn names_of(fields: &[Field]) -> Vec<Vec<&str>> {
    fields.iter().map(|field| [&field.name].into_iter().chain(&field.aliases).map(String::as_str).collect()).collect()
}

fn embedded(selection: Selection) -> Step {
    let column = selection.columns().first().copied();
    Step::Embedded(selection.into(), column)
}
