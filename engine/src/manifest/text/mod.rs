//! YAML and JSON text to values and back. It reads as kubectl does, but refuses what kubectl would silently lose.

mod builder;
mod edit;
mod encoding;
mod json;
mod lines;
mod pasted;
mod scalar;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use serde_json::Value;

use self::builder::{Builder, DroppedText};
pub(crate) use self::edit::{EditError, EditableFile};
pub(crate) use self::encoding::decode_file;
pub(crate) use self::lines::Lines;
pub(super) use self::lines::Located;
pub use self::write::to_yaml;
use super::Diagnostics;

/// One document that is neither empty nor null. It has no `Debug`, since it may hold secrets.
#[cfg(test)]
pub(crate) struct Document {
    pub(crate) value: Value,
    /// Where its content starts.
    pub(crate) line: usize,
}

/// A document that knows where its nodes were written.
pub(crate) struct LocatedDocument {
    pub(crate) value: Value,
    pub(crate) lines: Lines,
}

/// The documents of the file called `name`. One with an error is reported and left out.
#[cfg(test)]
pub(crate) fn parse_documents(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<Document> {
    let documents = parse(name, bytes, Located::Documents, diagnostics).into_iter();
    documents.map(|LocatedDocument { value, lines }| Document { value, line: lines.start() }).collect()
}

/// The documents of the file called `name`, with the line of every node. One with an error is reported and left out.
pub(crate) fn parse_located_documents(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<LocatedDocument> {
    parse(name, bytes, Located::Nodes, diagnostics)
}

/// The documents of text that the user cannot edit, each with the line where it starts. What kubectl would silently
/// lose is lost here too.
pub(crate) fn read_values_leniently(name: &str, bytes: &[u8], diagnostics: &mut Diagnostics) -> Vec<(Value, usize)> {
    let documents = parse_with(DroppedText::Accepted, name, bytes, Located::Documents, diagnostics).into_iter();
    documents.map(|LocatedDocument { value, lines }| (value, lines.start())).collect()
}

pub(super) fn parse(name: &str, bytes: &[u8], located: Located, diagnostics: &mut Diagnostics) -> Vec<LocatedDocument> {
    parse_with(DroppedText::Refused, name, bytes, located, diagnostics)
}

fn parse_with(
    losses: DroppedText,
    name: &str,
    bytes: &[u8],
    located: Located,
    diagnostics: &mut Diagnostics,
) -> Vec<LocatedDocument> {
    let text = match decode_file(name, bytes) {
        Ok(text) => text,
        Err(error) => {
            diagnostics.error(error);
            return Vec::new();
        }
    };
    let mut builder = Builder::new(name, located, losses, diagnostics);
    for section in sections(&text) {
        if builder.is_exhausted() {
            break;
        }
        let read = if json::is_json(section.text) { json::read } else { yaml::read };
        if let Err(error) = read(section, &mut builder) {
            builder.abandon(error);
        }
    }
    builder.into_documents()
}

/// The text between two `---` lines. Each is parsed alone, so a syntax error hides nothing in the next.
#[derive(Clone, Copy)]
struct Section<'a> {
    text: &'a str,
    lines_before: usize,
}

impl<'a> Section<'a> {
    /// The first is 1.
    fn line(self, number: usize) -> &'a str {
        self.text.lines().nth(number.saturating_sub(1)).unwrap_or_default()
    }
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let (mut start, mut end, mut lines_before) = (0, 0, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let after_marker = line.strip_prefix(encoding::BOM).unwrap_or(line).strip_prefix("---");
        if let Some(rest) =
            after_marker.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n', '#']))
        {
            sections.push(Section { text: &text[start..end], lines_before });
            let rest = rest.trim_ascii();
            // A marker line that has content stays, for the parser to judge.
            let is_bare = rest.is_empty() || (rest.starts_with('#') && !rest.contains('\r'));
            (start, lines_before) = if is_bare { (end + line.len(), index + 1) } else { (end, index) };
        }
        end += line.len();
    }
    sections.push(Section { text: &text[start..], lines_before });
    sections
}
