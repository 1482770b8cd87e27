use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use insta::assert_snapshot;

use crate::support::{Output, Sandbox, VERSION_VARIABLE};

const PROGRAM: &[u8] = b"abc";
const PROGRAM_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// Serves one download and its checksums on loopback, and keeps the paths that were asked for.
struct Mirror {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    fn new(checksums: &str, download: &[u8]) -> Self {
        Self::promising(download.len(), checksums, download)
    }

    fn promising(length: usize, checksums: &str, download: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mirror = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, checksums, download) = (mirror.requests.clone(), checksums.to_owned(), download.to_owned());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().unwrap().push(path.replace(ARCH, "ARCH"));
                let (length, body) = match path.to_lowercase().contains("sha256") {
                    true => (checksums.len(), checksums.as_bytes()),
                    false => (length, &download[..]),
                };
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").unwrap();
                stream.write_all(body).unwrap();
            }
        });
        mirror
    }

    /// Asks for a program on a machine whose PATH is only `$DIR/bin`.
    fn command(&self, sandbox: &Sandbox, program: &str) -> Command {
        let mut command = sandbox.command(&format!("local program {program}"));
        command.env("PATH", sandbox.path("bin")).env("KEELSON_RELEASE_MIRROR", &self.url).env_remove(VERSION_VARIABLE);
        command
    }

    fn fetch(&self, sandbox: &Sandbox, program: &str) -> Output {
        let mut output = sandbox.run(&mut self.command(sandbox, program));
        output.stderr = output.stderr.replace(ARCH, "ARCH");
        output
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn script(sandbox: &Sandbox, path: &str, body: &str) {
    let script = sandbox.write(path, &format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
}

fn cache_is_empty(sandbox: &Sandbox) -> bool {
    fs::read_dir(sandbox.home().join(".cache/keelson/programs")).unwrap().next().is_none()
}

#[test]
fn runs_that_need_a_program_at_once_download_it_once_and_past_any_proxy() {
    let (sandbox, mirror, proxy) = (Sandbox::offline(), Mirror::new(PROGRAM_SHA256, PROGRAM), Mirror::new("", b""));
    let mut command = mirror.command(&sandbox, "kube-apiserver");
    command.env("HTTP_PROXY", &proxy.url).stdout(Stdio::piped()).stderr(Stdio::piped());
    for child in [(); 4].map(|()| command.spawn().unwrap()) {
        let output = Output::from(child.wait_with_output().unwrap()).success();
        assert_eq!(fs::read(output.stdout.trim_end()).unwrap(), PROGRAM);
    }
    let path = "/dl.k8s.io/release/v1.34.3/bin/linux/ARCH/kube-apiserver";
    assert_eq!(mirror.requests(), [&format!("{path}.sha256"), path]);
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_program_is_taken_out_of_its_archive() {
    let sandbox = Sandbox::offline();
    script(&sandbox, "etcd-v3.4.16/etcdctl", "echo the client");
    script(&sandbox, "etcd-v3.4.16/etcd", "echo the server");
    let run =
        |program: &str, line: &str| sandbox.run(&mut sandbox.command_for(program.as_ref(), line)).success().stdout;
    let archive = format!("etcd-v3.4.16-linux-{ARCH}.tar.gz");
    run("tar", &format!("czf {archive} etcd-v3.4.16/etcdctl etcd-v3.4.16/etcd"));
    let checksums = run("sha256sum", &format!("etcd-v3.4.16/etcdctl {archive}"));

    let output = Mirror::new(&checksums, &fs::read(sandbox.path(&archive)).unwrap()).fetch(&sandbox, "etcd");
    assert_snapshot!(output, @r"
    exit code: 0
    --- stdout
    $HOME/.cache/keelson/programs/etcd-3.4.16/etcd
    --- stderr
    Downloading etcd 3.4.16 from http://127.0.0.1:$PORT/github.com/etcd-io/etcd/releases/download/v3.4.16/etcd-v3.4.16-linux-ARCH.tar.gz
    ");
    assert_eq!(run(output.stdout.trim_end(), ""), "the server\n");
}

#[test]
fn a_download_with_the_wrong_checksum_is_discarded() {
    let sandbox = Sandbox::offline();
    let output = Mirror::new(&"0".repeat(64), PROGRAM).fetch(&sandbox, "kubectl").code(1);
    let evidence = format!("has the SHA-256 {PROGRAM_SHA256}, but its project published 0000");
    assert!(output.stderr.contains(&evidence), "{output}");
    assert!(cache_is_empty(&sandbox));
}

#[test]
fn a_cut_download_is_discarded_and_the_next_run_succeeds() {
    let sandbox = Sandbox::offline();
    let output = Mirror::promising(100, PROGRAM_SHA256, PROGRAM).fetch(&sandbox, "kubectl").code(1);
    assert!(output.stderr.contains("kubectl: the transfer broke off after 3 bytes"), "{output}");
    assert!(cache_is_empty(&sandbox));
    Mirror::new(PROGRAM_SHA256, PROGRAM).fetch(&sandbox, "kubectl").success();
}

#[test]
fn sources_are_tried_in_order_and_path_must_have_the_pinned_version() {
    let (sandbox, mirror) = (Sandbox::offline(), Mirror::new(PROGRAM_SHA256, PROGRAM));
    let found = |command: &mut Command| {
        let output = sandbox.run(command).success();
        output.normalize(output.stdout.trim_end())
    };
    let mut command = mirror.command(&sandbox, "kube-apiserver");
    let cached = "$HOME/.cache/keelson/programs/kube-apiserver-1.34.3/kube-apiserver";

    script(&sandbox, "bin/kube-apiserver", "echo Kubernetes v1.34.3");
    assert_eq!(found(&mut command), "$DIR/bin/kube-apiserver");
    script(&sandbox, "bin/kube-apiserver", "echo Kubernetes v1.29.0");
    assert_eq!(found(&mut command), cached);
    script(&sandbox, "bin/kube-apiserver", "echo Kubernetes v1.34.3");
    assert_eq!(found(&mut command), cached);
    script(&sandbox, "mine/kube-apiserver", "echo Kubernetes v1.29.0");
    assert_eq!(found(command.env("KEELSON_PROGRAMS", "mine")), "$DIR/mine/kube-apiserver");
}

#[test]
fn a_failing_conda_client_is_reported_and_the_release_is_used() {
    let sandbox = Sandbox::offline();
    script(&sandbox, "bin/conda", "echo \"refused: $*\" >&2; exit 1");
    assert_snapshot!(Mirror::new(PROGRAM_SHA256, PROGRAM).fetch(&sandbox, "kube-apiserver"), @r"
    exit code: 0
    --- stdout
    $HOME/.cache/keelson/programs/kube-apiserver-1.34.3/kube-apiserver
    --- stderr
    Fetching kube-apiserver 1.34.3 from conda-forge with conda (first use only)
    warning: conda failed, so the next source is tried. It said:
      refused: create --yes --quiet --no-deps --override-channels --channel conda-forge --prefix $HOME/.cache/keelson/programs/incomplete/conda kubernetes-server==1.34.3
    Downloading kube-apiserver 1.34.3 from http://127.0.0.1:$PORT/dl.k8s.io/release/v1.34.3/bin/linux/ARCH/kube-apiserver
    ");
}

#[test]
fn the_chosen_version_of_kubernetes_is_fetched_beside_the_default_one() {
    let (sandbox, mirror) = (Sandbox::offline(), Mirror::new(PROGRAM_SHA256, PROGRAM));
    mirror.fetch(&sandbox, "kube-apiserver").success();
    script(&sandbox, "bin/kube-apiserver", "echo Kubernetes v1.34.3");
    script(&sandbox, "bin/conda", "shift 9; echo $* >&2; exit 1");
    let output = sandbox.run(mirror.command(&sandbox, "kube-apiserver").env(VERSION_VARIABLE, "1.29"));
    assert_snapshot!(output.to_string().replace(ARCH, "ARCH"), @r"
    exit code: 0
    --- stdout
    $HOME/.cache/keelson/programs/kube-apiserver-1.29.4/kube-apiserver
    --- stderr
    Fetching kube-apiserver 1.29.4 from conda-forge with conda (first use only)
    warning: conda failed, so the next source is tried. It said:
      kubernetes-server==1.29.4
    Downloading kube-apiserver 1.29.4 from http://127.0.0.1:$PORT/dl.k8s.io/release/v1.29.4/bin/linux/ARCH/kube-apiserver
    ");
}
