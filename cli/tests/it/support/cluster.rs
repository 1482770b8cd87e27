use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;

use serde_json::Value;

use super::Output;
use super::api::Api;

pub(super) const KEELSON: &str = env!("CARGO_BIN_EXE_keelson");

/// About twenty are built in.
const MOST_API_GROUPS: usize = 50;

/// Set it to run the suite on another version of Kubernetes.
pub const VERSION_VARIABLE: &str = "KEELSON_KUBERNETES_VERSION";

/// The suite is bound by CPU time, and most of that goes to programs in Go. Collect their garbage less often,
/// and since many run at once, spare each the waking of threads for cores that are busy anyway.
pub(super) fn thrifty_go() -> [(&'static str, String); 2] {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    [("GOGC", "400".into()), ("GOMAXPROCS", cores.div_ceil(2).to_string())]
}

/// A local cluster. It ends when its last clone is dropped, and in any case with the test process.
#[derive(Clone)]
pub struct TestCluster(Arc<Running>);

struct Running {
    folder: PathBuf,
    api: OnceLock<Arc<Api>>,
}

impl TestCluster {
    /// The cluster that tests share, with admission webhooks on. Touch only what bears your sandbox's name.
    ///
    /// Each CRD that a test leaves behind slows all discovery and every deletion of a Namespace, so a crowded cluster
    /// takes no more tests. A test's own thread always gets the same one.
    pub fn shared() -> Self {
        static LATEST: Mutex<Option<Result<TestCluster, String>>> = Mutex::new(None);
        thread_local!(static OWN: OnceCell<TestCluster> = const { OnceCell::new() });
        let choose = || {
            let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
            latest.take_if(|cluster| cluster.as_ref().is_ok_and(Self::is_crowded));
            latest.get_or_insert_with(|| Self::start("on")).clone().unwrap_or_else(|failure| panic!("{failure}"))
        };
        OWN.with(|own| own.get_or_init(choose).clone())
    }

    fn is_crowded(&self) -> bool {
        self.api().get("/apis").unwrap()["groups"].as_array().unwrap().len() > MOST_API_GROUPS
    }

    /// Another that tests share, for whatever takes two. It has no admission webhooks.
    pub fn second() -> Self {
        static SECOND: OnceLock<Result<TestCluster, String>> = OnceLock::new();
        SECOND.get_or_init(|| Self::start("off")).clone().unwrap_or_else(|failure| panic!("{failure}"))
    }

    /// An empty cluster of the test's own, with admission webhooks on. It costs seconds of both cores.
    pub fn fresh() -> Self {
        Self::start("on").unwrap_or_else(|failure| panic!("{failure}"))
    }

    /// As users get it, for manifests whose webhooks sit behind a Service.
    pub fn fresh_without_webhooks() -> Self {
        Self::start("off").unwrap_or_else(|failure| panic!("{failure}"))
    }

    fn start(webhooks: &str) -> Result<Self, String> {
        let folder = tempfile::Builder::new().prefix("keelson-cluster-").tempdir().unwrap().keep();
        let cluster = Running { folder, api: OnceLock::new() };
        let output = cluster.local(&["up", "--webhooks", webhooks, "--owner", &process::id().to_string()]);
        match output.code {
            0 => Ok(Self(Arc::new(cluster))),
            _ => Err(format!("the test cluster did not start\n{output}")),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder().join("kubeconfig")
    }

    /// Such as `https://127.0.0.1:40123`.
    pub fn server(&self) -> String {
        format!("https://{}", self.api().address)
    }

    /// The administrator's kubeconfig, to make another from.
    pub fn config(&self) -> Value {
        self.api().kubeconfig()
    }

    /// Such as `v1.34.3`.
    pub fn version(&self) -> String {
        self.api().get("/version").unwrap()["gitVersion"].as_str().unwrap().into()
    }

    pub fn is_older_than(&self, minor: u32) -> bool {
        self.version().split('.').nth(1).unwrap().parse::<u32>().unwrap() < minor
    }

    /// Whether the server is older than `1.{since}`. If so, it says that the test is skipped, past the capture of output.
    #[must_use]
    pub fn lacks(&self, feature: &str, since: u32) -> bool {
        let (version, is_older) = (self.version(), self.is_older_than(since));
        if is_older {
            let test = thread::current().name().unwrap_or_default().to_owned();
            let line = format!("SKIPPED in {test}: {feature} needs Kubernetes 1.{since}, not {version}\n");
            io::stderr().write_all(line.as_bytes()).unwrap();
        }
        is_older
    }

    #[must_use]
    pub fn lacks_admission_policies(&self) -> bool {
        self.lacks("ValidatingAdmissionPolicy v1", 30)
    }

    pub(super) fn api(&self) -> &Arc<Api> {
        self.0.api.get_or_init(|| Api::new(&self.kubeconfig()).into())
    }
}

impl Running {
    fn local(&self, args: &[&str]) -> Output {
        Output::of(
            Command::new(KEELSON).arg("local").args(args).env("KEELSON_LOCAL_DIR", &self.folder).envs(thrifty_go()),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.local(&["down"]);
    }
}

/// The path of a pinned program such as `kubectl` or `helm`, fetched on first use into the developer's own cache.
pub fn program(name: &str) -> PathBuf {
    static PATHS: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let find = || Output::of(Command::new(KEELSON).args(["local", "program", name])).success().stdout.trim_end().into();
    PATHS.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_insert_with(find).clone()
}
