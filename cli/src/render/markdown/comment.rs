//! Markdown of a bounded size, with foreign text only in fences.

use crate::render::{Page, counted};

/// The most that GitHub takes in a comment. It counts characters, and there are never more of those than bytes.
pub(super) const LIMIT: usize = 65_536;
/// The room for what concerns one section alone, so that a flood of one kind cannot hide the others.
pub(super) const SHARE: usize = LIMIT / 5;
/// Kept free for the note on what was cut.
const NOTE_ROOM: usize = 256;
const LONGEST_LINE: usize = 1000;

pub(super) struct Comment {
    text: String,
    limit: usize,
    lines_cut: usize,
}

impl Comment {
    pub(super) fn within(limit: usize) -> Self {
        Self { text: String::new(), limit: limit - NOTE_ROOM, lines_cut: 0 }
    }

    /// Adds Markdown of our own, whole or not at all.
    pub(super) fn paragraph(&mut self, markdown: &str) {
        match markdown.len() + 2 <= self.room() {
            true => self.text += &format!("{markdown}\n\n"),
            false => self.lines_cut += markdown.lines().count(),
        }
    }

    pub(super) fn section(&mut self, title: &str, page: &Page) {
        self.fenced(&format!("#### {title}\n\n"), &page.plain(), "", SHARE);
    }

    pub(super) fn folded(&mut self, summary: &str, page: &Page) {
        self.fenced(&format!("<details><summary>{summary}</summary>\n\n"), &page.plain(), "</details>\n\n", LIMIT);
    }

    /// As many whole lines as fit in `most` bytes, between `open` and `close`.
    pub(super) fn fenced(&mut self, open: &str, text: &str, close: &str, most: usize) {
        let lines: Vec<_> = text.lines().map(fence_line).collect();
        let longest_run = lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max();
        let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
        let framed = |body: &str, cut: usize| {
            let note = if cut == 0 { String::new() } else { format!("... and {}\n", counted(cut, "more line")) };
            format!("{open}{fence}diff\n{body}{note}{fence}\n\n{close}")
        };
        let mut size = framed("", lines.len()).len();
        let fits = |line: &&String| {
            size += line.len();
            size <= most.min(self.room())
        };
        let kept = lines.iter().take_while(fits).count();
        if kept > 0 {
            self.text += &framed(&lines[..kept].concat(), lines.len() - kept);
        }
        self.lines_cut += lines.len() - kept;
    }

    pub(super) fn finish(mut self) -> String {
        if self.lines_cut > 0 {
            let lines = counted(self.lines_cut, "line");
            self.text +=
                &format!("**Cut to fit a comment: {lines} left out.** `-o text` and `-o json` have no such limit.");
        }
        format!("{}\n", self.text.trim_end())
    }

    fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len())
    }
}

fn fence_line(line: &str) -> String {
    // GitLab takes a line that starts with a slash for a quick action, and is lax about where a fence ends.
    let indent = if line.starts_with(['/', '`']) { " " } else { "" };
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => {
            format!("{indent}{} ... and {}\n", &line[..end], counted(line[end..].chars().count(), "more character"))
        }
        None => format!("{indent}{line}\n"),
    }
}
