//! Hands a Kafka sink the [notes](polybolt_core::notes) of its tuples' records.

use polybolt_core::notes;
use polybolt_core::value::{Head, Tuples, write};

use crate::dataflow::{Ledger, Span};

/// The span, with each tuple's notes as one more field.
pub(super) fn appended(span: Span, ledger: &Ledger) -> Span {
    let notes_of = |tree| notes::of(ledger.origin(tree)?);
    if !ledger.has_origins() || span.trees().all(|tree| notes_of(tree).is_none()) {
        return span;
    }
    let (mut tuples, mut longer) = (Tuples::default(), Vec::new());
    for (tuple, tag) in span.iter() {
        let mut fields = tuple;
        match (notes_of(tag.tree), Head::read(&mut fields)) {
            (Some(notes), Ok(Head::List(count))) => {
                longer.clear();
                write::list(&mut longer, count + 1);
                longer.extend_from_slice(fields);
                longer.extend_from_slice(notes);
                tuples.push(&longer);
            }
            _ => tuples.push(tuple),
        }
    }
    Span::new(span.sender, span.batch, tuples.into(), span.tags().into())
}
