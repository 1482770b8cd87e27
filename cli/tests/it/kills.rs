//! Signals, kills at random moments, and a state that cannot be written.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, io, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use flate2::read::GzDecoder;
use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::*;

const IN_CLUSTER: &str = "--state cluster:$NAME";

/// Its stderr goes to `apply.log`.
fn start_apply(sandbox: &Sandbox, flags: &str) -> Child {
    let mut command = sandbox.command(&format!("apply --yes -f app.yaml --stack $NAME -n $NAME {flags}"));
    command.stdout(Stdio::null()).stderr(fs::File::create(sandbox.path("apply.log")).unwrap()).spawn().unwrap()
}

fn recorded(sandbox: &Sandbox, place: &str) -> Value {
    sandbox.stack(&format!("state list -o json {place}")).success().json()
}

#[test]
fn a_signal_stops_an_apply_with_its_state_saved_and_unlocked() {
    for (signal, place) in [(Signal::INT, IN_CLUSTER), (Signal::TERM, "")] {
        let sandbox = Sandbox::in_namespace();
        sandbox.declare(&[&deployment("web", "broken:1")]);
        let mut apply = start_apply(&sandbox, place);
        eventually(|| sandbox.read("apply.log").contains("created"));
        kill_process(Pid::from_child(&apply), signal).unwrap();
        assert_eq!(apply.wait().unwrap().code(), Some(130));
        assert_eq!(recorded(&sandbox, place)["lastRun"]["outcome"], "interrupted");
        assert!(sandbox.live("lease/keelson-$NAME").is_none());
        sandbox.stack(&format!("destroy --yes {place}")).success();
        assert!(sandbox.live("deploy/web").is_none());
    }
}

#[test]
fn a_second_signal_does_not_wait_for_a_request_in_flight() {
    let sandbox = Sandbox::in_namespace();
    let proxy = Proxy::new(&sandbox, |request| if request.is_write() { Fault::Hang } else { Fault::Pass });
    sandbox.declare(&[&config_map("a", "{}")]);
    let mut apply = start_apply(&sandbox, &proxy.flag());
    eventually(|| proxy.count(Request::is_write) > 0);
    kill_process(Pid::from_child(&apply), Signal::INT).unwrap();
    eventually(|| sandbox.read("apply.log").contains("Interrupt again"));
    kill_process(Pid::from_child(&apply), Signal::TERM).unwrap();
    assert_eq!(apply.wait().unwrap().code(), Some(130));
    assert_eq!(recorded(&sandbox, "")["lastRun"]["outcome"], "unfinished");
    sandbox.stack("apply --yes").success();
}

#[test]
fn nothing_is_created_if_the_state_file_cannot_be_written() {
    let sandbox = Sandbox::in_namespace();
    sandbox.apply(&[&config_map("a", "{}")]);
    let before = sandbox.read(sandbox.state_file());
    fs::create_dir(sandbox.path(&format!("{}.tmp", sandbox.state_file()))).unwrap();
    sandbox.declare(&[&config_map("b", "{}")]);
    assert_snapshot!(sandbox.stack("apply --yes"), @r"
    exit code: 1
    --- stdout
    - delete  ConfigMap $NAME/a
    + create  ConfigMap $NAME/b

    Plan: 1 to create, 1 to delete.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: cannot write the state .keelson/keelson-local/$NAME.json: $DIR/.keelson/keelson-local/$NAME.json.tmp: Is a directory (os error 21)
    ");
    assert!(sandbox.live("cm/a").is_some() && sandbox.live("cm/b").is_none());
    assert_eq!(sandbox.read(sandbox.state_file()), before);
}

#[test]
fn nothing_is_created_by_a_user_who_may_not_write_the_cluster_state() {
    let sandbox = Sandbox::in_namespace();
    let user = sandbox.user(
        "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]},
          {apiGroups: ['*'], resources: [leases, serviceaccounts], verbs: ['*']}]",
    );
    sandbox.declare(&["{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"]);
    assert_snapshot!(sandbox.stack(&format!("apply --yes {IN_CLUSTER} --kubeconfig {user}")), @r#"
    exit code: 1
    --- stdout
    + create  ServiceAccount $NAME/a

    Plan: 1 to create.
    --- stderr
    Cluster: keelson-local (https://127.0.0.1:$PORT)
    error: cannot write the state ConfigMap $NAME/keelson-$NAME: configmaps is forbidden: User "system:serviceaccount:kube-system:$NAME-user-1" cannot create resource "configmaps" in API group "" in the namespace "$NAME"
    "#);
    assert!(sandbox.live("sa/a").is_none() && sandbox.live("lease/keelson-$NAME").is_none());
}

#[test]
fn the_state_is_written_at_the_start_at_the_end_and_at_checkpoints_but_not_per_object() {
    let sandbox = Sandbox::in_namespace();
    let proxy = Proxy::passing(&sandbox);
    let objects: Vec<_> = (0..200).map(|number| config_map(&format!("c{number}"), "{}")).collect();
    sandbox.declare(&objects.iter().map(String::as_str).collect::<Vec<_>>());
    let started = Instant::now();
    sandbox.stack(&format!("apply --yes --parallelism 4 {IN_CLUSTER} {}", proxy.flag())).success();
    let checkpoints = started.elapsed().as_secs() as usize / 2;
    let writes = proxy.count(|it| it.is_write() && it.path.contains("/configmaps") && it.method != "PATCH");
    // A checkpoint that the end cuts short can make the last write conflict once.
    assert!((2..=3 + checkpoints).contains(&writes), "{writes} writes");
    // The state and its Lease each have a lane of their own.
    assert!(proxy.most_in_flight() <= 4 + 2 + 2);
}

#[test]
fn after_kills_on_a_bad_network_the_next_run_converges_and_leaves_no_orphan() {
    let (seed, kills) = (setting("KEELSON_SEED", 1), setting("KEELSON_KILLS", 8));
    // Most of a run is spent in pauses, so a long one works on several stacks at once.
    let stacks = 2 * kills.div_ceil(50).min(4);
    let counts = Mutex::new(BTreeMap::new());
    thread::scope(|scope| {
        for (number, place) in (0..stacks).zip(["", IN_CLUSTER].into_iter().cycle()) {
            let counts = &counts;
            scope.spawn(move || Trial::new(seed * 100 + number, place, counts).run(kills.div_ceil(stacks)));
        }
    });
    eprintln!("KEELSON_SEED={seed}: {:#?}", counts.lock().unwrap());
}

/// What a trial's stack may hold, besides the ConfigMap `anchor`.
const OBJECTS: [&str; 13] = [
    "ConfigMap/a",
    "ConfigMap/b",
    "ConfigMap/c",
    "ConfigMap/d",
    "ConfigMap/immutable-a",
    "ConfigMap/immutable-b",
    "Secret/a",
    "ServiceAccount/a",
    "Deployment/a",
    "ClusterRole/$NAME",
    CRD,
    "Widget/a",
    "Widget/b",
];
const CRD: &str = "CustomResourceDefinition/widgets.$NAME.test";

/// Every object shows its revision in an annotation. A new revision of an immutable ConfigMap is a replacement.
fn manifest(object: &str, revision: u32) -> String {
    let (kind, name) = object.split_once('/').unwrap();
    let plain = |api, rest: &str| format!("{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}");
    let manifest = match kind {
        "ConfigMap" => plain("v1", &format!("immutable: {}, data: {{k: r{revision}}}", name.starts_with("immutable"))),
        "Secret" => plain("v1", &format!("stringData: {{k: r{revision}}}")),
        "ServiceAccount" => plain("v1", ""),
        "ClusterRole" => plain("rbac.authorization.k8s.io/v1", ""),
        "Deployment" => deployment(name, &format!("web:{revision}")),
        "Widget" => widget(name, &format!("{{size: {revision}}}")),
        _ => WIDGET_CRD.into(),
    };
    manifest.replacen("metadata: {", &format!("metadata: {{annotations: {{revision: '{revision}'}}, "), 1)
}

/// One stack that is edited, applied and killed over and over.
struct Trial<'a> {
    sandbox: Sandbox,
    proxy: Proxy,
    rng: Rng,
    place: &'static str,
    /// Each declared object with its revision.
    declared: BTreeMap<&'static str, u32>,
    log: Vec<String>,
    counts: &'a Mutex<BTreeMap<&'static str, usize>>,
}

impl<'a> Trial<'a> {
    fn new(seed: u64, place: &'static str, counts: &'a Mutex<BTreeMap<&'static str, usize>>) -> Self {
        let sandbox = Sandbox::in_namespace();
        let proxy = Proxy::passing(&sandbox);
        let proxy = if seed % 4 < 2 { proxy.over_http2() } else { proxy };
        let declared = [("ConfigMap/anchor", 0)].into();
        Self { sandbox, proxy, rng: Rng::with_seed(seed), place, declared, log: Vec::new(), counts }
    }

    fn run(mut self, mut kills: u64) {
        while kills > 0 {
            for _ in 0..self.rng.u64(1..=3).min(kills) {
                self.edit();
                kills -= u64::from(self.apply_until_killed());
            }
            self.edit();
            self.converge();
        }
    }

    fn count(&self, what: &'static str, number: usize) {
        *self.counts.lock().unwrap().entry(what).or_default() += number;
    }

    fn edit(&mut self) {
        for object in OBJECTS {
            match self.rng.u8(..4) {
                0 => self.declared.remove(object),
                1 | 2 => self.declared.insert(object, self.rng.u32(..3)),
                _ => None,
            };
        }
        if !self.declared.contains_key(CRD) {
            self.declared.retain(|object, _| !object.starts_with("Widget/"));
        }
        let manifests: Vec<_> = self.declared.iter().map(|(object, revision)| manifest(object, *revision)).collect();
        self.sandbox.declare(&manifests.iter().map(String::as_str).collect::<Vec<_>>());
        self.log.push(format!("declared {:?}", self.declared));
    }

    /// `false` if the apply finished first.
    fn apply_until_killed(&mut self) -> bool {
        // Counting all requests, most kills would come before the first write.
        let at = if self.rng.u8(..6) == 0 { KillAt::Request(60) } else { KillAt::Write(12) };
        let flags = format!("--allow-replace {} {}", self.place, self.proxy.flag());
        let (code, requests) = kill_at_random(&self.proxy, &mut self.rng, at, || start_apply(&self.sandbox, &flags));
        let writes = requests.iter().filter(|it| it.is_write());
        self.log.extend(writes.map(|it| format!("  {} {} {:?}", it.method, it.path, it.fault)));
        self.log.push(format!("exit code {code:?}\n{}", self.sandbox.read("apply.log")));
        assert!(matches!(code, None | Some(0)), "an apply that was not killed has failed");
        self.count(if code.is_none() { "kills" } else { "applies that ended before their kill" }, 1);
        let has_written = requests.iter().any(|it| it.is_write() && matches!(&*it.method, "PATCH" | "DELETE"));
        self.count("kills among the writes", usize::from(code.is_none() && has_written));
        self.count("requests", requests.len());
        self.count("requests failed or cut", requests.iter().filter(|it| it.fault != Fault::Pass).count());
        code.is_none()
    }

    /// A state that is unreadable or still locked would fail this apply, as it would any before it.
    fn converge(&mut self) {
        let clean = self.sandbox.stack(&format!("apply --yes --allow-replace {}", self.place));
        self.log.push(clean.to_string());
        clean.success();
        let expected = self.declared.iter().map(|(object, it)| (self.sandbox.expand(object), it.to_string()));
        assert_eq!(self.in_the_cluster(), expected.collect());
        assert_eq!(recorded(&self.sandbox, self.place)["objects"].as_array().unwrap().len(), self.declared.len());
        self.sandbox.stack(&format!("plan --full --detailed-exitcode {}", self.place)).success();
        self.count("clean runs that converged", 1);
        self.log.drain(..self.log.len() - 1);
    }

    /// Each object with its revision, whatever its labels. A Lease that was left behind would be among them.
    fn in_the_cluster(&self) -> BTreeMap<String, String> {
        let list = |what: &str| {
            let mut list = self.sandbox.try_kubectl(&format!("get {what} -o json")).success().json();
            serde_json::from_value::<Vec<Value>>(list["items"].take()).unwrap()
        };
        let mut objects = list("cm,secret,sa,deploy,lease -n $NAME");
        objects.extend(self.sandbox.get("clusterrole/$NAME"));
        if let Some(definition) = self.sandbox.get("crd/widgets.$NAME.test") {
            objects.push(definition);
            objects.extend(list("widgets.$NAME.test -A"));
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let name = |object: &Value| format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
        let mut found: BTreeMap<_, _> =
            objects.iter().map(|it| (name(it), text(&it["metadata"]["annotations"]["revision"]))).collect();
        for given in ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt", "ConfigMap/keelson-$NAME"] {
            found.remove(&self.sandbox.expand(given));
        }
        // A pack of the history is an orphan unless a revision names it.
        let state = objects
            .iter()
            .find_map(|it| it["binaryData"]["state.json.gz"].as_str())
            .map(|packed| io::read_to_string(GzDecoder::new(&*BASE64_STANDARD.decode(packed).unwrap())).unwrap());
        let pack = |name: &str| Some(name.split_once(".history.")?.1.split_once('.')?.0.to_owned());
        found.retain(|name, _| pack(name).is_none_or(|pack| !state.iter().any(|it| it.contains(&pack))));
        found
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the stack {} {} failed after:\n{}", self.sandbox.name, self.place, self.log.join("\n"));
        }
    }
}
