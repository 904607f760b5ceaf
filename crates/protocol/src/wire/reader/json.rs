//! Reads a JSON message, and transcodes its tuples to msgpack.

use std::borrow::Cow;

use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};
use memchr::{memchr, memchr2};
use polybolt_core::value::ValueError;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::write::Open;

use super::{MessageReader, Next, WireScalar, lossy};
use crate::wire::MessageError;
use crate::wire::run::{BadTuple, TupleRun};

/// Each step runs a new parser on the remaining bytes, so that reading can continue after a rejected value.
pub(in crate::wire) struct JsonReader<'a> {
    rest: &'a [u8],
}

impl<'a> JsonReader<'a> {
    /// Runs one parser call, and advances only if it succeeds.
    fn step<T, E: Into<ValueError>>(
        &mut self,
        step: impl FnOnce(&mut Jiter<'a>) -> Result<T, E>,
    ) -> Result<T, ValueError> {
        let mut parser = Jiter::new(self.rest).with_allow_inf_nan();
        let outcome = step(&mut parser).map_err(Into::into)?;
        self.rest = self.rest.get(parser.current_index()..).unwrap_or_default();
        Ok(outcome)
    }

    /// Skips the value at which the parser stopped, if it is valid JSON that only the value model rejects.
    fn skip_rejected(&mut self, cause: ValueError) -> Result<ValueError, MessageError> {
        if matches!(cause, ValueError::Json(_)) {
            return Err(cause.into());
        }
        self.take(length_of_value(self.rest))?;
        Ok(cause)
    }

    fn take(&mut self, length: Option<usize>) -> Result<&'a [u8], MessageError> {
        let (taken, rest) =
            self.rest.split_at(length.ok_or(syntax_error(JsonErrorType::EofWhileParsingValue))?);
        self.rest = rest;
        Ok(taken)
    }

    fn string(&mut self) -> Result<Cow<'a, str>, MessageError> {
        let quoted = self.take(length_of_string(self.rest))?;
        let inside = &quoted[1..quoted.len() - 1];
        if memchr(b'\\', inside).is_none() {
            return Ok(lossy(inside));
        }
        let unescaped = Jiter::new(lossy(quoted).as_bytes()).next_str().map(str::to_owned);
        Ok(unescaped.map_or_else(|_| lossy(inside), Cow::Owned))
    }

    /// Takes the next byte that is not blank, if it is `byte`.
    fn eat(&mut self, byte: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        let Some(rest) = self.rest.strip_prefix(&[byte]) else { return false };
        self.rest = rest;
        true
    }
}

impl<'a> MessageReader<'a> for JsonReader<'a> {
    fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    fn rest(&self) -> &'a [u8] {
        self.rest.trim_ascii()
    }

    fn peek(&mut self) -> Result<Next, MessageError> {
        Ok(match self.step(Jiter::peek)? {
            Peek::Null => Next::Nil,
            Peek::Array => Next::List,
            Peek::Object => Next::Map,
            _ => Next::Scalar,
        })
    }

    fn scalar(&mut self) -> Result<WireScalar<'a>, MessageError> {
        if self.step(Jiter::peek)? == Peek::String {
            return self.string().map(WireScalar::Text);
        }
        Ok(match self.raw()? {
            b"null" => WireScalar::Nil,
            b"true" => WireScalar::Bool(true),
            b"false" => WireScalar::Bool(false),
            raw => {
                let text = str::from_utf8(raw).unwrap_or_default();
                let number = text
                    .parse()
                    .map(WireScalar::Uint)
                    .or_else(|_| text.parse().map(WireScalar::Float));
                number.unwrap_or(WireScalar::Other(raw))
            }
        })
    }

    fn raw(&mut self) -> Result<&'a [u8], MessageError> {
        self.peek()?;
        let start = self.rest;
        if let Err(cause) = self.step(Jiter::next_skip) {
            self.skip_rejected(cause)?;
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    fn items(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        let mut next = self.step(Jiter::next_array)?;
        while next.is_some() {
            item(self)?;
            next = self.step(Jiter::array_step)?;
        }
        Ok(())
    }

    fn entries(
        &mut self,
        mut entry: impl FnMut(&mut Self, &str) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.eat(b'{');
        let mut more = !self.eat(b'}');
        while more {
            if self.step(Jiter::peek)? != Peek::String {
                return Err(syntax_error(JsonErrorType::KeyMustBeAString));
            }
            let key = self.string()?;
            if !self.eat(b':') {
                return Err(syntax_error(JsonErrorType::ExpectedColon));
            }
            entry(self, &key)?;
            more = self.eat(b',');
            if !more && !self.eat(b'}') {
                return Err(syntax_error(JsonErrorType::ExpectedObjectCommaOrEnd));
            }
        }
        Ok(())
    }

    fn tuple(&mut self, run: &mut TupleRun) -> Result<(), MessageError> {
        let start = run.bytes.len();
        if self.peek()? != Next::List {
            self.skip()?;
            return run.end_bad_tuple(start, BadTuple::NotList);
        }
        let list = Open::new(&mut run.bytes);
        let mut arity = 0;
        let read = self.step(|parser| {
            let mut next = parser.known_array()?;
            while next.is_some() {
                json::read(parser, Mode::Tagged, &mut run.bytes)?;
                arity += 1;
                next = parser.array_step()?;
            }
            Ok::<_, ValueError>(())
        });
        if let Err(cause) = read {
            run.bytes.truncate(start);
            let cause = self.skip_rejected(cause)?;
            return run.end_bad_tuple(start, BadTuple::Value { field: arity, cause });
        }
        list.close_list(&mut run.bytes, arity);
        run.end_tuple(run.bytes.len(), arity);
        Ok(())
    }
}

fn syntax_error(how: JsonErrorType) -> MessageError {
    MessageError::Json(JiterErrorType::JsonError(how))
}

/// The length of the string that `text` starts with, quotes included.
fn length_of_string(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// The length of the value that `text` starts with, going by quotes and brackets alone.
fn length_of_value(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0usize);
    loop {
        match text.get(at)? {
            b'"' => at += length_of_string(&text[at..])? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return text.iter().position(|byte| b",]}".contains(byte)),
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// Where the object that ends `text` starts, going by quotes and braces alone.
pub(in crate::wire) fn start_of_last_object(text: &[u8]) -> Option<usize> {
    text.strip_suffix(b"}")?;
    let (mut depth, mut quoted) = (0usize, false);
    (0..text.len()).rev().find(|&at| {
        let backslashes = || text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        match text[at] {
            b'"' if backslashes() % 2 == 0 => quoted = !quoted,
            b'}' if !quoted => depth += 1,
            b'{' if !quoted => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}
