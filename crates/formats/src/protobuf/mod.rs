//! Values to and from Protobuf, through prost-reflect. `docs/formats.md` has the mapping.

mod built_in;
mod files;
mod notes;
mod parsing;
mod parts;
mod reading;
mod soundness;
#[cfg(test)]
mod tests;
mod times;
mod writing;

pub use files::{
    compile, declaring_file, imports, indexes_of, is_built_in, is_named, message_at, message_named,
    serialized,
};
pub use notes::{Original, note};
pub use parts::types_at;
pub use prost_reflect::{FileDescriptor, MessageDescriptor};
pub use reading::{decode, read};
pub use writing::write;

/// The well-known messages that stand for a plain value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WellKnown {
    Timestamp,
    Decimal,
    /// Its one field is the value.
    Wrapper,
    /// `google.protobuf.Value`: whichever field is set is the value.
    Json,
}

impl WellKnown {
    fn of(message: &MessageDescriptor) -> Option<Self> {
        if message.full_name() == "confluent.type.Decimal" {
            return Some(Self::Decimal);
        }
        match message.full_name().strip_prefix("google.protobuf.")? {
            "Timestamp" => Some(Self::Timestamp),
            "Value" => Some(Self::Json),
            "Struct" | "ListValue" | "BoolValue" | "StringValue" | "BytesValue" | "FloatValue"
            | "DoubleValue" | "Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value" => {
                Some(Self::Wrapper)
            }
            _ => None,
        }
    }
}
