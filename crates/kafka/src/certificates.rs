//! The TLS properties that name files.

use std::fs::File;
use std::path::{Path, absolute};

use rdkafka::ClientConfig;

use crate::error::{PropertyError, Result};
use crate::error_text;

pub const FILE_PROPERTIES: [&str; 5] = [
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.crl.location",
    "ssl.key.location",
    "ssl.keystore.location",
];

/// Points a relative path at the topology's folder, if the file is there. librdkafka looks in the working folder.
pub fn locate(config: &mut ClientConfig, folder: &Path) {
    for name in FILE_PROPERTIES {
        let given = config.get(name).filter(|path| !path.is_empty());
        if let Some(beside) = given.map(|path| folder.join(path)).filter(|path| path.exists()) {
            config.set(name, beside.to_string_lossy());
        }
    }
}

/// If librdkafka's error is about a file that cannot be opened, returns an error with the path and the cause.
/// OpenSSL's own message has neither.
pub fn check_named_file(config: &ClientConfig, complaint: &str) -> Result<()> {
    let named =
        FILE_PROPERTIES.into_iter().filter(|name| error_text::names_property(complaint, name));
    for (name, path) in named.filter_map(|name| Some((name, config.get(name)?))) {
        if let Err(error) = File::open(path) {
            let path = absolute(path).unwrap_or_else(|_| path.into());
            return Err(
                PropertyError::UnreadableFile { property: name, path, source: error }.into()
            );
        }
    }
    Ok(())
}
