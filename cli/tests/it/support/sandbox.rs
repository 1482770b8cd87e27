use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::cluster::{KEELSON, VERSION_VARIABLE, thrifty_go};
use super::{Output, TestCluster, api, program};

/// A working folder, a home, and a name that no other test has.
///
/// In every text given to it, `$NAME` stands for that name and `$DIR` for the working folder. Command lines are split
/// at spaces, except within single or double quotes.
pub struct Sandbox {
    /// Fit for a stack, a namespace, or the first label of an API group.
    pub name: String,
    cluster: Option<TestCluster>,
    root: PathBuf,
    test_modes: &'static str,
    _removed_on_drop: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// On the shared cluster.
    pub fn new() -> Self {
        Self::on(&TestCluster::shared())
    }

    pub fn on(cluster: &TestCluster) -> Self {
        Self { cluster: Some(cluster.clone()), ..Self::offline() }
    }

    /// With no cluster and no kubeconfig.
    pub fn offline() -> Self {
        let temp = tempfile::Builder::new().prefix("keelson-test-").tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for folder in ["work", "home"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        // Always the same length and first letter, so that columns and sorted lists look the same in every run.
        let name = format!("t{:08x}", fastrand::u32(..));
        Self { name, cluster: None, root, test_modes: "", _removed_on_drop: temp }
    }

    /// From now on keelson runs in these modes of the engine's `test_mode.rs`, such as `ShortOutage,ShortLease`.
    pub fn in_modes(self, test_modes: &'static str) -> Self {
        Self { test_modes, ..self }
    }

    pub fn cluster(&self) -> &TestCluster {
        self.cluster.as_ref().expect("this sandbox is offline")
    }

    pub fn dir(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn expand(&self, text: &str) -> String {
        text.replace("$NAME", &self.name).replace("$DIR", self.dir().to_str().unwrap())
    }

    /// The absolute form of a path in the working folder.
    pub fn path(&self, path: &str) -> PathBuf {
        self.dir().join(self.expand(path))
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, self.expand(text)).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect(path)
    }

    pub fn keelson(&self, line: &str) -> Output {
        self.run(&mut self.command(line))
    }

    /// keelson, not yet run: change it, then spawn it or pass it to [`Self::run`].
    pub fn command(&self, line: &str) -> Command {
        self.command_for(Path::new(KEELSON), line)
    }

    pub fn run(&self, command: &mut Command) -> Output {
        let shown = |path: &Path| path.display().to_string();
        let mut placeholders = vec![(shown(&self.dir()), "$DIR"), (shown(&self.home()), "$HOME")];
        placeholders.extend(self.cluster.iter().map(|cluster| (shown(cluster.folder()), "$CLUSTER")));
        placeholders.push((self.name.clone(), "$NAME"));
        Output { placeholders, ..Output::of(command) }
    }

    /// Runs kubectl as the administrator, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.try_kubectl(line).success().stdout
    }

    pub fn try_kubectl(&self, line: &str) -> Output {
        // Without a kubeconfig, kubectl would try a default address.
        assert!(self.cluster.is_some() || line.contains("--kubeconfig"), "this sandbox is offline");
        // Writing a file for each API group costs more than the few runs in a sandbox save by reading them.
        self.run(self.command_for(&program("kubectl"), line).env("KUBECACHEDIR", "/dev/null"))
    }

    /// The object, such as `deploy/web -n $NAME`, with its managedFields. `None` if it or its kind does not exist.
    #[track_caller]
    pub fn get(&self, what: &str) -> Option<Value> {
        if let Some(path) = api::path_of(&self.expand(what)) {
            return self.cluster().api().get(&path);
        }
        let output = self.try_kubectl(&format!("get {what} -o json --show-managed-fields"));
        let is_absent = ["(NotFound)", "doesn't have a resource type"].iter().any(|text| output.stderr.contains(text));
        (output.code == 0 || !is_absent).then(|| output.success().json())
    }

    /// What the namespace `$NAME` has of a resource, as `kubectl get -o json` prints it.
    #[track_caller]
    pub fn list(&self, api_version: &str, plural: &str) -> Vec<Value> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let list = self.cluster().api().get(&self.expand(&format!("/{root}/{api_version}/namespaces/$NAME/{plural}")));
        let list = list.expect("the resource is served");
        let mut items = list["items"].as_array().unwrap().clone();
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = list["kind"].as_str().unwrap().strip_suffix("List").into();
            item["metadata"].as_object_mut().unwrap().remove("managedFields");
        }
        items
    }

    /// Any program, in the working folder and in an environment that holds nothing of the developer's.
    pub fn command_for(&self, program: &Path, line: &str) -> Command {
        let home = self.home();
        let mut command = Command::new(program);
        command.args(words(line).iter().map(|word| self.expand(word))).current_dir(self.dir()).stdin(Stdio::null());
        command.env_clear().env("HOME", &home).env("PATH", env::var_os("PATH").unwrap_or_default());
        for (variable, folder) in [("CACHE", ".cache"), ("CONFIG", ".config"), ("STATE", ".local/state")] {
            command.env(format!("XDG_{variable}_HOME"), home.join(folder));
        }
        command.env("KEELSON_RELEASE_MIRROR", "off").env("KEELSON_TEST_MODES", self.test_modes).envs(thrifty_go());
        command.envs(env::var_os(VERSION_VARIABLE).map(|version| (VERSION_VARIABLE, version)));
        if let Some(cluster) = &self.cluster {
            command.env("KUBECONFIG", cluster.kubeconfig()).env("KEELSON_LOCAL_DIR", cluster.folder());
        }
        command
    }

    /// Puts pinned programs in a folder, for `KEELSON_PROGRAMS` or PATH, and returns the folder.
    pub fn programs(&self, names: &[&str]) -> PathBuf {
        let folder = self.root.join("programs");
        fs::create_dir_all(&folder).unwrap();
        for name in names.iter().filter(|name| !folder.join(name).exists()) {
            std::os::unix::fs::symlink(program(name), folder.join(name)).unwrap();
        }
        folder
    }
}

fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let (mut word, mut quote) = (None::<String>, None);
    for c in line.chars() {
        match (quote, c) {
            (None, '\'' | '"') => (quote, _) = (Some(c), word.get_or_insert_default()),
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            (Some(open), _) if c == open => quote = None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    assert!(quote.is_none(), "unclosed quote in: {line}");
    words.extend(word);
    words
}

#[test]
fn quotes_keep_words_together() {
    assert_eq!(words(r#"patch  -p '{"a": 1}' x="b c" ''"#), ["patch", "-p", r#"{"a": 1}"#, "x=b c", ""]);
}
