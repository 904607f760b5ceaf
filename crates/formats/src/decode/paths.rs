//! Finds the selected parts of a JSON text or a msgpack value in one pass. The rest of a JSON text is skipped, but
//! still validated.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};
use polybolt_core::plan::PathSegment;
use polybolt_core::value::{Head, ValueError, skip};

use super::error::DecodeError;
use crate::Side;

/// Names a path that was added.
#[derive(Debug, Clone, Copy)]
pub struct PathId(usize);

/// What a whole key or value is.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Nil,
    Map,
    List,
    Scalar(&'static str),
}

/// A node of the tree of paths. Paths with a common prefix share nodes.
#[derive(Default)]
struct PathNode {
    keys: Vec<(String, usize)>,
    indexes: Vec<(usize, usize)>,
    /// Every node beneath this one.
    below: Vec<usize>,
}

pub struct Paths {
    /// The first is the whole value.
    nodes: Vec<PathNode>,
    /// Where each node's value lies in the text last searched; empty if it is absent.
    spans: Vec<Range<usize>>,
    /// The parser's room for unescaping, kept between records.
    tape: Vec<u8>,
}

impl Default for Paths {
    fn default() -> Self {
        Self { nodes: vec![PathNode::default()], spans: Vec::new(), tape: Vec::new() }
    }
}

impl Paths {
    pub fn add(&mut self, steps: &[PathSegment]) -> PathId {
        let mut trail = vec![0];
        let mut at = 0;
        for step in steps {
            let fresh = self.nodes.len();
            at = match step {
                PathSegment::Key(key) => child(&mut self.nodes[at].keys, key, fresh),
                PathSegment::Index(index) => child(&mut self.nodes[at].indexes, index, fresh),
            };
            if at == fresh {
                self.nodes.push(PathNode::default());
                for &above in &trail {
                    self.nodes[above].below.push(fresh);
                }
            }
            trail.push(at);
        }
        PathId(at)
    }

    pub fn search(&mut self, text: &[u8]) -> Result<Shape, ValueError> {
        self.spans.resize(self.nodes.len(), 0..0);
        // Skipping a string does not look at its encoding.
        simdutf8::basic::from_utf8(text).map_err(|_| ValueError::NotUtf8)?;
        let mut json = Jiter::with_tape(text, std::mem::take(&mut self.tape)).with_allow_inf_nan();
        let searched =
            visit(&self.nodes, 0, &mut json, &mut self.spans).and_then(|()| json.finish());
        self.tape = json.into_tape();
        searched?;
        Ok(match text.trim_ascii_start() {
            [b'{', ..] => Shape::Map,
            [b'[', ..] => Shape::List,
            [b'n', ..] => Shape::Nil,
            [b'"', b'{' | b'[', ..] => {
                Shape::Scalar("a string that holds JSON, which was encoded twice")
            }
            [b'"', ..] => Shape::Scalar("a string"),
            [b't' | b'f', ..] => Shape::Scalar("a bool"),
            _ => Shape::Scalar("a number"),
        })
    }

    pub fn search_packed(&mut self, checked: &[u8]) -> Shape {
        self.spans.resize(self.nodes.len(), 0..0);
        // The msgpack is valid, so there can be no error.
        let _ = visit_packed(&self.nodes, 0, checked.len(), checked, &mut self.spans);
        match Head::read(&mut &*checked) {
            Ok(Head::Map(_)) => Shape::Map,
            Ok(Head::List(_)) => Shape::List,
            Ok(Head::Nil) | Err(_) => Shape::Nil,
            Ok(_) => Shape::Scalar("a single value"),
        }
    }

    /// Fails if no path can reach into a record of this shape. All its picks would be nil, and its content lost.
    #[inline]
    pub fn fit(&self, shape: Shape, side: Side) -> Result<(), DecodeError> {
        let (by_key, by_index) =
            (!self.nodes[0].keys.is_empty(), !self.nodes[0].indexes.is_empty());
        let found = match shape {
            Shape::Map if by_index && !by_key => "a map",
            Shape::List if by_key && !by_index => "a list",
            Shape::Scalar(what) if by_key || by_index => what,
            _ => return Ok(()),
        };
        let wanted = if by_key { "a map" } else { "a list" };
        Err(DecodeError::Shape { side: side.name(), found, wanted })
    }

    /// One part of what was last searched.
    pub fn found<'a>(&self, path: PathId, searched: &'a [u8]) -> Option<&'a [u8]> {
        searched.get(self.spans[path.0].clone()).filter(|part| !part.is_empty())
    }
}

fn child<K: PartialEq + Clone>(children: &mut Vec<(K, usize)>, step: &K, fresh: usize) -> usize {
    if let Some(&(_, node)) = children.iter().find(|(known, _)| known == step) {
        return node;
    }
    children.push((step.clone(), fresh));
    fresh
}

fn visit(
    nodes: &[PathNode],
    at: usize,
    json: &mut Jiter<'_>,
    spans: &mut [Range<usize>],
) -> Result<(), JiterError> {
    let node = &nodes[at];
    // Forgets the last record, and the earlier value of a key that comes twice.
    for &below in &node.below {
        spans[below] = 0..0;
    }
    let peek = json.peek()?;
    let start = json.current_index();
    match peek {
        Peek::Object if !node.keys.is_empty() => {
            let mut next = json.known_object()?;
            while let Some(key) = next {
                match node.keys.iter().find(|(wanted, _)| wanted == key) {
                    Some(&(_, child)) => visit(nodes, child, json, spans)?,
                    None => json.next_skip()?,
                }
                next = json.next_key()?;
            }
        }
        Peek::Array if !node.indexes.is_empty() => {
            let (mut next, mut index) = (json.known_array()?, 0);
            while let Some(item) = next {
                match node.indexes.iter().find(|&&(wanted, _)| wanted == index) {
                    Some(&(_, child)) => visit(nodes, child, json, spans)?,
                    None => json.known_skip(item)?,
                }
                next = json.array_step()?;
                index += 1;
            }
        }
        _ => json.known_skip(peek)?,
    }
    spans[at] = start..json.current_index();
    Ok(())
}

/// Visits the part at the front of `input`, and returns what follows it. `input` is a suffix of a value of `length`
/// bytes.
fn visit_packed<'a>(
    nodes: &[PathNode],
    at: usize,
    length: usize,
    input: &'a [u8],
    spans: &mut [Range<usize>],
) -> Result<&'a [u8], ValueError> {
    let (node, mut rest) = (&nodes[at], input);
    for &below in &node.below {
        spans[below] = 0..0;
    }
    let mut enter = |child: Option<usize>, rest| match child {
        Some(child) => visit_packed(nodes, child, length, rest, spans),
        None => skip(rest),
    };
    match Head::read(&mut rest)? {
        Head::Map(count) if !node.keys.is_empty() => {
            for _ in 0..count {
                let key = Head::read(&mut rest)?;
                let found =
                    node.keys.iter().find(|(wanted, _)| key == Head::Text(wanted.as_bytes()));
                rest = enter(found.map(|&(_, child)| child), rest)?;
            }
        }
        Head::List(count) if !node.indexes.is_empty() => {
            for index in 0..count {
                let found = node.indexes.iter().find(|&&(wanted, _)| wanted == index);
                rest = enter(found.map(|&(_, child)| child), rest)?;
            }
        }
        Head::Map(_) | Head::List(_) => rest = skip(input)?,
        _ => {}
    }
    spans[at] = length - input.len()..length - rest.len();
    Ok(rest)
}
