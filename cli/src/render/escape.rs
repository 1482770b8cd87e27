//! Keeps text from a manifest or a cluster from steering whatever shows it.

/// Text from a manifest or a cluster must not steer the terminal or a CI runner.
pub(crate) fn printable(text: &str) -> String {
    neutralised(text, |c| if c.is_control() { c.escape_default().collect() } else { c.escape_unicode().collect() })
}

/// Replaces each character that would steer a terminal, reorder the text, or start a CI runner's command.
fn neutralised(text: &str, escape: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut is_line_blank = true;
    for (at, c) in text.char_indices() {
        let steers = match c {
            '\n' | '\t' => false,
            // GitHub trims a line before it looks for `::command::`.
            ':' => is_line_blank && text[at..].starts_with("::"),
            // `##[command]` and `##vso[command]` count anywhere in a line.
            '[' => text[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).ends_with("##"),
            // Direction marks, line separators, and what XML forbids.
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            '\u{fffe}' | '\u{ffff}' => true,
            _ => c.is_control(),
        };
        match steers {
            true => safe += &escape(c),
            false => safe.push(c),
        }
        is_line_blank = c == '\n' || (is_line_blank && !c.is_ascii_graphic());
    }
    safe
}

/// Serialised JSON with the same meaning: all that is replaced lies within strings.
pub(crate) fn json(serialised: &str) -> String {
    neutralised(serialised, |c| format!("\\u{:04x}", u32::from(c)))
}

/// For an element's content or a double-quoted attribute.
pub(super) fn xml(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Inline code that holds in Markdown and in HTML, where backticks do not.
pub(super) fn code(text: &str) -> String {
    format!("<code>{}</code>", entities(text, "&#"))
}

/// For a double-quoted Mermaid label.
pub(super) fn label(text: &str) -> String {
    entities(text, "#")
}

fn entities(text: &str, prefix: &str) -> String {
    let shown = |c: char| match c.is_alphanumeric() || matches!(c, ' ' | ',' | '-' | '.' | '/') {
        true => c.to_string(),
        false => format!("{prefix}{};", u32::from(c)),
    };
    printable(text).chars().map(shown).collect()
}

pub(crate) fn shell_word(word: &str) -> String {
    match word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_broken_and_their_lookalikes_are_kept() {
        assert_eq!(
            printable("a\n \u{a0}::error::x ###[a] ##VSO[b]"),
            "a\n \u{a0}\\u{3a}:error::x ###\\u{5b}a] ##VSO\\u{5b}b]"
        );
        assert_eq!(printable("\r\u{1b}\u{202e}"), r"\r\u{1b}\u{202e}");
        let harmless = "std::fmt [::1]\n## [title]\n\t: é";
        assert_eq!(printable(harmless), harmless);
    }

    #[test]
    fn names_cannot_leave_their_markup() {
        assert_eq!(code("</b>`@a|\n"), "<code>&#60;/b&#62;&#96;&#64;a&#124;&#10;</code>");
        assert_eq!(label("\"]%%#\n"), "#34;#93;#37;#37;#35;#10;");
    }
}
