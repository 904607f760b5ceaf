use polybolt_core::value::{self, Head, ValueError};

use super::{Next, Reader, Scalar, lossy};
use crate::wire::Fault;
use crate::wire::run::{Flaw, Run};

const NIL: u8 = 0xc0;
const LIST_OF_ONE: u8 = 0x91;

pub(in crate::wire) struct MsgpackReader<'a> {
    rest: &'a [u8],
}

impl MsgpackReader<'_> {
    /// Checks `count` items where they lie, and copies neighbouring tuples at once. With `steps`, a nil is one.
    fn take_tuples(&mut self, count: usize, steps: bool, run: &mut Run) -> Result<(), Fault> {
        let (mut uncopied, mut rest) = (self.rest, self.rest);
        run.reserve(count, rest.len());
        for _ in 0..count {
            let end = |run: &Run, rest: &[u8]| run.bytes.len() + uncopied.len() - rest.len();
            if let (true, [NIL, after @ ..]) = (steps, rest) {
                run.bytes.extend_from_slice(&uncopied[..uncopied.len() - rest.len()]);
                run.step();
                (uncopied, rest) = (after, after);
                continue;
            }
            match check_tuple(rest) {
                Ok((arity, after)) => {
                    rest = after;
                    run.end_tuple(end(run, rest), arity);
                }
                Err(flaw) => {
                    rest = value::skip(rest)?;
                    run.end_flawed(end(run, rest), flaw)?;
                }
            }
        }
        run.bytes.extend_from_slice(&uncopied[..uncopied.len() - rest.len()]);
        self.rest = rest;
        Ok(())
    }

    fn count(&mut self) -> Result<usize, Fault> {
        match Head::read(&mut self.rest)? {
            Head::List(count) | Head::Map(count) => Ok(count),
            _ => Ok(0),
        }
    }
}

#[inline(always)]
fn check_tuple(mut rest: &[u8]) -> Result<(usize, &[u8]), Flaw> {
    let Ok(Head::List(arity)) = Head::read(&mut rest) else { return Err(Flaw::NotList) };
    for field in 0..arity {
        rest = value::check(rest).map_err(|cause| Flaw::Value { field, cause })?;
    }
    Ok((arity, rest))
}

impl<'a> Reader<'a> for MsgpackReader<'a> {
    fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    fn peek(&mut self) -> Result<Next, Fault> {
        match self.rest.first() {
            Some(&NIL) => Ok(Next::Nil),
            Some(0x90..=0x9f | 0xdc | 0xdd) => Ok(Next::List),
            Some(0x80..=0x8f | 0xde | 0xdf) => Ok(Next::Map),
            Some(_) => Ok(Next::Scalar),
            None => Err(Fault::Msgpack(ValueError::Truncated)),
        }
    }

    #[inline(always)]
    fn scalar(&mut self) -> Result<Scalar<'a>, Fault> {
        let mut rest = self.rest;
        let scalar = match Head::read(&mut rest)? {
            Head::Nil => Scalar::Nil,
            Head::Bool(value) => Scalar::Bool(value),
            Head::Uint(value) => Scalar::Uint(value),
            Head::Negative(value) => Scalar::Float(value as f64),
            Head::Float(value) => Scalar::Float(value),
            // Python 2 and Ruby often write names and traces as bytes.
            Head::Text(text) | Head::Bytes(text) => Scalar::Text(lossy(text)),
            Head::List(_) | Head::Map(_) | Head::Ext => return self.raw().map(Scalar::Other),
        };
        self.rest = rest;
        Ok(scalar)
    }

    fn raw(&mut self) -> Result<&'a [u8], Fault> {
        let start = self.rest;
        self.rest = value::skip(start)?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        (0..self.count()?).try_for_each(|_| item(self))
    }

    fn entries(
        &mut self,
        mut entry: impl FnMut(&mut Self, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        (0..self.count()?).try_for_each(|_| {
            let key = self.scalar()?;
            entry(self, key.as_text().unwrap_or_default())
        })
    }

    fn tuple(&mut self, run: &mut Run) -> Result<(), Fault> {
        self.take_tuples(1, false, run)
    }

    fn tuples(&mut self, run: &mut Run) -> Result<(), Fault> {
        let count = self.count()?;
        self.take_tuples(count, true, run)
    }

    fn values(&mut self, run: &mut Run) -> Result<(), Fault> {
        let count = self.count()?;
        let mut rest = self.rest;
        run.reserve(count, rest.len());
        for _ in 0..count {
            if let [NIL, after @ ..] = rest {
                run.step();
                rest = after;
                continue;
            }
            match value::check(rest) {
                Ok(after) => {
                    run.bytes.push(LIST_OF_ONE);
                    run.bytes.extend_from_slice(&rest[..rest.len() - after.len()]);
                    run.end_tuple(run.bytes.len(), 1);
                    rest = after;
                }
                Err(cause) => {
                    rest = value::skip(rest)?;
                    run.end_flawed(run.bytes.len(), Flaw::Value { field: 0, cause })?;
                }
            }
        }
        self.rest = rest;
        Ok(())
    }
}
