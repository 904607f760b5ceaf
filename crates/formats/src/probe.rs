//! Trying a component's schema registries once, without changing anything in them.

use crate::format::{Format, Formats};
use crate::registry::{Client, RegistryError};
use crate::side::Side;
use crate::writer::Encoder;

/// What keeps a spout from using its registries.
pub fn probe_reading(formats: &Formats) -> Vec<RegistryError> {
    [&formats.key, &formats.value].into_iter().filter_map(|format| reach(format).err()).collect()
}

/// What keeps a sink from using its registries. `topic` is absent if each tuple names its own.
pub fn probe_writing(formats: &Formats, topic: Option<&str>) -> Vec<RegistryError> {
    let probe = |(side, format): (Side, &Format)| match format {
        // A sink that registers nothing can find its schema as it will in a run.
        Format::Schema(schema)
            if schema.registry.is_some() && !(schema.registers && schema.language.has_file()) =>
        {
            Encoder::new(format, side).start(topic, &mut Err).err()
        }
        _ => reach(format).err(),
    };
    let sides = [(Side::Key, &formats.key), (Side::Value, &formats.value)];
    sides.into_iter().filter_map(probe).collect()
}

fn reach(format: &Format) -> Result<(), RegistryError> {
    let Format::Schema(schema) = format else { return Ok(()) };
    let Some(registry) = &schema.registry else { return Ok(()) };
    Client::new(registry, schema.framing).identify().map(drop)
}
