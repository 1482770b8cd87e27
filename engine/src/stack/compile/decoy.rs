use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{
    manifest::Object,
    stack::{
        edit::Draft,
        expr::taint::{self, Taint},
    },
};

/// Nothing can follow a secret through a template or a text substitution. So the source is read again with decoys,
/// and whatever comes out differently is sensitive. Where that fails, so is whatever holds a secret or may be its digest.
pub(super) fn taint_what_differs(drafts: &mut [Draft], decoys: Vec<Object>, values: &Value, taint: Taint) {
    fn walk(value: &mut Value, decoy: Option<&Value>, secrets: &[String], taint: Taint) {
        let is_wrapped = taint::unwrap(value).is_some();
        match value {
            Value::Object(map) if !is_wrapped => {
                map.iter_mut().for_each(|(key, it)| walk(it, decoy.map(|it| &it[key]), secrets, taint))
            }
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(at, it)| walk(it, decoy.map(|it| &it[at]), secrets, taint))
            }
            _ => {
                let plain = taint::plain(value);
                let text = plain.as_str().map_or_else(|| plain.to_string(), Into::into);
                let is_suspect = || {
                    secrets.iter().any(|it| text.contains(it))
                        || (text.len() >= 32 && text.chars().all(|c| c.is_ascii_hexdigit()))
                };
                if decoy.map_or_else(is_suspect, |decoy| *decoy != plain) {
                    taint::apply(value, taint);
                }
            }
        }
    }
    let words = taint::secrets(values).into_iter().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
    let secrets: Vec<String> =
        words.filter(|it| !it.is_empty()).flat_map(|it| [BASE64_STANDARD.encode(&it), it]).collect();
    let decoys: HashMap<_, _> = decoys.into_iter().map(|object| (object.id, object.body)).collect();
    for draft in drafts {
        let decoy = decoys.get(&draft.id());
        walk(&mut draft.body, decoy, &secrets, taint);
    }
}
