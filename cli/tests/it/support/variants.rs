//! Variations on manifests, and what a run did to them.

use serde_json::Value;

use super::{Output, Sandbox};

/// `object` with more under its `metadata`, such as `finalizers: [a.test/b]`.
pub fn with_metadata(object: &str, entries: &str) -> String {
    object.replacen("metadata: {", &format!("metadata: {{{entries}, "), 1)
}

/// `object` with annotations such as `keelson/keep: 'true'`.
pub fn annotated(object: &str, annotations: &str) -> String {
    with_metadata(object, &format!("annotations: {{{annotations}}}"))
}

/// A Job that the stand-in node lets `succeed`, `fail` or `keep-running`. `spec` is empty or ends in a comma.
pub fn simulated_job(name: &str, fate: &str, spec: &str) -> String {
    let annotations = if fate == "succeed" { String::new() } else { format!("keelson/simulate: {fate}") };
    format!(
        "{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}}}, spec: {{{spec} backoffLimit: 0, template: {{
  metadata: {{annotations: {{{annotations}}}}}, spec: {{restartPolicy: Never, containers: [{{name: main, image: 'job:1'}}]}}}}}}}}"
    )
}

impl Output {
    /// The objects of the progress lines that start with `word`, such as `deleted`, in order and without namespace.
    pub fn progress(&self, word: &str) -> Vec<String> {
        let text = self.normalize(&self.stderr);
        text.lines().filter_map(|line| line.strip_prefix(word)).map(|id| id.trim().replace("$NAME/", "")).collect()
    }
}

impl Sandbox {
    #[track_caller]
    pub fn uid_of(&self, what: &str) -> Value {
        self.live(what).expect(what)["metadata"]["uid"].clone()
    }

    pub fn is_terminating(&self, what: &str) -> bool {
        self.live(what).is_some_and(|live| live["metadata"]["deletionTimestamp"].is_string())
    }

    /// Does what the controller behind a finalizer would.
    pub fn finalize(&self, what: &str) {
        self.kubectl(&format!(r#"patch {what} -n $NAME --type merge -p '{{"metadata": {{"finalizers": null}}}}'"#));
    }

    /// Runs a command line on the stack, and `meanwhile` beside it.
    pub fn stack_while(&self, line: &str, meanwhile: impl FnOnce()) -> Output {
        std::thread::scope(|scope| {
            let run = scope.spawn(|| self.stack(line));
            meanwhile();
            run.join().unwrap()
        })
    }
}
