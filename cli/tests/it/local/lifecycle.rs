use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::drift::watch::Watch;
use crate::support::{Output, Sandbox, VERSION_VARIABLE, config_map, eventually};

/// A user with the programs at hand, whose cluster is in `$DIR/cluster`.
struct User(Sandbox);

impl User {
    fn new() -> Self {
        Self(Sandbox::offline())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(&format!("local {line}"));
        command.env("KEELSON_LOCAL_DIR", self.0.path("cluster"));
        command.env("KEELSON_PROGRAMS", self.0.programs(&["etcd", "kube-apiserver", "kube-controller-manager"]));
        command
    }

    fn local(&self, line: &str) -> Output {
        self.0.run(&mut self.command(line))
    }

    fn kubectl(&self, line: &str) -> String {
        self.0.kubectl(&format!("{line} --kubeconfig cluster/kubeconfig"))
    }

    fn status(&self) -> Value {
        self.local("status -o json").json()
    }

    fn pids(&self) -> Vec<i64> {
        self.status()["processes"].as_object().unwrap().values().map(|pid| pid.as_i64().unwrap()).collect()
    }

    fn kill(&self, process: &str) {
        let pid = self.status()["processes"][process].as_i64().unwrap();
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
        eventually(|| self.status()["processes"][process] != pid);
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.local("down");
    }
}

/// An ended process stays listed, in state Z, until its parent collects it.
fn has_ended(pid: &i64) -> bool {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.contains(") Z "),
        Err(_) => rustix::process::test_kill_process(Pid::from_raw(*pid as i32).unwrap()).is_err(),
    }
}

/// One test, since every start takes seconds.
#[test]
fn a_cluster_keeps_its_data_through_crashes_and_down_leaves_nothing() {
    let user = User::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_url = format!("http://{}", proxy.local_addr().unwrap());

    // Two at once make one cluster. Reading their output to its end shows that the supervisor holds no pipe.
    let up = || user.command("up").env("HTTPS_PROXY", &proxy_url).stderr(Stdio::piped()).spawn().unwrap();
    let outputs = [up(), up()].map(|child| Output::from(child.wait_with_output().unwrap()).success());
    assert_eq!(outputs.iter().filter(|output| output.stderr.contains("Starting")).count(), 1);
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let version = user.status()["kubernetes"].as_str().unwrap().to_owned();
    assert!(user.kubectl("get --raw /version").contains(&format!("\"v{version}\"")));
    assert_snapshot!(user.local("status").to_string().replace(&version, "$KUBERNETES"), @r"
    exit code: 0
    --- stdout
    The local cluster is running.
      server:      https://127.0.0.1:$PORT
      kubeconfig:  $DIR/cluster/kubeconfig
      webhooks:    off
      controllers: on
      kubernetes:  $KUBERNETES
    ");
    assert_eq!(user.local("kubeconfig").success().stdout, user.0.read("cluster/kubeconfig"));
    assert_eq!(user.local("kubeconfig --path").success().stdout, user.0.expand("$DIR/cluster/kubeconfig\n"));
    assert_eq!(fs::metadata(user.0.path("cluster")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_dir(user.0.home()).unwrap().count(), 0);
    assert_eq!(user.kubectl("config current-context"), "keelson-local\n");
    user.local(&format!("up --owner {}", std::process::id())).code(1);
    let other = if version.starts_with("1.30.") { "1.31" } else { "1.30" };
    assert!(user.local(&format!("up --kubernetes-version {other}")).code(1).stderr.contains("cannot change to"));
    assert!(!user.local(&format!("up --kubernetes-version v{version}")).success().stderr.contains("Starting"));

    let stack = "--stack app --kubeconfig cluster/kubeconfig";
    user.0.write("app.yaml", &config_map("a", "{k: one}"));
    user.0.keelson(&format!("apply --yes -f app.yaml {stack}")).success();
    let watch = Watch::start(&user.0, stack);

    // The supervisor replaces a program that dies. The node goes on, and so does a watch for drift.
    user.kill("kube-apiserver");
    assert!(!user.local("up").success().stderr.contains("Starting"));
    user.kubectl("run web --image web");
    user.kubectl("wait pod/web --for condition=Ready --timeout 2m");
    user.kubectl("delete cm/a");
    watch.wait_for("stdout", "deleted", 1);
    watch.catch_up();
    assert_eq!(watch.counts(), [r#"{stack="app",status="deleted"} 1"#]);
    drop(watch);

    // Without its supervisor the cluster is started again, on the same port and data.
    let (server, orphans) = (user.status()["server"].clone(), user.pids());
    user.kill("supervisor");
    assert_eq!(user.local("status -o json").code(1).json()["condition"], "unready");
    user.local("up").success();
    eventually(|| orphans.iter().all(has_ended));
    assert_eq!(user.status()["server"], server);
    assert_eq!(user.kubectl("get pods -o name"), "pod/web\n");

    let pids = user.pids();
    assert_eq!(pids.len(), 4);
    user.kill("supervisor");
    user.local("down").success();
    eventually(|| pids.iter().all(has_ended));
    assert!(!user.0.path("cluster").exists());
}

#[test]
fn a_throwaway_cluster_moves_off_a_taken_port_and_ends_with_its_owner() {
    let user = User::new();
    let mut owner = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    user.local(&format!("up --controllers off --owner {}", owner.id())).success();
    user.kubectl("run web --image web");

    // As after a reboot.
    let server = user.status()["server"].as_str().unwrap().to_owned();
    for process in ["supervisor", "kube-apiserver", "etcd"] {
        user.kill(process);
    }
    assert_eq!(user.status()["condition"], "stopped");
    let mut squatter = None;
    eventually(|| {
        squatter = TcpListener::bind(server.trim_start_matches("https://")).ok();
        squatter.is_some()
    });
    user.local("up").success();
    assert_ne!(user.status()["server"], server);
    user.kubectl("wait pod/web --for condition=Ready --timeout 2m");

    let pids = user.pids();
    assert_eq!(pids.len(), 3);
    owner.wait().unwrap();
    eventually(|| pids.iter().all(has_ended) && !user.0.path("cluster").exists());
}

#[test]
fn a_failed_start_shows_the_log_and_leaves_nothing() {
    let user = User::new();
    for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        let script = user.0.write(&format!("bin/{program}"), "#!/bin/sh\necho 'the disk is full' >&2\nexit 3\n");
        fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
    }
    assert_snapshot!(user.0.run(user.command("up").env("KEELSON_PROGRAMS", "bin")), @r"
    exit code: 1
    --- stderr
    Starting the local cluster
    error: the local cluster did not start: etcd ended (exit status: 3). Its log ends:
      the disk is full
    hint: if the cluster's data is at fault, `keelson local down` removes it
    ");
    assert!(!user.0.path("cluster").exists());
}

#[test]
fn a_cluster_is_never_started_with_another_version_than_the_chosen_one_or_an_older_one_than_its_own() {
    let user = User::new();
    for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        let script = user.0.write(&format!("bin/{program}"), "#!/bin/sh\necho Kubernetes v1.30.9\n");
        fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
    }
    user.0.write("app.yaml", &config_map("a", "{}"));
    let refusal = |line: &str, variable: &str| {
        let mut command = user.0.command(line);
        command.env("KEELSON_LOCAL_DIR", user.0.path("cluster")).env("KEELSON_PROGRAMS", "bin");
        let output = user.0.run(command.env(VERSION_VARIABLE, variable)).code(1);
        output.normalize(output.stderr.lines().find(|line| line.starts_with("error")).unwrap())
    };
    let mut said = vec![
        refusal("local up --kubernetes-version 1.28", ""),
        refusal("local up", "1.29.5"),
        refusal("rehearse -f app.yaml --stack app --kubernetes-version 1.29", "1.30"),
    ];
    // A stopped cluster, with the settings of a release that recorded no version, and then with a version.
    let settings =
        r#""port": 0, "webhooks": "off", "controllers": "on", "etcd": "", "apiServer": "", "controllerManager": """#;
    user.0.write("cluster/keelson-local/settings.json", &format!("{{{settings}}}"));
    said.push(refusal("plan -f app.yaml --stack app --local --kubernetes-version 1.30", ""));
    user.0.write("cluster/keelson-local/settings.json", &format!(r#"{{{settings}, "kubernetes": "1.31.4"}}"#));
    said.extend([refusal("plan -f app.yaml --stack app --local", "1.33"), refusal("local up", "")]);
    assert_snapshot!(said.join("\n"), @r"
    error: invalid value '1.28' for '--kubernetes-version <VERSION>': the known versions of Kubernetes are 1.29.4, 1.30.3, 1.31.4, 1.32.3, 1.33.4, 1.34.3
    error: KEELSON_KUBERNETES_VERSION is `1.29.5`, but the known versions of Kubernetes are 1.29.4, 1.30.3, 1.31.4, 1.32.3, 1.33.4, 1.34.3
    error: Kubernetes 1.29.4 is chosen, but $DIR/bin/kube-apiserver is 1.30.9
    error: the local cluster in $DIR/cluster has Kubernetes 1.34.3, and cannot change to 1.30.3
    error: the local cluster in $DIR/cluster has Kubernetes 1.31.4, and cannot change to 1.33.4
    error: the local cluster in $DIR/cluster has Kubernetes 1.31.4, and cannot change to 1.30.9
    ");
    assert_eq!(user.status()["condition"], "stopped");
}

#[test]
fn down_spares_a_process_that_has_a_recycled_id() {
    let user = User::new();
    let mut bystander = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    for process in ["supervisor", "etcd"] {
        user.0.write(&format!("cluster/keelson-local/{process}.pid"), &format!("{}\n", bystander.id()));
    }
    user.local("down").success();
    assert!(!user.0.path("cluster").exists());
    assert!(bystander.wait().unwrap().success());
}

#[test]
fn a_folder_with_other_files_is_neither_used_nor_removed() {
    let user = User::new();
    user.0.write("cluster/kubeconfig", "mine");
    assert_snapshot!(user.local("up"), @r"
    exit code: 1
    --- stderr
    error: $DIR/cluster holds other files, and no local cluster
    hint: set KEELSON_LOCAL_DIR to a new or empty folder
    ");
    assert_eq!(user.local("down").success().stderr, "There is no local cluster.\n");
    assert_eq!(user.0.read("cluster/kubeconfig"), "mine");
}

#[test]
fn without_a_cluster_status_and_kubeconfig_fail() {
    let sandbox = Sandbox::offline();
    assert_eq!(sandbox.keelson("local status -o json").code(1).json()["condition"], "absent");
    assert_snapshot!(sandbox.keelson("local kubeconfig"), @r"
    exit code: 1
    --- stderr
    error: there is no local cluster
    hint: start one with `keelson local up`
    ");
}

#[test]
fn a_cluster_ends_when_its_folder_is_deleted() {
    let user = User::new();
    user.local("up --controllers off").success();
    let pids = user.pids();
    eventually(|| fs::remove_dir_all(user.0.path("cluster")).is_ok());
    eventually(|| pids.iter().all(has_ended));
}
