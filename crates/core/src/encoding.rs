//! The one decoder of the text that users write.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The reader's text as UTF-8, without its byte-order mark. A mark for UTF-16 is followed.
///
/// All other bytes pass unchanged, so that whoever needs valid UTF-8 can say where it is not.
pub fn decoded<R: Read>(reader: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// A message in UTF-8 without its byte-order mark, which .NET's writers add by default.
#[inline]
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
