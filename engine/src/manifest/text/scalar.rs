//! What a scalar means to kubectl, whose YAML is neither 1.1 nor 1.2.

use serde_json::{Number, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// An unquoted `<<`: a merge as a key, and text as a value.
    Merge,
}

impl<'a> Scalar<'a> {
    /// Resolves a scalar that has no quotes and no tag.
    pub(super) fn plain(text: &'a str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            "<<" => Self::Merge,
            _ => number(text).unwrap_or(Self::Text(text)),
        }
    }

    /// `None` for infinity and NaN, which JSON lacks.
    pub(super) fn to_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Int(value) => value.into(),
            // kubectl prints a float and reads it again, so `1.0` and `1e3` end up as integers.
            Self::Float(value) => match value.to_string().parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => Number::from_f64(value)?.into(),
            },
            Self::Text(text) => text.into(),
            Self::Merge => "<<".into(),
        })
    }

    /// How it is spelled as the key of a map. Null cannot be one.
    pub(super) fn to_key(self) -> Option<String> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => float_key(value as f32),
            Self::Text(text) => text.into(),
            Self::Merge => "<<".into(),
        })
    }
}

fn number(text: &str) -> Option<Scalar<'static>> {
    let is_digit = |c: char| c.is_ascii_digit();
    match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => {}
        // After a leading point, an underscore must stand between digits.
        b'.' if text
            .match_indices('_')
            .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)) => {}
        _ => return None,
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    match i64::try_from(value) {
        Ok(value) => Some(Scalar::Int(value)),
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// Go's `%g`.
fn float_key(value: f32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.replace("inf", ".inf").replace("NaN", ".nan"),
    }
}
