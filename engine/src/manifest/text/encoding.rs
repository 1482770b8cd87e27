//! Bytes to text: UTF-8, or UTF-16 with a byte order mark.

use std::borrow::Cow;

use crate::manifest::{
    Diagnostic, Origin,
    limits::{MAX_FILE_BYTES, too_large},
};

pub(super) const BOM: char = '\u{feff}';

pub(super) fn decode<'a>(name: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Diagnostic> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_large(name));
    }
    let refuse = |line, message: &str| Diagnostic::at(&Origin::new(name, line), message).help("save the file as UTF-8");
    let bad_utf16 = |line| refuse(line, "the text is not valid UTF-16");
    let text: Cow<str> = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).map_err(bad_utf16)?.into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).map_err(bad_utf16)?.into(),
        _ => {
            let bad_utf8 = |valid| refuse(line_after(&bytes[..valid]), "the text is not valid UTF-8");
            let text = str::from_utf8(bytes).map_err(|error| bad_utf8(error.valid_up_to()))?;
            text.strip_prefix(BOM).unwrap_or(text).into()
        }
    };
    // A YAML parser may take NUL for the end of the input.
    if let Some(offset) = text.find('\0') {
        let message = "found a NUL byte: the file is binary, or UTF-16 without a byte order mark";
        return Err(refuse(line_after(&text.as_bytes()[..offset]), message));
    }
    Ok(text)
}

/// Fails with the line of the first bad unit.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| line_after(text.as_bytes()))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(line_after(text.as_bytes())) }
}

fn line_after(bytes: &[u8]) -> usize {
    1 + bytes.iter().filter(|byte| **byte == b'\n').count()
}
