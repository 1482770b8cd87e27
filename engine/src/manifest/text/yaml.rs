//! Feeds the YAML parser's events to the builder and the editor. No other file knows the parser.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, StructureStyle, Tag};

use super::{
    Section,
    builder::{Builder, DroppedText, Fatal, NodeStart},
    pasted::{self, NO_BREAK_SPACE},
    scalar::Scalar,
};

/// Limits how often a section is repaired, since each repair parses it again.
const MAX_REPAIRS: usize = 100;

pub(super) fn read(section: Section, builder: &mut Builder) -> Result<(), Fatal> {
    let checkpoint = builder.checkpoint();
    feed(section, builder).or_else(|error| {
        let text = repaired(section.text).ok_or(error)?;
        builder.rewind(checkpoint);
        feed(Section { text: &text, ..section }, builder)
    })
}

fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

/// Rewrites what kubectl accepts and the YAML standard does not, keeping the lines. `None` if there is no such thing.
fn repaired(original: &str) -> Option<String> {
    let mut text = original.to_owned();
    for _ in 0..MAX_REPAIRS {
        let error = parser(&text).find_map(Result::err);
        let Some((range, replacement)) = error.and_then(|error| repair(&text, &error)) else { break };
        text.replace_range(range, replacement);
    }
    (text != original).then_some(text)
}

fn repair(text: &str, error: &ScanError) -> Option<(Range<usize>, &'static str)> {
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    match error.kind() {
        // `"value"#comment`
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((at..at, " ")),
        // `[-f, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => Some((at..at + 1, "'-'")),
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => {
            let mut bytes = rest.strip_prefix('"')?.bytes().zip(at + 1..);
            loop {
                match bytes.next()? {
                    (b'"', _) => return None,
                    (b'\\', offset) if bytes.next()?.0 == b'\'' => return Some((offset..offset + 1, "")),
                    _ => {}
                }
            }
        }
        _ => None,
    }
}

fn feed(section: Section, builder: &mut Builder) -> Result<(), Fatal> {
    let may_be_pasted = builder.losses == DroppedText::Refused && section.text.contains(NO_BREAK_SPACE);
    for event in parser(section.text) {
        let (event, span) = event.map_err(|error| syntax_error(&error, section, builder))?;
        let line = section.lines_before + span.start.line();
        let place = |anchor_id| NodeStart { line, anchor: (anchor_id != 0).then_some(anchor_id) };
        match event {
            Event::Scalar { value, anchor_id, tag: Some(tag), .. } => tagged(&value, &tag, place(anchor_id), builder)?,
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id, .. } => {
                if may_be_pasted && let Some(before) = span.start.byte_offset().and_then(|at| section.text.get(..at)) {
                    pasted::check(&value, before, line, builder)?;
                }
                builder.scalar(Scalar::plain(&value), &value, place(anchor_id))?;
            }
            Event::Scalar { value, anchor_id, .. } => builder.scalar(Scalar::Text(&value), &value, place(anchor_id))?,
            Event::SequenceStart { anchor_id, .. } => builder.open_list(place(anchor_id))?,
            Event::MappingStart { anchor_id, .. } => builder.open_map(place(anchor_id))?,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.close()?,
            Event::Alias { anchor_id, .. } => builder.alias(anchor_id, line)?,
            _ => {}
        }
    }
    Ok(())
}

fn tagged(text: &str, tag: &Tag, place: NodeStart, builder: &mut Builder) -> Result<(), Fatal> {
    let standard = tag.suffix_in_namespace("tag:yaml.org,2002:");
    let decoded;
    let scalar = match (standard.as_deref(), Scalar::plain(text)) {
        (Some("null"), scalar @ Scalar::Null)
        | (Some("bool"), scalar @ Scalar::Bool(_))
        | (Some("int" | "float"), scalar @ Scalar::Int(_))
        | (Some("float"), scalar @ Scalar::Float(_))
        | (Some("merge"), scalar @ Scalar::Merge) => scalar,
        (Some(name @ ("null" | "bool" | "int" | "float")), _) => {
            builder.reject(place.line, format!("the value does not fit its tag `!!{name}`"), "remove the tag");
            Scalar::Text(text)
        }
        (Some("binary"), _) => {
            let bytes = STANDARD.decode(text.replace(['\r', '\n'], ""));
            decoded = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
            if decoded.is_none() {
                let help = "for a field that takes base64, such as a Secret's data, remove the tag";
                builder.reject(place.line, "a `!!binary` value must be UTF-8 text in base64", help);
            }
            Scalar::Text(decoded.as_deref().unwrap_or(text))
        }
        // An unquoted `!hunter2` is a tag on nothing, which kubectl reads as an empty string.
        (None, _) if text.is_empty() && builder.losses == DroppedText::Refused => {
            builder.reject(
                place.line,
                "a value that starts with `!` is a YAML tag, and would be lost",
                "quote the value",
            );
            Scalar::Text(text)
        }
        _ => Scalar::Text(text),
    };
    builder.scalar(scalar, text, place)
}

/// How a node is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// A null that takes no text.
    Empty,
    Plain,
    SingleQuoted,
    DoubleQuoted,
    BlockScalar,
    Alias,
    BlockMap,
    BlockList,
    FlowMap,
    FlowList,
    /// Of a map or a list.
    End,
}

impl Form {
    pub(super) fn is_flow(self) -> bool {
        matches!(self, Self::FlowMap | Self::FlowList)
    }
}

pub(super) struct Token {
    pub(super) form: Form,
    /// In bytes.
    pub(super) span: Range<usize>,
    pub(super) has_anchor: bool,
    /// What a scalar means as the key of a map.
    pub(super) key: Option<String>,
}

/// The nodes in the order of the text. `None` if it is not valid as it stands.
pub(super) fn tokens(text: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    for event in parser(text) {
        let (event, span) = event.ok()?;
        let span = span.start.byte_offset()?..span.end.byte_offset()?;
        let (form, anchor, key) = match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id, .. } => {
                let is_empty = matches!(&*value, "" | "~") && text.get(span.clone()) != Some("~");
                (if is_empty { Form::Empty } else { Form::Plain }, anchor_id, Scalar::plain(&value).to_key())
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let form = match style {
                    ScalarStyle::SingleQuoted { .. } => Form::SingleQuoted,
                    ScalarStyle::DoubleQuoted { .. } => Form::DoubleQuoted,
                    _ => Form::BlockScalar,
                };
                (form, anchor_id, Some(value.into()))
            }
            Event::MappingStart { style: StructureStyle::Flow, anchor_id, .. } => (Form::FlowMap, anchor_id, None),
            Event::MappingStart { anchor_id, .. } => (Form::BlockMap, anchor_id, None),
            Event::SequenceStart { style: StructureStyle::Flow, anchor_id, .. } => (Form::FlowList, anchor_id, None),
            Event::SequenceStart { anchor_id, .. } => (Form::BlockList, anchor_id, None),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => (Form::End, 0, None),
            Event::Alias { .. } => (Form::Alias, 0, None),
            _ => continue,
        };
        tokens.push(Token { form, span, has_anchor: anchor != 0, key });
    }
    Some(tokens)
}

/// The error for a syntax mistake. It quotes nothing from the source, which may be a Secret.
fn syntax_error(error: &ScanError, section: Section, builder: &Builder) -> Fatal {
    let marker = error.marker();
    let line = section.lines_before + marker.line();
    let cause = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return builder.too_deep(line),
        ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
        ErrorKind::MismatchedFlowCollectionEnd { .. } => "mismatched brackets".into(),
        ErrorKind::UnclosedFlowCollection { .. } => "unclosed bracket".into(),
        kind => kind.to_string(),
    };
    let source = section.line(marker.line());
    let help = match error.kind() {
        ErrorKind::UnknownAnchor => {
            Some("quote a value that starts with `*`; an alias needs an anchor earlier in the same document")
        }
        // The parser may notice it only in the next line.
        _ if [source, section.line(marker.line().saturating_sub(1))].into_iter().any(pasted::has_one_for_a_space) => {
            Some(pasted::HELP)
        }
        _ if source.trim_start_matches(' ').starts_with('\t') => Some("indent with spaces"),
        _ if source.contains("${") => Some("quote a value that holds `${ }`"),
        _ if source.contains("{{") => Some("if this is a template, render it first"),
        _ if section.text.starts_with('%') => Some("remove the `%` directive, which kubectl refuses too"),
        ErrorKind::MappingValueNotAllowed => Some("check the indentation, and quote a value that holds `: `"),
        _ => None,
    };
    let error = builder.diagnostic(line, format!("invalid YAML or JSON at column {}: {cause}", marker.col() + 1));
    help.into_iter().fold(error, Fatal::help)
}
