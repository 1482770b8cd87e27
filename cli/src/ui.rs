//! The terminal: results go to stdout, everything else to stderr.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anstyle::{AnsiColor, Style};

use crate::{error::CommandError, live, render::escape, snippet};

pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Each takes a read of its file.
const MOST_SNIPPETS: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct Ui;

impl Ui {
    pub(crate) fn new() -> Self {
        Self
    }

    /// Prints a result for people, in colour where that is wanted.
    pub(crate) fn result(&self, text: &str) -> Result<(), CommandError> {
        print(anstream::stdout().lock(), text)
    }

    /// Prints a result for programs, byte for byte.
    pub(crate) fn data(&self, text: &str) -> Result<(), CommandError> {
        print(io::stdout().lock(), text)
    }

    pub(crate) fn json(&self, value: &impl serde::Serialize) -> Result<(), CommandError> {
        self.data(&(escape::json(&serde_json::to_string_pretty(value).map_err(CommandError::new)?) + "\n"))
    }

    /// One line of an event stream.
    pub(crate) fn event(&self, name: &str, mut fields: serde_json::Value) -> Result<(), CommandError> {
        fields["event"] = name.into();
        self.json_line(&fields)
    }

    pub(crate) fn json_line(&self, value: &impl serde::Serialize) -> Result<(), CommandError> {
        self.data(&(escape::json(&serde_json::to_string(value).map_err(CommandError::new)?) + "\n"))
    }

    pub(crate) fn can_ask(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// `None` at the end of the input.
    pub(crate) async fn ask(&self, question: &str) -> Result<Option<String>, CommandError> {
        let _ = write!(anstream::stderr(), "{} ", printable(question));
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
        Ok(answer.await.map_err(CommandError::new)??.map(|answer| answer.trim().into()))
    }

    pub(crate) async fn confirm(&self, question: &str) -> Result<bool, CommandError> {
        Ok(self.ask(&format!("\n{question}")).await?.is_some_and(|answer| answer == "yes"))
    }

    pub(crate) fn note(&self, text: impl Display) {
        self.progress(format_args!("{DIM}{}{DIM:#}", printable(&text.to_string())));
    }

    pub(crate) fn progress(&self, line: impl Display) {
        // One write, since stderr has no buffer.
        live::above(|| drop(anstream::stderr().write_all(format!("{line}\n").as_bytes())));
    }

    pub(crate) fn warn(&self, warning: impl Display) {
        self.labelled(YELLOW, "warning", warning);
    }

    pub(crate) fn error(&self, error: &CommandError) {
        for (nth, diagnostic) in error.diagnostics.iter().enumerate() {
            let mut shown = diagnostic.clone();
            let line = diagnostic.origin.as_ref().filter(|_| nth < MOST_SNIPPETS).and_then(snippet::of);
            shown.message.extend(line.map(|line| format!("\n{line}")));
            self.labelled(RED, "error", shown);
        }
        error.messages.iter().for_each(|message| self.labelled(RED, "error", message));
        error.hints.iter().for_each(|hint| self.labelled(CYAN, "hint", hint));
    }

    fn labelled(&self, style: Style, label: &str, text: impl Display) {
        self.progress(format_args!("{style}{label}:{style:#} {}", printable(&text.to_string())));
    }
}

/// A reader that has gone away, such as `head`, is no error.
fn print(mut stdout: impl Write, text: &str) -> Result<(), CommandError> {
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Text from a manifest or a cluster must not steer the terminal or a CI runner.
pub(crate) fn printable(text: &str) -> String {
    escape::neutralised(
        text,
        |c| if c.is_control() { c.escape_default().collect() } else { c.escape_unicode().collect() },
    )
}
