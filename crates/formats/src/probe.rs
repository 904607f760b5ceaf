//! Trying a component's schema registries once, without changing anything in them.

use crate::format::{Format, Formats};
use crate::registry::{RegistryClient, RegistryError};
use crate::side::Side;
use crate::writer::Encoder;

/// Checks a spout's registries, and returns their errors.
pub fn probe_reading(formats: &Formats) -> Vec<RegistryError> {
    [&formats.key, &formats.value].into_iter().filter_map(|format| reach(format).err()).collect()
}

/// Checks a sink's registries, and returns their errors. `topic` is absent if each tuple names its own.
pub fn probe_writing(formats: &Formats, topic: Option<&str>) -> Vec<RegistryError> {
    let probe = |(side, format): (Side, &Format)| match format {
        // A sink that registers nothing changes nothing, so it can look up its schema just as a run would.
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
    RegistryClient::new(registry, schema.framing).identify()
}
