//! The engine's results as text, JSON, Markdown, JUnit and GitHub's annotations. Nothing here prints.

pub(crate) mod accept;
pub(crate) mod apply;
pub(crate) mod board;
pub(crate) mod consent;
pub(crate) mod drift;
pub(crate) mod drift_all;
pub(crate) mod drift_watch;
pub(crate) mod escape;
pub(crate) mod github;
pub(crate) mod graph;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod junit;
pub(crate) mod markdown;
pub(crate) mod outputs;
pub(crate) mod plan;
pub(crate) mod project;
pub(crate) mod status;
pub(crate) mod style;
mod value;
mod weight;

use std::{collections::BTreeMap, fmt::Display};

use anstyle::Style;

use escape::printable;
use weight::Weight;

/// The version of the JSON that commands print. Fields are added without raising it.
const FORMAT_VERSION: u32 = 1;

/// Lines of output. Whatever goes in is made safe to print. Beside the text is where each passage starts, and its weight.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Page(String, Vec<(usize, Weight)>);

impl Page {
    /// Of text that is safe to print already.
    fn of_text(text: String) -> Self {
        Self(text, Vec::new())
    }

    /// Starts a passage.
    fn weigh(&mut self, weight: Weight) {
        self.1.push((self.0.len(), weight));
    }

    fn passages(&self) -> impl Iterator<Item = (Weight, &str)> {
        let starts = [(0, Weight::Object)].into_iter().chain(self.1.iter().copied());
        let ends = self.1.iter().map(|(start, _)| *start).chain([self.0.len()]);
        starts.zip(ends).map(|((start, weight), end)| (weight, &self.0[start..end])).filter(|it| !it.1.is_empty())
    }

    fn heaviest(&self) -> Option<Weight> {
        self.passages().map(|(weight, _)| weight).max()
    }

    fn append(&mut self, other: &Self) {
        for (weight, text) in other.passages() {
            self.weigh(weight);
            self.0 += text;
        }
    }

    fn of(write: impl FnOnce(&mut Self)) -> Self {
        let mut page = Self::default();
        write(&mut page);
        page
    }

    /// Without its colours.
    fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }

    fn line(&mut self, indent: usize, style: Style, text: impl Display) {
        for line in printable(&text.to_string()).split('\n') {
            self.0 += &format!("{:indent$}{style}{line}{style:#}\n", "");
        }
    }

    /// An empty line, unless the page is empty.
    fn gap(&mut self) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The values of each key, with the keys in the order in which they first occur.
pub(crate) fn grouped<K: Ord + Clone, V>(items: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::new(), BTreeMap::new());
    for (key, value) in items {
        let place = *places.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}

/// `fields` after `formatVersion`.
pub(crate) fn versioned(fields: serde_json::Value) -> serde_json::Value {
    let version = ("formatVersion".to_owned(), FORMAT_VERSION.into());
    [version].into_iter().chain(fields.as_object().cloned().unwrap_or_default()).collect()
}
