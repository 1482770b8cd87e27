use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};

use serde_json::Value;

/// What a finished command did. Its `Display` is for snapshots: whatever differs between runs is replaced.
pub struct Output {
    /// As a shell reports it: 128 plus the signal, if one ended the command.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Texts that differ between runs, each with what stands for it.
    pub(super) placeholders: Vec<(String, &'static str)>,
}

impl From<process::Output> for Output {
    fn from(output: process::Output) -> Self {
        Self {
            code: output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            placeholders: Vec::new(),
        }
    }
}

impl Output {
    pub(super) fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert!(self.code == expected, "expected exit code {expected}\n{}", self.transcript());
        self
    }

    /// Stdout, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{}", self.transcript()),
        }
    }

    /// `text` with the sandbox's name and folder, loopback ports and durations replaced.
    pub fn normalize(&self, text: &str) -> String {
        let text = self.placeholders.iter().fold(text.to_owned(), |text, (real, shown)| text.replace(real, shown));
        without_durations(&without_ports(&text))
    }

    fn transcript(&self) -> String {
        let mut text = format!("exit code: {}\n", self.code);
        for (name, content) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !content.is_empty() {
                text += &format!("--- {name}\n{}\n", content.trim_end_matches('\n'));
            }
        }
        text
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.normalize(&self.transcript()))
    }
}

fn without_ports(text: &str) -> String {
    let mut parts = text.split("127.0.0.1:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + "127.0.0.1:$PORT" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
}

/// Replaces words such as `350ms`, `1.2s` and `2m03s`, but not `500m`, which is a quantity.
fn without_durations(text: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_' | '/');
    let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_word(c) || c == '.');
        match word.strip_suffix("ms").or(word.strip_suffix('s')) {
            Some(numbers) if numbers.split(['h', 'm']).all(is_number) => format!("$TIME{}", &piece[word.len()..]),
            _ => piece.to_owned(),
        }
    };
    text.split_inclusive(|c| !is_in_word(c)).map(replace).collect()
}

#[test]
fn snapshots_hide_ports_and_durations_but_not_quantities() {
    assert_eq!(
        without_durations(&without_ports("127.0.0.1:4312/x took 1.2s. (350ms, 2m03s) k8s cpu=500m 3 pods")),
        "127.0.0.1:$PORT/x took $TIME. ($TIME, $TIME) k8s cpu=500m 3 pods"
    );
}
