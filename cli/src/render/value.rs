//! One field's two values.

use std::time::Duration;

use anstyle::Style;
use keelson_engine::{
    manifest::to_yaml,
    plan::{FieldChange, FieldValue, Known},
};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{
    Page, counted,
    escape::printable,
    style::{DIM, GREEN, RED},
    weight::Weight,
};

/// A list or map that is longer than this is shown as YAML.
const LONGEST_INLINE: usize = 80;
const CONTEXT_LINES: usize = 2;
/// A value of which more lines change has been written anew, or by a program.
const MOST_CHANGED_LINES: usize = 200;

/// The value that a field is to get. One that is generated is shown as sensitive, although it is not known yet.
pub(super) fn inline_after(field: &FieldChange) -> String {
    match field.known {
        Known::AfterApply if field.values()[1] != FieldValue::Masked => "(known after apply)".into(),
        _ => field.values()[1].to_string(),
    }
}

pub(super) fn fits_a_line(value: Option<&Value>) -> bool {
    match value {
        Some(Value::String(text)) => !text.trim_end_matches('\n').contains('\n'),
        Some(value @ (Value::Array(_) | Value::Object(_))) => value.to_string().len() <= LONGEST_INLINE,
        _ => true,
    }
}

/// Two values, compared line by line.
pub(super) struct Diff(Vec<Row>);

#[derive(PartialEq)]
enum Row {
    Line(ChangeTag, String),
    Remark(String),
}

impl Diff {
    pub(super) fn of(before: Option<&Value>, after: Option<&Value>) -> Self {
        let texts = [before, after].map(|value| match value {
            None => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(value) => to_yaml(value),
        });
        Self::of_texts(texts, CONTEXT_LINES)
    }

    /// For a list whose items mean something only as a whole. Each is a line.
    pub(super) fn of_items(before: Option<&Value>, after: Option<&Value>) -> Self {
        let texts = [before, after].map(|value| match value {
            Some(Value::Array(items)) => items.iter().map(|item| format!("{item}\n")).collect(),
            other => other.map(Value::to_string).unwrap_or_default(),
        });
        let Self(mut rows) = Self::of_texts(texts, 0);
        rows.retain(|row| matches!(row, Row::Line(..)));
        Self(rows)
    }

    fn of_texts([before, after]: [String; 2], context: usize) -> Self {
        let (diff, mut rows) =
            (TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after), vec![]);
        for (nth, group) in diff.grouped_ops(context).iter().enumerate() {
            rows.extend((nth > 0).then(|| Row::Remark("  ...".into())));
            let changes = group.iter().flat_map(|op| diff.iter_changes(op));
            rows.extend(changes.map(|it| Row::Line(it.tag(), it.value().trim_end_matches('\n').into())));
        }
        Self(rows)
    }

    /// If it is too long to be read, only its counts, and the lines that have an image or seem to bear on security.
    pub(super) fn summed_up(self) -> Self {
        let count = |wanted| self.0.iter().filter(|row| matches!(row, Row::Line(tag, _) if *tag == wanted)).count();
        let (added, removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
        if added + removed <= MOST_CHANGED_LINES {
            return self;
        }
        let counts = format!("{} added and {removed} removed; --verbose shows all", counted(added, "line"));
        Self([Row::Remark(counts)].into_iter().chain(self.0.into_iter().filter(|row| row.weight().is_some())).collect())
    }
}

impl Row {
    fn weight(&self) -> Option<Weight> {
        match self {
            Self::Line(ChangeTag::Equal, _) | Self::Remark(_) => None,
            Self::Line(_, text) => Weight::of_line(text),
        }
    }

    fn text_if(&self, wanted: ChangeTag) -> Option<&str> {
        if let Self::Line(tag, text) = self { (*tag == wanted).then_some(text) } else { None }
    }
}

impl Page {
    pub(super) fn diff(&mut self, indent: usize, Diff(rows): Diff, weight: Weight) {
        let text = |at: Option<usize>, tag| rows.get(at?)?.text_if(tag);
        // A line that takes the place of exactly one other.
        let pair = |at: usize| {
            let is_alone =
                text(at.checked_sub(1), ChangeTag::Delete).or(text(Some(at + 2), ChangeTag::Insert)).is_none();
            text(Some(at), ChangeTag::Delete).zip(text(Some(at + 1), ChangeTag::Insert)).filter(|_| is_alone)
        };
        let mut current = weight;
        for (at, row) in rows.iter().enumerate() {
            let own = row.weight().map_or(weight, |own| own.max(weight));
            if std::mem::replace(&mut current, own) != own {
                self.weigh(own);
            }
            match row {
                Row::Remark(text) => self.line(indent, DIM, text),
                Row::Line(ChangeTag::Equal, text) => self.line(indent, Style::new(), format!("  {text}")),
                Row::Line(ChangeTag::Delete, text) => self.side(indent, ('-', RED), text, pair(at).map(|it| it.1)),
                Row::Line(ChangeTag::Insert, text) => {
                    self.side(indent, ('+', GREEN), text, at.checked_sub(1).and_then(pair).map(|it| it.0));
                }
            }
        }
    }

    fn side(&mut self, indent: usize, (sign, style): (char, Style), text: &str, other: Option<&str>) {
        let Some(other) = other else { return self.line(indent, style, format!("{sign} {text}")) };
        let [text, other] = [text, other].map(|it| printable(&format!("{sign} {it}")));
        let ([head, changed, tail], marked) = (parted(&text, &other), style.invert());
        self.0 += &format!("{:indent$}{style}{head}{marked}{changed}{marked:#}{style}{tail}{style:#}\n", "");
    }

    /// `before -> after` on one line, with the part that differs in colour.
    pub(super) fn transition(&mut self, indent: usize, lead: &str, values: [String; 2], remarks: &str) {
        let [lead, before, after, remarks] = [lead, &values[0], &values[1], remarks].map(printable);
        let coloured = |text, other, style: Style| match parted(text, other) {
            _ if text == "(absent)" => format!("{DIM}{text}{DIM:#}"),
            [head, changed, tail] => format!("{head}{style}{changed}{style:#}{tail}"),
        };
        let (before, after) = (coloured(&before, &after, RED), coloured(&after, &before, GREEN));
        let line = format!("{lead}{before} -> {after}{remarks}");
        line.split('\n').for_each(|line| self.0 += &format!("{:indent$}{line}\n", ""));
    }
}

/// The words that `text` starts with as `other` does, those that differ, and those that both end with.
fn parted<'a>(text: &'a str, other: &str) -> [&'a str; 3] {
    fn words(text: &str) -> Vec<&str> {
        let is_in_word = |c: char| c.is_alphanumeric() || c == '.';
        let pieces = text.split_inclusive(|c| !is_in_word(c));
        pieces.flat_map(|it| <[_; 2]>::from(it.split_at(it.trim_end_matches(|c| !is_in_word(c)).len()))).collect()
    }
    let (ours, theirs) = (words(text), words(other));
    let head = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let tail = ours[head..].iter().rev().zip(theirs[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (start, end) = (ours[..head].concat().len(), text.len() - ours[ours.len() - tail..].concat().len());
    [&text[..start], &text[start..end], &text[end..]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked() {
        for (text, other, expected) in [
            (r#""ghcr.io/web:v1.0.1""#, r#""ghcr.io/web:v1.4.1""#, [r#""ghcr.io/web:"#, "v1.0.1", "\""]),
            ("10", "100", ["", "10", ""]),
            ("é → a b", "é ← a b", ["é ", "→", " a b"]),
            ("(sensitive)", "(sensitive)", ["(sensitive)", "", ""]),
        ] {
            assert_eq!(parted(text, other), expected);
        }
        let page = Page::of(|page| page.transition(0, "a: ", ["\"w:1\"".into(), "\"w:2\"".into()], ""));
        assert_eq!(page.0, format!("a: \"w:{RED}1{RED:#}\" -> \"w:{GREEN}2{GREEN:#}\"\n"));
    }
}
