//! Finding any of very many short texts in a text, at a cost that does not grow with their number.
//!
//! An Aho-Corasick automaton would take tens of bytes for each byte of every certificate, and cannot be added to.

use std::{collections::HashMap, ops::Range};

/// In bytes. It bounds the work at each position of a text, and is the number of bits in a set of lengths.
pub(super) const LONGEST: usize = 64;
const PREFIX: usize = 4;
/// So many slots for each entry leave nearly all of them empty.
const SLOTS_PER_ENTRY: usize = 16;
const MOST_SLOTS: usize = 1 << 16;
const BYTES: usize = 256;

/// Entries are numbered from 0 as they are added. ASCII case is ignored.
#[derive(Clone, Default)]
pub(super) struct Dictionary {
    numbers: HashMap<Box<[u8]>, usize>,
    /// For each slot, the lengths of the entries that start so. Most positions of a text thus need no lookup.
    lengths: Vec<u64>,
}

/// Its place among `lengths`. A text that is shorter than the prefix goes by its first byte.
fn slot(text: &[u8], lengths: &[u64]) -> usize {
    match text.first_chunk::<PREFIX>() {
        Some(prefix) => {
            let hash = u64::from(u32::from_le_bytes(*prefix).wrapping_mul(0x9e37_79b1));
            BYTES + ((hash * (lengths.len() - BYTES) as u64) >> 32) as usize
        }
        None => text[0].into(),
    }
}

fn note_length(text: &[u8], lengths: &mut [u64]) {
    lengths[slot(text, lengths)] |= 1 << (text.len() - 1);
}

impl Dictionary {
    /// `text` has 1 to [`LONGEST`] bytes.
    pub(super) fn insert(&mut self, text: &str) -> usize {
        let (text, next) = (text.as_bytes().to_ascii_lowercase(), self.numbers.len());
        let size = BYTES + ((next + 1) * SLOTS_PER_ENTRY).next_power_of_two().min(MOST_SLOTS);
        if self.lengths.len() < size {
            self.lengths = vec![0; size];
            self.numbers.keys().for_each(|entry| note_length(entry, &mut self.lengths));
        }
        note_length(&text, &mut self.lengths);
        *self.numbers.entry(text.into()).or_insert(next)
    }

    /// The entries that `text` ends in the middle of, each with how many of its bytes are there. It goes through them all.
    pub(super) fn begun_at_end(&self, text: &[u8], fewest: usize) -> Vec<(usize, usize)> {
        let end = text[text.len().saturating_sub(LONGEST)..].to_ascii_lowercase();
        let begun = |entry: &[u8]| (fewest..entry.len()).rev().find(|length| end.ends_with(&entry[..*length]));
        self.numbers.iter().filter_map(|(entry, number)| Some((begun(entry)?, *number))).collect()
    }

    /// Every occurrence, also those that overlap, with the number of its entry.
    pub(super) fn find(&self, text: &[u8]) -> Vec<(Range<usize>, usize)> {
        if self.numbers.is_empty() {
            return Vec::new();
        }
        let (text, mut found) = (text.to_ascii_lowercase(), Vec::new());
        for start in 0..text.len() {
            let rest = &text[start..];
            let mut lengths = self.lengths[slot(rest, &self.lengths)] | self.lengths[usize::from(rest[0])];
            while lengths != 0 {
                let length = lengths.trailing_zeros() as usize + 1;
                lengths &= lengths - 1;
                if let Some(number) = rest.get(..length).and_then(|candidate| self.numbers.get(candidate)) {
                    found.push((start..start + length, *number));
                }
            }
        }
        found
    }
}
