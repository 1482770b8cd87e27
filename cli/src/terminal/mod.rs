//! The terminal: results go to stdout, everything else to stderr.

mod annotations;
mod live;
mod project;
pub(crate) mod signals;
mod snippet;
mod wrap;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use anstyle::Style;
use keelson_engine::{
    instance::Notification,
    manifest::{Diagnostic, Origin},
};

pub(crate) use live::Progress;
pub(crate) use project::ProjectProgress;

use crate::{
    error::CommandError,
    render::{
        escape::{self, printable},
        github::{Annotation, Level, Moment},
        style::{CYAN, DIM, RED, YELLOW},
    },
};

/// Each takes a read of its file.
const MOST_SNIPPETS: usize = 50;

/// Kept free after a question.
const ANSWER_ROOM: usize = " yes".len();

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(crate) struct Ui {
    /// Warnings and errors also go to stdout, as GitHub's annotations.
    annotates: bool,
}

/// Whoever reads stdout.
#[derive(PartialEq)]
pub(crate) enum Reader {
    There,
    /// Like `head`, once it has its lines. That is no error.
    Gone,
}

impl Ui {
    pub(crate) fn new(annotates: bool) -> Self {
        Self { annotates }
    }

    /// Like [`Self::result`]. On a terminal, long lines are broken between words.
    pub(crate) fn plan(&self, text: &str) -> Result<(), CommandError> {
        match terminal_size::terminal_size_of(io::stdout()) {
            Some((width, _)) => self.result(&wrap::wrapped(text, width.0.into())),
            None => self.result(text),
        }
    }

    /// Like [`Self::plan`], on stderr.
    pub(crate) fn plan_aside(&self, text: &str) {
        self.progress(for_stderr(text, 0));
    }

    /// They are printed by [`Self::release_annotations`].
    pub(crate) fn annotate(&self, annotations: &[Annotation]) {
        annotations::hold(annotations);
    }

    pub(crate) fn release_annotations(&self, moment: Moment) -> Result<(), CommandError> {
        self.data(&annotations::release(moment)?)
    }

    /// For a saved plan, whose paths start in the folder where it was made.
    pub(crate) fn start_paths_at(&self, folder: PathBuf) {
        annotations::start_paths_at(folder);
    }

    fn also_annotate(&self, level: Level, origin: Option<&Origin>, text: impl Display) {
        if self.annotates {
            self.annotate(&[Annotation::new(level, origin, text)]);
        }
    }

    /// Whether anything has gone to stdout.
    pub(crate) fn has_printed(&self) -> bool {
        HAS_PRINTED.load(Ordering::Relaxed)
    }

    /// Prints a result for people, in colour where that is wanted.
    pub(crate) fn result(&self, text: &str) -> Result<(), CommandError> {
        self.stream(text).map(drop)
    }

    /// Like [`Self::result`], for a command that would go on for ever.
    pub(crate) fn stream(&self, text: &str) -> Result<Reader, CommandError> {
        print(anstream::stdout().lock(), text)
    }

    /// Prints a result for programs, byte for byte.
    pub(crate) fn data(&self, text: &str) -> Result<(), CommandError> {
        print(io::stdout().lock(), text).map(drop)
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
        let _ = write!(anstream::stderr(), "{} ", for_stderr(&printable(question), ANSWER_ROOM));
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
        self.warn_at([(None, warning)]);
    }

    pub(crate) fn warn_of(&self, warnings: &[Diagnostic]) {
        self.warn_at(warnings.iter().map(|warning| (warning.origin.as_ref(), warning)));
    }

    /// Each comes with the place that it is about, and names that itself.
    pub(crate) fn warn_at<'a>(&self, warnings: impl IntoIterator<Item = (Option<&'a Origin>, impl Display)>) {
        for (origin, warning) in warnings {
            self.labelled(YELLOW, "warning", &warning);
            self.also_annotate(Level::Warning, origin, warning);
        }
    }

    pub(crate) fn notify(&self, notification: Notification) {
        self.notify_after("", notification);
    }

    /// `of` names the instance, in a project.
    fn notify_after(&self, of: &str, notification: Notification) {
        match notification {
            Notification::WaitingForLock { holder, .. } => {
                self.note(format_args!("{of}Waiting for the state, which is locked by {holder}"));
            }
            Notification::StateIgnored { file, used, .. } => self.warn(format_args!(
                "{of}this stack also has a state at {0}, which this run ignores: what only that lists is never deleted\n  \
                 help: bring it along with `keelson state move --state {0} --to {used}`; if both are in use, run \
                 `keelson state recover` and delete the file",
                file.display()
            )),
            Notification::GoingByState { cause, .. } => {
                self.warn(format_args!("{of}going by the state alone, since the stack does not compile: {cause}"));
            }
            Notification::NothingToDestroy { state, .. } => {
                self.warn(format_args!("{of}there is no state at {state}, and the cluster has no objects of this stack"));
            }
            Notification::Connected { cluster, context, server, .. } => {
                self.note(format_args!("Cluster {cluster}: {context} ({server})"));
            }
            Notification::InProject { instance, notification, .. } => {
                self.notify_after(&format!("{instance}: "), *notification);
            }
            Notification::StateFound { used, .. } => self.note(format_args!("State: {used}")),
            _ => {}
        }
    }

    pub(crate) fn error(&self, error: &CommandError) {
        for (nth, diagnostic) in error.diagnostics.iter().enumerate() {
            let mut shown = diagnostic.clone();
            let line = diagnostic.origin.as_ref().filter(|_| nth < MOST_SNIPPETS).and_then(snippet::of);
            shown.message.extend(line.map(|line| format!("\n{line}")));
            self.labelled(RED, "error", shown);
            self.also_annotate(Level::Error, diagnostic.origin.as_ref(), diagnostic);
        }
        let hints: String = error.hints.iter().map(|hint| format!("\nhint: {hint}")).collect();
        for message in &error.messages {
            self.labelled(RED, "error", message);
            self.also_annotate(Level::Error, None, format_args!("{message}{hints}"));
        }
        error.hints.iter().for_each(|hint| self.labelled(CYAN, "hint", hint));
    }

    fn labelled(&self, style: Style, label: &str, text: impl Display) {
        self.progress(for_stderr(&format!("{style}{label}:{style:#} {}", printable(&text.to_string())), 0));
    }
}

/// On a terminal, it is broken between words, `margin` columns before the edge.
fn for_stderr(text: &str, margin: usize) -> String {
    match terminal_size::terminal_size_of(io::stderr()) {
        Some((width, _)) => wrap::wrapped(text, usize::from(width.0).saturating_sub(margin)),
        None => text.into(),
    }
}

fn print(mut stdout: impl Write, text: &str) -> Result<Reader, CommandError> {
    HAS_PRINTED.fetch_or(!text.is_empty(), Ordering::Relaxed);
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Reader::There),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(CommandError::new(format!("cannot write the output: {error}"))),
    }
}
