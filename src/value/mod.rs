//! The value model. Inside the host a tuple is always one checked msgpack array, and stays bytes.

mod tuples;

pub use tuples::Tuples;
