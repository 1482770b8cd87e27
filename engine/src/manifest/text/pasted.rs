//! No-break spaces, which come with text that is copied from a web page. To YAML they are part of a word.

use super::builder::{Builder, Fatal};

pub(super) const NO_BREAK_SPACE: char = '\u{a0}';
pub(super) const HELP: &str = "replace the no-break space (U+00A0) with a plain one, or quote the text if it is meant";

/// Whether a line has one in its indentation or after its key.
pub(super) fn has_one_for_a_space(line: &str) -> bool {
    let text = line.trim_start_matches([' ', '-']);
    let after_key = text.split_once(':').filter(|(key, _)| !key.contains(' ')).map_or("", |(_, rest)| rest);
    text.starts_with(NO_BREAK_SPACE) || after_key.starts_with(NO_BREAK_SPACE)
}

/// For an unquoted `scalar` in that `line` of its file, with all that stands `before` it. Programs write keys and list
/// items that look the same, so those only get a warning.
pub(super) fn check(scalar: &str, before: &str, line: usize, builder: &mut Builder) -> Result<(), Fatal> {
    let starts_its_line = before.trim_end_matches([' ', '-']).chars().next_back().is_none_or(|it| it == '\n');
    if !starts_its_line || !has_one_for_a_space(scalar) {
        return Ok(());
    }
    let slip = builder.diagnostic(line, "a space in this line is read as part of a word").help(HELP);
    if builder.expects_value_of_key() {
        return Err(slip);
    }
    builder.warn(slip);
    Ok(())
}
