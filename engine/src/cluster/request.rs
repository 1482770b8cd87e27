//! One HTTP request as a plain value, so that it can be sent again.

use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::Address;

pub(super) const JSON: &str = "application/json";

pub(super) struct Request {
    pub(super) method: Method,
    pub(super) uri: String,
    pub(super) accept: &'static str,
    pub(super) content_type: &'static str,
    pub(super) body: Bytes,
    pub(super) persistence: Persistence,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Persistence {
    /// It outlasts a restart of the server.
    Patient,
    /// For what may well be down for good, and must not hold up the run.
    Brief,
}

impl Request {
    pub(super) fn new(method: Method, path: String) -> Self {
        Self {
            method,
            uri: path,
            accept: JSON,
            content_type: JSON,
            body: Bytes::new(),
            persistence: Persistence::Patient,
        }
    }

    pub(super) fn to(method: Method, address: Address<'_>) -> Self {
        let object = format!("{}/{}", address.resource.collection_path(address.namespace), segment(address.name));
        match address.subresource {
            "" => Self::new(method, object),
            subresource => Self::new(method, format!("{object}/{subresource}")),
        }
    }

    /// Adds a query parameter, unless its value is empty.
    pub(super) fn param(mut self, name: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.uri.contains('?') { '&' } else { '?' };
            self.uri = format!("{}{separator}{name}={}", self.uri, segment(value));
        }
        self
    }

    pub(super) fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub(super) fn body(self, content_type: &'static str, body: &Value) -> Self {
        Self { content_type, body: to_json(body).into(), ..self }
    }

    /// The server compares a `test` with its own JSON byte by byte, so these characters are escaped as it escapes them.
    pub(super) fn json_patch(self, operations: &Value) -> Self {
        let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
        let body = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(to_json(operations), escape);
        Self { content_type: "application/json-patch+json", body: body.into(), ..self }
    }

    pub(super) fn apply_body(self, body: &Value) -> Self {
        Self { content_type: "application/apply-patch+yaml", body: escape_for_yaml(to_json(body)).into(), ..self }
    }
}

fn to_json(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The server reads an apply's JSON with a YAML parser, which refuses or silently folds these characters when raw.
fn escape_for_yaml(json: String) -> String {
    let unsafe_raw =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match unsafe_raw(c) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
    }
    escaped
}
