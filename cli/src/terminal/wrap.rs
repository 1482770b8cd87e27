//! Breaking long lines between words, so that a narrow terminal keeps a plan's indentation.

use anstream::adapter::strip_str;

/// How much further in a line goes on.
const HANG: usize = 4;

/// `text` may have colours. A word that is too long is left to the terminal, and so is what may be copied into a
/// shell: a command in backticks, or a row of flags.
pub(super) fn wrapped(text: &str, width: usize) -> String {
    let mut out = String::with_capacity(text.len());
    for (nth, line) in text.split('\n').enumerate() {
        out.extend((nth > 0).then_some('\n'));
        let body = line.trim_start_matches(' ');
        let mut column = line.len() - body.len();
        let hang = column + HANG;
        out += &line[..column];
        for (nth, word) in pieces(body).into_iter().enumerate() {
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
    }
    out
}

/// Parts the line at each blank where it may be broken.
fn pieces(line: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices() {
        let is_between_flags = || line[start..].starts_with("--") && line[at..].split(' ').skip(1).take(2).any(is_flag);
        match c {
            '`' => is_quoted = !is_quoted && line[at + 1..].contains('`'),
            ' ' if !is_quoted && !is_between_flags() => {
                pieces.push(&line[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    pieces.push(&line[start..]);
    pieces
}

fn is_flag(word: &str) -> bool {
    word.starts_with("--")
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

    #[test]
    fn what_may_be_copied_stays_on_one_line() {
        assert_eq!(
            wrapped("\nto go on, run `keelson state list` now", 14),
            "\nto go on, run\n    `keelson state list`\n    now"
        );
        assert_eq!(wrapped("or pass --allow-delete Pod --adopt", 14), "or pass\n    --allow-delete Pod --adopt");
    }
}
