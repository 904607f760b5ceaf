//! Works out once how a writer's data becomes the wanted parts of a reader's value.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use polybolt_core::value::write;

use super::schema::{Field, Meaning, Name, Schema, Type, TypeId};
use crate::Selection;

/// Decodes the data of one writer's schema.
#[derive(Debug)]
pub struct Reader {
    pub(super) writer: Arc<Schema>,
    /// The first is for the whole datum.
    pub(super) ops: Vec<Op>,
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
    Bytes(Option<usize>, Meaning),
    /// For each of the writer's symbols the reader's, or else its own as an error.
    Enum(Vec<Result<String, String>>),
    Array(OpId),
    Map(OpId),
    /// The wanted entries of a map, and the type of the others.
    SomeOfMap(Vec<(String, OpId)>, TypeId),
    Union(Vec<OpId>),
    /// With the number of entries that it gives.
    Record(usize, Vec<Step>),
    /// It is an error only if a record has such a value.
    Unresolved {
        writer: String,
        reader: String,
    },
}

#[derive(Debug)]
pub(super) enum Step {
    Skip(TypeId),
    Read(Key, OpId),
    /// A field that the writer lacks, read from the encoding of its default.
    Default(Key, OpId, Vec<u8>),
    Missing(String),
}

#[derive(Debug)]
pub(super) struct Key {
    pub name: String,
    pub packed: Vec<u8>,
}

impl Reader {
    /// With no `reader`, values have the writer's own shape.
    pub fn new(writer: Arc<Schema>, reader: Option<&Schema>, wanted: &Selection) -> Self {
        let reader = reader.unwrap_or(&writer);
        let mut resolver = Resolver { reader, jobs: Vec::new(), known: HashMap::new() };
        resolver.op(Job { from: &writer, written: writer.root, read: reader.root, wanted });
        // A queue, since types can refer to each other far deeper than the stack goes.
        let mut ops = Vec::new();
        while let Some(&job) = resolver.jobs.get(ops.len()) {
            ops.push(resolver.resolve(job));
        }
        Self { ops, writer }
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    /// The schema that `written` belongs to: for a default, the reader's.
    from: &'a Schema,
    written: TypeId,
    read: TypeId,
    wanted: &'a Selection,
}

struct Resolver<'a> {
    reader: &'a Schema,
    jobs: Vec<Job<'a>>,
    known: HashMap<(*const Schema, TypeId, TypeId, *const Selection), OpId>,
}

impl<'a> Resolver<'a> {
    fn op(&mut self, job: Job<'a>) -> OpId {
        *self.known.entry((job.from, job.written, job.read, job.wanted)).or_insert_with(|| {
            self.jobs.push(job);
            self.jobs.len() - 1
        })
    }

    fn resolve(&mut self, job: Job<'a>) -> Op {
        let (reader, written) = (self.reader, &job.from.types[job.written]);
        if let Type::Union(branches) = written {
            return Op::Union(
                branches.iter().map(|&written| self.op(Job { written, ..job })).collect(),
            );
        }
        let branches = reader.branches(&job.read).iter().map(|branch| &reader.types[*branch]);
        let best = branches.filter_map(|read| Some((distance(written, read)?, read)));
        let Some((_, read)) = best.min_by_key(|(distance, _)| *distance) else {
            return Op::Unresolved {
                writer: written.to_string(),
                reader: reader.describe(job.read),
            };
        };
        let whole = |written, read| Job { written, read, wanted: Selection::whole(), ..job };
        match (written, read) {
            (Type::Int(_) | Type::Long(_), Type::Float) => Op::IntegerAsFloat,
            (Type::Int(_) | Type::Long(_), Type::Double) => Op::IntegerAsDouble,
            (Type::Bool, _) => Op::Bool,
            (Type::Int(_), _) => Op::Int,
            (Type::Long(_), _) => Op::Long,
            (Type::Float, _) => Op::Float,
            (Type::Double, _) => Op::Double,
            (_, Type::Text) => Op::Text,
            (Type::Bytes(old), Type::Bytes(new)) => Op::Bytes(None, meaning(*old, *new)),
            (_, Type::Bytes(new)) => Op::Bytes(None, *new),
            (Type::Fixed(_, size, old), Type::Fixed(.., new)) => {
                Op::Bytes(Some(*size), meaning(*old, *new))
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
            (&Type::Map(written), &Type::Map(read)) => match job.wanted.keys() {
                None => Op::Map(self.op(whole(written, read))),
                Some(keys) => {
                    let entry = |(key, wanted): &'a (String, Selection)| {
                        (key.clone(), self.op(Job { written, read, wanted, ..job }))
                    };
                    Op::SomeOfMap(keys.iter().map(entry).collect(), written)
                }
            },
            (Type::Record(_, written), Type::Record(_, read)) => self.record(written, read, job),
            _ => Op::Null,
        }
    }

    fn record(&mut self, written: &'a [Field], read: &'a [Field], job: Job<'a>) -> Op {
        let places: HashMap<_, _> = written.iter().map(|field| &field.name).zip(0..).collect();
        let own_names: HashSet<_> = read.iter().map(|f| &f.name).collect();
        let mut steps: Vec<_> = written.iter().map(|field| Step::Skip(field.kind)).collect();
        let mut count = 0;
        for field in read {
            let Some(wanted) = job.wanted.under(&field.name) else { continue };
            let mut key = Key { name: field.name.clone(), packed: Vec::new() };
            write::text(&mut key.packed, &field.name);
            let aliases = field.aliases.iter().filter(|alias| !own_names.contains(alias));
            let mut found = [&field.name].into_iter().chain(aliases).filter_map(|n| places.get(n));
            match found.find(|&&place: &&usize| matches!(steps[place], Step::Skip(_))) {
                Some(&place) => {
                    let (written, read) = (written[place].kind, field.kind);
                    steps[place] = Step::Read(key, self.op(Job { written, read, wanted, ..job }));
                }
                None => steps.push(self.default(field, key)),
            }
            count += 1;
        }
        Op::Record(count, steps)
    }

    fn default(&mut self, field: &Field, key: Key) -> Step {
        let Ok(encoded) = self.reader.default_of(field) else { return Step::Missing(key.name) };
        // Whole, because only the writer's types can be skipped.
        let (from, wanted) = (self.reader, Selection::whole());
        let op = self.op(Job { from, written: field.kind, read: field.kind, wanted });
        Step::Default(key, op, encoded)
    }
}

/// How far a type is from one that it can be read as; the nearest branch of a union is taken.
fn distance(written: &Type, read: &Type) -> Option<u8> {
    let named =
        |old: &Name, new: &Name| new.answers_to(old).then(|| u8::from(new.full != old.full));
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
        | (Type::Text, Type::Bytes(Meaning::Plain))
        | (Type::Bytes(Meaning::Plain), Type::Text) => Some(1),
        (Type::Fixed(old, size, _), Type::Fixed(new, same, _)) if size == same => named(old, new),
        (Type::Enum(old, ..), Type::Enum(new, ..))
        | (Type::Record(old, _), Type::Record(new, _)) => named(old, new),
        _ => None,
    }
}

/// Only the writer knows what its bytes mean, such as a decimal's scale, if it says at all.
fn meaning(written: Meaning, read: Meaning) -> Meaning {
    if written == Meaning::Plain || read == Meaning::Plain { read } else { written }
}
