//! One cluster, user or context. As in Go, a field that is null or empty is not there.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::manifest::Json;

/// It has no `Debug`, and its errors quote no value, since it may hold credentials.
pub(in crate::cluster) struct Entry {
    /// Such as "the user `admin`".
    title: String,
    file: PathBuf,
    fields: Value,
}

/// A name or an argument that someone has left unquoted is still meant as text.
pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => None,
    }
}

impl Entry {
    pub(super) fn new(title: String, file: &Path, fields: &Value) -> Self {
        Self { title, file: file.into(), fields: fields.clone() }
    }

    pub(super) fn at(&self, field: &str) -> &Value {
        self.fields.at(field)
    }

    pub(super) fn fault(&self, field: &str, problem: &str) -> String {
        format!("`{field}` of {} in {} {problem}", self.title, self.file.display())
    }

    pub(in crate::cluster) fn text(&self, field: &str) -> Result<Option<String>, String> {
        let text = scalar(self.at(field)).ok_or_else(|| self.fault(field, "is not text"))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    /// A relative one starts at the folder of the entry's own file.
    pub(super) fn path(&self, field: &str) -> Result<Option<String>, String> {
        Ok(self.text(field)?.map(|path| self.file.parent().unwrap_or(&self.file).join(path).display().to_string()))
    }

    pub(super) fn flag(&self, field: &str) -> Result<bool, String> {
        match self.text(field)?.as_deref() {
            None | Some("false") => Ok(false),
            Some("true") => Ok(true),
            Some(_) => Err(self.fault(field, "is neither true nor false")),
        }
    }

    pub(super) fn list<T>(&self, field: &str, item: impl Fn(&Value) -> Option<T>) -> Result<Option<Vec<T>>, String> {
        self.collection(field, "list", |value| value.as_array()?.iter().map(item).collect())
    }

    pub(super) fn map<T, M>(&self, field: &str, item: impl Fn(&Value) -> Option<T>) -> Result<Option<M>, String>
    where
        M: FromIterator<(String, T)>,
    {
        self.collection(field, "map", |it| {
            it.as_object()?.iter().map(|(key, it)| Some((key.clone(), item(it)?))).collect()
        })
    }

    fn collection<T>(
        &self,
        field: &str,
        shape: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match self.at(field) {
            Value::Null => Ok(None),
            value => {
                read(value).map(Some).ok_or_else(|| self.fault(field, &format!("is not the {shape} that it should be")))
            }
        }
    }
}
