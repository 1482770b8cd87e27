//! Markdown of a bounded size, with foreign text only in fences. What does not fit is left out by weight.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::render::{Page, counted, weight::Weight};

/// The most that GitHub takes in a comment. It counts characters, and there are never more of those than bytes.
pub(super) const LIMIT: usize = 65_536;
/// The room for an apply's result, or for a diagram.
pub(super) const SHARE: usize = LIMIT / 5;
/// Kept free for the note on what was cut, and for a mark that a workflow adds.
const NOTE_ROOM: usize = 640;
/// Kept free in each fence for its own such note.
const FENCE_NOTE_ROOM: usize = 48;
/// What is left of a line that does not fit whole.
const SHORT_LINE: usize = 1000;
/// The lines of a diff are indented so far, whatever they start with.
const DEEPEST: usize = 6;

pub(super) struct Comment {
    blocks: Vec<Block>,
    limit: usize,
}

struct Block {
    /// What stands before and after the fence. Markdown of our own has none.
    frame: Option<(String, &'static str)>,
    lines: Vec<Line>,
    /// The length of the fence, once a line is kept.
    fence: usize,
}

struct Line {
    text: String,
    weight: Weight,
    /// The size of the passage that it is in, and the place of that. A passage is kept from its start.
    passage: (usize, usize),
    /// The line without which it makes no sense.
    parent: Option<usize>,
    is_kept: bool,
}

impl Comment {
    pub(super) fn within(limit: usize) -> Self {
        Self { blocks: Vec::new(), limit: limit - NOTE_ROOM }
    }

    /// Adds Markdown of our own.
    pub(super) fn paragraph(&mut self, markdown: &str) {
        self.whole(markdown, Weight::Critical);
    }

    pub(super) fn whole(&mut self, markdown: &str, weight: Weight) {
        let line = Line { text: format!("{markdown}\n\n"), weight, passage: (0, 0), parent: None, is_kept: false };
        self.blocks.push(Block { frame: None, lines: vec![line], fence: 0 });
    }

    /// None of its lines weighs less than `least`.
    pub(super) fn section(&mut self, title: &str, least: Weight, page: &Page) {
        self.framed((format!("#### {title}\n\n"), ""), least, page);
    }

    pub(super) fn folded(&mut self, summary: &str, page: &Page) {
        let open = format!("<details><summary>{summary}</summary>\n\n");
        self.framed((open, "</details>\n\n"), Weight::Repeated, page);
    }

    pub(super) fn fenced(&mut self, page: &Page) {
        self.framed((String::new(), ""), Weight::Repeated, page);
    }

    fn framed(&mut self, frame: (String, &'static str), least: Weight, page: &Page) {
        let (mut lines, mut above) = (Vec::new(), Vec::<(usize, usize)>::new());
        for (nth, (weight, text)) in page.passages().enumerate() {
            let text = anstream::adapter::strip_str(text).to_string();
            for line in text.lines() {
                let indent = (line.len() - line.trim_start_matches(' ').len()).min(DEEPEST);
                let (depth, weight) =
                    if weight == Weight::Heading { (0, weight) } else { (indent + 1, weight.max(least)) };
                above.retain(|(other, _)| *other < depth);
                let parent = above.last().map(|(_, at)| *at);
                above.push((depth, lines.len()));
                // GitLab takes a line that starts with a slash for a quick action, and is lax about where a fence ends.
                let line = format!("{}{line}\n", if line.starts_with(['/', '`']) { " " } else { "" });
                lines.push(Line { text: line, weight, passage: (text.len(), nth), parent, is_kept: false });
            }
        }
        self.blocks.push(Block { frame: Some(frame), lines, fence: 0 });
    }

    pub(super) fn finish(mut self) -> String {
        let (mut room, mut ended) = (self.limit, BTreeMap::new());
        let mut is_shortened = false;
        for (block, at) in self.queue() {
            let passage = (block, self.blocks[block].lines[at].passage);
            let (goes_on, block) = (ended.entry(passage).or_insert(true), &mut self.blocks[block]);
            *goes_on = *goes_on && (block.keep(at, &mut room) || block.keep_short(at, &mut room, &mut is_shortened));
        }
        let mut text: String = self.blocks.iter().map(Block::text).collect();
        let mut cut = BTreeMap::<_, usize>::new();
        for line in self.blocks.iter().flat_map(|block| &block.lines).filter(|line| !line.is_kept) {
            *cut.entry(line.weight.max(Weight::Repeated)).or_default() += line.text.trim_end().lines().count().max(1);
        }
        if !cut.is_empty() || is_shortened {
            let parts =
                cut.iter().rev().map(|(weight, count)| format!("{} of {}", counted(*count, "line"), noun(*weight)));
            let parts: Vec<_> = parts.chain(is_shortened.then(|| "the ends of long lines".into())).collect();
            text += &format!(
                "**Cut to fit a comment: the least important is left out.** That is {}. `-o text` and `-o json` have no \
                 such limit.",
                parts.join("; ")
            );
        }
        format!("{}\n", text.trim_end())
    }

    /// The heaviest lines first. Among equals the blocks take turns, so that a flood in one cannot hide the others, and
    /// each gives its short passages before its long ones.
    fn queue(&self) -> Vec<(usize, usize)> {
        let mut queue = Vec::new();
        for (nth, block) in self.blocks.iter().enumerate() {
            let mut lines: Vec<_> =
                block.lines.iter().enumerate().filter(|it| it.1.weight != Weight::Heading).collect();
            lines.sort_by_key(|(_, line)| line.passage);
            let mut taken = BTreeMap::<_, usize>::new();
            for (at, line) in lines {
                let taken = taken.entry(line.weight).or_default();
                *taken += line.text.len();
                queue.push((Reverse(line.weight), *taken, nth, at));
            }
        }
        queue.sort_unstable();
        queue.into_iter().map(|(.., block, line)| (block, line)).collect()
    }
}

impl Block {
    /// Keeps the line with all that it needs, if there is room for that.
    fn keep(&mut self, at: usize, room: &mut usize) -> bool {
        let needed = std::iter::successors(Some(at), |at| self.lines[*at].parent);
        let needed: Vec<_> = needed.filter(|at| !self.lines[*at].is_kept).collect();
        let texts = || needed.iter().map(|at| &self.lines[*at].text);
        let longest_run = texts().flat_map(|text| text.split(|c| c != '`')).map(str::len).max().unwrap_or(0);
        let fence = self.fence.max(longest_run.max(2) + 1);
        let cost = texts().map(String::len).sum::<usize>() + self.overhead(fence) - self.overhead(self.fence);
        let Some(left) = room.checked_sub(cost) else { return false };
        (*room, self.fence) = (left, fence);
        needed.into_iter().for_each(|at| self.lines[at].is_kept = true);
        true
    }

    fn keep_short(&mut self, at: usize, room: &mut usize, is_shortened: &mut bool) -> bool {
        let text = &mut self.lines[at].text;
        let Some((end, _)) = text.char_indices().nth(SHORT_LINE).filter(|_| self.frame.is_some()) else { return false };
        *text = format!("{} ... and {}\n", &text[..end], counted(text[end..].chars().count() - 1, "more character"));
        let is_kept = self.keep(at, room);
        *is_shortened |= is_kept;
        is_kept
    }

    fn overhead(&self, fence: usize) -> usize {
        let frame = self.frame.as_ref().filter(|_| fence > 0);
        frame.map_or(0, |(open, close)| open.len() + close.len() + 2 * fence + "diff\n\n\n".len() + FENCE_NOTE_ROOM)
    }

    fn text(&self) -> String {
        let body: String = self.lines.iter().filter(|line| line.is_kept).map(|line| &*line.text).collect();
        let Some((open, close)) = self.frame.as_ref().filter(|_| !body.is_empty()) else { return body };
        let note = match self.lines.iter().filter(|line| !line.is_kept).count() {
            0 => String::new(),
            cut => format!("... {} left out\n", counted(cut, "line")),
        };
        let fence = "`".repeat(self.fence);
        format!("{open}{fence}diff\n{body}{note}{fence}\n\n{close}")
    }
}

fn noun(weight: Weight) -> &'static str {
    match weight {
        Weight::Heading | Weight::Repeated => "whole objects and repeats",
        Weight::Background => "labels, annotations and other background",
        Weight::Field => "ordinary fields",
        Weight::Object => "names and notes",
        Weight::Image => "**images**",
        Weight::Critical => "**losses, errors or security settings**",
    }
}
