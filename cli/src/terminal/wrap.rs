//! Breaking long lines between words, so that a narrow terminal keeps a plan's indentation.

use anstream::adapter::strip_str;

/// How much further in a line goes on.
const HANG: usize = 4;

/// `text` may have colours. A word that is too long is left to the terminal.
pub(super) fn wrapped(text: &str, width: usize) -> String {
    let mut out = String::with_capacity(text.len());
    for line in text.lines() {
        let body = line.trim_start_matches(' ');
        let mut column = line.len() - body.len();
        let hang = column + HANG;
        out += &line[..column];
        for (nth, word) in body.split(' ').enumerate() {
            let plain = strip_str(word).to_string();
            let length = plain.chars().count();
            // At the start of a line, two colons are a CI runner's command, even after blanks.
            let may_lead = plain.starts_with(|c: char| c.is_ascii_graphic() && c != ':');
            if column > hang && column + 1 + length > width && may_lead {
                out += &format!("\n{:hang$}", "");
                column = hang;
            } else if nth > 0 {
                out.push(' ');
                column += 1;
            }
            out += word;
            column += length;
        }
        out.push('\n');
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_goes_on_further_in_but_never_with_a_command() {
        assert_eq!(
            wrapped("  a.b: \u{1b}[31mone\u{1b}[0m -> two\n\n", 13),
            "  a.b: \u{1b}[31mone\u{1b}[0m ->\n      two\n\n"
        );
        assert_eq!(wrapped("a long line  ::error::x\n", 11), "a long line  ::error::x\n");
    }
}
