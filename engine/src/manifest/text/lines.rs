use std::collections::HashMap;

use crate::manifest::FieldPath;

/// What to record the lines of. Each line costs a path.
#[derive(Clone, Copy)]
pub(in crate::manifest) enum Located {
    Documents,
    /// Also the items of the lists at their top, such as `items[0]`.
    Items,
    Nodes,
}

/// Where the nodes of one document were written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    start: usize,
    nodes: HashMap<FieldPath, usize>,
}

impl Lines {
    pub(crate) fn starting_at(start: usize) -> Self {
        Self { start, nodes: HashMap::new() }
    }

    pub(super) fn record(&mut self, path: FieldPath, line: usize) {
        self.nodes.insert(path, line);
    }

    /// The line where the document's content starts.
    pub(crate) fn start(&self) -> usize {
        self.start
    }

    /// The line of the key or item at a path of `Field` and `Index` steps, or else of its nearest ancestor.
    pub(crate) fn line_of(&self, path: &FieldPath) -> usize {
        let mut lengths = (1..=path.segments().len()).rev();
        lengths.find_map(|length| self.nodes.get(&path.prefix(length)).copied()).unwrap_or(self.start)
    }
}
