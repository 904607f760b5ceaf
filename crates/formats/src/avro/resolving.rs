//! Schema resolution. A writer's schema, a reader's schema and a selection are compiled once into operations that read
//! a datum.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use polybolt_core::value::write;

use super::schema::{Field, LogicalType, Name, Schema, Type, TypeId};
use crate::Selection;

/// Decodes the data of one writer's schema.
#[derive(Debug)]
pub struct DatumReader {
    pub(super) writer: Arc<Schema>,
    /// The first is for the whole datum.
    pub(super) ops: Vec<Op>,
    /// What each of `ops` reads.
    pub(super) targets: Vec<Target>,
    /// Whether any of `targets` has a lookalike.
    pub(super) has_lookalikes: bool,
    dropped: Vec<String>,
}

/// The reader's type that a value is read as.
#[derive(Debug, Default)]
pub(super) struct Target {
    pub name: String,
    /// Whether it is a branch of a union whose values do not all show their branch.
    pub has_lookalike: bool,
}

pub(super) type OpId = usize;

/// How to read one value.
#[derive(Debug)]
pub(super) enum Op {
    Null,
    Bool,
    Int,
    Long,
    IntegerAsFloat,
    IntegerAsDouble,
    Float,
    Double,
    Text,
    /// With its size, if that is fixed.
    Bytes(Option<usize>, LogicalType),
    /// For each of the writer's symbols, the reader's symbol. If the reader has none, the error holds the writer's.
    Enum(Vec<Result<String, String>>),
    Array(OpId),
    Map(OpId),
    /// The wanted entries of a map, and the type of the others.
    SomeOfMap(Vec<(String, OpId)>, TypeId),
    Union(Vec<OpId>),
    /// With the number of entries that it gives.
    Record(usize, Vec<FieldOp>),
    /// The writer's type cannot be read as the reader's. That is an error only if a record has such a value.
    Unresolved {
        writer: String,
        reader: String,
    },
}

/// How to read one field of a record.
#[derive(Debug)]
pub(super) enum FieldOp {
    Skip(TypeId),
    Read(FieldKey, OpId),
    /// A field that the writer lacks, read from the encoding of its default.
    Default(FieldKey, OpId, Vec<u8>),
    Missing(String),
}

#[derive(Debug)]
pub(super) struct FieldKey {
    pub name: String,
    pub packed: Vec<u8>,
}

impl DatumReader {
    /// Resolves `writer` against `reader`, or against itself if there is no reader's schema.
    pub fn new(writer: Arc<Schema>, reader: Option<&Schema>, wanted: &Selection) -> Self {
        let reader = reader.unwrap_or(&writer);
        let (pairs, known, dropped) = Default::default();
        let mut resolver = Resolver { reader, pairs, known, dropped };
        resolver.op(TypePair { from: &writer, written: writer.root, read: reader.root, wanted });
        // A queue, since types can refer to each other far deeper than the stack goes.
        let (mut ops, mut targets) = (Vec::new(), Vec::<Target>::new());
        while let Some(&pair) = resolver.pairs.get(ops.len()) {
            ops.push(resolver.resolve(pair, targets.push_mut(Target::default())));
        }
        let has_lookalikes = targets.iter().any(|target| target.has_lookalike);
        Self { ops, targets, has_lookalikes, dropped: resolver.dropped, writer }
    }

    /// The writer's fields that the reader's schema lacks, in the records that are read whole.
    pub fn dropped_fields(&self) -> &[String] {
        &self.dropped
    }
}

/// A writer's type and the reader's type that it has to be resolved to.
#[derive(Clone, Copy)]
struct TypePair<'a> {
    /// The schema that `written` belongs to: for a default, the reader's.
    from: &'a Schema,
    written: TypeId,
    read: TypeId,
    wanted: &'a Selection,
}

struct Resolver<'a> {
    reader: &'a Schema,
    pairs: Vec<TypePair<'a>>,
    known: HashMap<(*const Schema, TypeId, TypeId, *const Selection), OpId>,
    dropped: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn op(&mut self, pair: TypePair<'a>) -> OpId {
        *self.known.entry((pair.from, pair.written, pair.read, pair.wanted)).or_insert_with(|| {
            self.pairs.push(pair);
            self.pairs.len() - 1
        })
    }

    fn resolve(&mut self, pair: TypePair<'a>, target: &mut Target) -> Op {
        let (reader, written) = (self.reader, &pair.from.types[pair.written]);
        if let Type::Union(branches) = written {
            return Op::Union(
                branches.iter().map(|&written| self.op(TypePair { written, ..pair })).collect(),
            );
        }
        let branches = reader.branches(&pair.read).iter().map(|branch| &reader.types[*branch]);
        let best = branches.filter_map(|read| Some((distance(written, read)?, read)));
        let Some((_, read)) = best.min_by_key(|(distance, _)| *distance) else {
            return Op::Unresolved {
                writer: written.to_string(),
                reader: reader.describe(pair.read),
            };
        };
        target.name = read.label().to_owned();
        target.has_lookalike =
            !matches!(read, Type::Null) && reader.has_lookalikes(reader.branches(&pair.read));
        let whole = |written, read| TypePair { written, read, wanted: Selection::whole(), ..pair };
        match (written, read) {
            (Type::Int(_) | Type::Long(_), Type::Float) => Op::IntegerAsFloat,
            (Type::Int(_) | Type::Long(_), Type::Double) => Op::IntegerAsDouble,
            (Type::Bool, _) => Op::Bool,
            (Type::Int(_), _) => Op::Int,
            (Type::Long(_), _) => Op::Long,
            (Type::Float, _) => Op::Float,
            (Type::Double, _) => Op::Double,
            (_, Type::Text) => Op::Text,
            (Type::Bytes(old), Type::Bytes(new)) => Op::Bytes(None, logical_type(*old, *new)),
            (_, Type::Bytes(new)) => Op::Bytes(None, *new),
            (Type::Fixed(_, size, old), Type::Fixed(.., new)) => {
                Op::Bytes(Some(*size), logical_type(*old, *new))
            }
            (Type::Enum(_, symbols, _), Type::Enum(_, known, default)) => {
                let known: HashSet<_> = known.iter().collect();
                let symbol = |symbol: &String| {
                    let read = known.get(symbol).copied().or(default.as_ref());
                    read.cloned().ok_or_else(|| symbol.clone())
                };
                Op::Enum(symbols.iter().map(symbol).collect())
            }
            (&Type::Array(written), &Type::Array(read)) => Op::Array(self.op(whole(written, read))),
            (&Type::Map(written), &Type::Map(read)) => match pair.wanted.keys() {
                None => Op::Map(self.op(whole(written, read))),
                Some(keys) => {
                    let entry = |(key, wanted): &'a (String, Selection)| {
                        (key.clone(), self.op(TypePair { written, read, wanted, ..pair }))
                    };
                    Op::SomeOfMap(keys.iter().map(entry).collect(), written)
                }
            },
            (Type::Record(_, written), Type::Record(_, read)) => self.record(written, read, pair),
            _ => Op::Null,
        }
    }

    fn record(&mut self, written: &'a [Field], read: &'a [Field], pair: TypePair<'a>) -> Op {
        let places: HashMap<_, _> = written.iter().map(|field| &field.name).zip(0..).collect();
        let own_names: HashSet<_> = read.iter().map(|f| &f.name).collect();
        let mut steps: Vec<_> = written.iter().map(|field| FieldOp::Skip(field.kind)).collect();
        let mut count = 0;
        for field in read {
            let Some(wanted) = pair.wanted.under(&field.name) else { continue };
            let mut key = FieldKey { name: field.name.clone(), packed: Vec::new() };
            write::text(&mut key.packed, &field.name);
            let aliases = field.aliases.iter().filter(|alias| !own_names.contains(alias));
            let mut found = [&field.name].into_iter().chain(aliases).filter_map(|n| places.get(n));
            match found.find(|&&place: &&usize| matches!(steps[place], FieldOp::Skip(_))) {
                Some(&place) => {
                    let (written, read) = (written[place].kind, field.kind);
                    steps[place] =
                        FieldOp::Read(key, self.op(TypePair { written, read, wanted, ..pair }));
                }
                None => steps.push(self.default(field, key)),
            }
            count += 1;
        }
        if pair.wanted.keys().is_none() {
            let skipped = written.iter().zip(&steps).filter(|it| matches!(it.1, FieldOp::Skip(_)));
            self.dropped.extend(skipped.map(|(field, _)| field.name.clone()));
        }
        Op::Record(count, steps)
    }

    fn default(&mut self, field: &Field, key: FieldKey) -> FieldOp {
        let Ok(encoded) = self.reader.default_of(field) else { return FieldOp::Missing(key.name) };
        // The whole default is read, because only the writer's types can be skipped.
        let (from, wanted) = (self.reader, Selection::whole());
        let op = self.op(TypePair { from, written: field.kind, read: field.kind, wanted });
        FieldOp::Default(key, op, encoded)
    }
}

/// How closely a written type matches a reader's type, if it can be read as that at all. A union takes its closest
/// branch.
fn distance(written: &Type, read: &Type) -> Option<u8> {
    let named = |old: &Name, new: &Name| new.matches(old).then(|| u8::from(new.full != old.full));
    // Avro itself would read milliseconds as microseconds.
    let same_unit = |old: &Option<_>, new: &Option<_>| old.is_none() || new.is_none() || old == new;
    match (written, read) {
        (Type::Null, Type::Null)
        | (Type::Bool, Type::Bool)
        | (Type::Float, Type::Float)
        | (Type::Double, Type::Double)
        | (Type::Text, Type::Text)
        | (Type::Bytes(_), Type::Bytes(_))
        | (Type::Array(_), Type::Array(_))
        | (Type::Map(_), Type::Map(_)) => Some(0),
        (Type::Int(old), Type::Int(new)) | (Type::Long(old), Type::Long(new)) => {
            same_unit(old, new).then_some(0)
        }
        (Type::Int(old), Type::Long(new)) => same_unit(old, new).then_some(1),
        (Type::Int(_) | Type::Long(_), Type::Float | Type::Double)
        | (Type::Float, Type::Double)
        | (Type::Text, Type::Bytes(LogicalType::Plain))
        | (Type::Bytes(LogicalType::Plain), Type::Text) => Some(1),
        (Type::Fixed(old, size, _), Type::Fixed(new, same, _)) if size == same => named(old, new),
        (Type::Enum(old, ..), Type::Enum(new, ..))
        | (Type::Record(old, _), Type::Record(new, _)) => named(old, new),
        _ => None,
    }
}

/// If both sides have a logical type, the writer's wins: only it knows what the bytes mean, such as a decimal's scale.
fn logical_type(written: LogicalType, read: LogicalType) -> LogicalType {
    if written == LogicalType::Plain || read == LogicalType::Plain { read } else { written }
}
