//! Reads a msgpack message. Its tuples are validated and copied, never decoded.

use polybolt_core::value::{self, Head, ValueError};

use super::{MessageReader, Next, WireScalar, lossy};
use crate::wire::MessageError;
use crate::wire::run::{BadTuple, TupleRun};

const NIL: u8 = 0xc0;
const LIST_OF_ONE: u8 = 0x91;

pub(in crate::wire) struct MsgpackReader<'a> {
    rest: &'a [u8],
}

impl MsgpackReader<'_> {
    /// Validates `count` items in place, and copies adjacent tuples in one go.
    /// With `steps`, a nil moves on to the next anchor; without, it is a bad tuple.
    fn take_tuples(
        &mut self,
        count: usize,
        steps: bool,
        run: &mut TupleRun,
    ) -> Result<(), MessageError> {
        let (mut uncopied, mut rest) = (self.rest, self.rest);
        run.reserve(count, rest.len());
        for _ in 0..count {
            let end = |run: &TupleRun, rest: &[u8]| run.bytes.len() + uncopied.len() - rest.len();
            if steps && let [NIL, after @ ..] = rest {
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
                Err(problem) => {
                    rest = value::skip(rest)?;
                    run.end_bad_tuple(end(run, rest), problem)?;
                }
            }
        }
        run.bytes.extend_from_slice(&uncopied[..uncopied.len() - rest.len()]);
        self.rest = rest;
        Ok(())
    }

    fn count(&mut self) -> Result<usize, MessageError> {
        match Head::read(&mut self.rest)? {
            Head::List(count) | Head::Map(count) => Ok(count),
            _ => Ok(0),
        }
    }
}

#[inline(always)]
fn check_tuple(mut rest: &[u8]) -> Result<(usize, &[u8]), BadTuple> {
    let Ok(Head::List(arity)) = Head::read(&mut rest) else { return Err(BadTuple::NotList) };
    for field in 0..arity {
        rest = value::check(rest).map_err(|cause| BadTuple::Value { field, cause })?;
    }
    Ok((arity, rest))
}

impl<'a> MessageReader<'a> for MsgpackReader<'a> {
    fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    fn peek(&mut self) -> Result<Next, MessageError> {
        match self.rest.first() {
            Some(&NIL) => Ok(Next::Nil),
            Some(0x90..=0x9f | 0xdc | 0xdd) => Ok(Next::List),
            Some(0x80..=0x8f | 0xde | 0xdf) => Ok(Next::Map),
            Some(_) => Ok(Next::Scalar),
            None => Err(MessageError::Msgpack(ValueError::Truncated)),
        }
    }

    #[inline(always)]
    fn scalar(&mut self) -> Result<WireScalar<'a>, MessageError> {
        let mut rest = self.rest;
        let scalar = match Head::read(&mut rest)? {
            Head::Nil => WireScalar::Nil,
            Head::Bool(value) => WireScalar::Bool(value),
            Head::Uint(value) => WireScalar::Uint(value),
            Head::Negative(value) => WireScalar::Float(value as f64),
            Head::Float(value) => WireScalar::Float(value),
            // Python 2 and Ruby often write names and traces as bytes.
            Head::Text(text) | Head::Bytes(text) => WireScalar::Text(lossy(text)),
            Head::List(_) | Head::Map(_) | Head::Decimal(_) | Head::Ext => {
                return self.raw().map(WireScalar::Other);
            }
        };
        self.rest = rest;
        Ok(scalar)
    }

    fn raw(&mut self) -> Result<&'a [u8], MessageError> {
        let start = self.rest;
        self.rest = value::skip(start)?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn items(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        for _ in 0..self.count()? {
            item(self)?;
        }
        Ok(())
    }

    fn entries(
        &mut self,
        mut entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        for _ in 0..self.count()? {
            let key = self.scalar()?;
            entry(self, key.as_text().unwrap_or_default())?;
        }
        Ok(())
    }

    fn tuple(&mut self, run: &mut TupleRun) -> Result<(), MessageError> {
        self.take_tuples(1, false, run)
    }

    fn tuples(&mut self, run: &mut TupleRun) -> Result<(), MessageError> {
        let count = self.count()?;
        self.take_tuples(count, true, run)
    }

    fn values(&mut self, run: &mut TupleRun) -> Result<(), MessageError> {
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
                    run.end_bad_tuple(run.bytes.len(), BadTuple::Value { field: 0, cause })?;
                }
            }
        }
        self.rest = rest;
        Ok(())
    }
}
