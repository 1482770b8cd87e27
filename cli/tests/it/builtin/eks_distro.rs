use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use insta::assert_snapshot;

use super::{assert_converged, assert_refused, changes, corpus};
use crate::support::*;

const UPSTREAM: &str = "https://distro.eks.amazonaws.com";

/// Serves the corpus, but fails the first two requests for each path. Returns its URL and the paths asked for.
fn flaky_server() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (log, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    thread::spawn(move || {
        let mut seen = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap().to_owned();
            let (status, body) = match seen.iter().filter(|it| **it == path).count() {
                0 | 1 => ("503 Service Unavailable", String::new()),
                _ => ("200 OK", fs::read_to_string(corpus(&format!("eks-d{path}"))).unwrap()),
            };
            seen.push(path.clone());
            log.send(path).unwrap();
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    (url, requests)
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn each_distinct_address_is_fetched_until_it_answers() {
    let (sandbox, (server, requests)) = (Sandbox::offline(), flaky_server());
    let flags = format!("--mirror {UPSTREAM}={server} --set bundles={server}/bundles-two-versions.yaml");
    let export = sandbox.keelson(&format!("export builtin:eks-distro -o json {flags}")).success().json();
    assert_eq!(export["items"].as_array().unwrap().len(), 3);
    let mut paths: Vec<_> = requests.try_iter().collect();
    paths.sort();
    let counts: Vec<_> = paths.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), same[0])).collect();
    assert_snapshot!(counts.join("\n"), @r"
    3 /bundles-two-versions.yaml
    3 /crds/releases.distro.eks.amazonaws.com-v1alpha1.yaml
    3 /kubernetes-1-20/kubernetes-1-20-eks-1.yaml
    3 /kubernetes-1-21/kubernetes-1-21-eks-4.yaml
    ");
}

#[test]
fn a_document_that_names_no_releases_is_refused() {
    let sandbox = Sandbox::offline();
    for (document, reason) in [
        ("{kind: ConfigMap}", "must be a Bundles document"),
        ("{spec: {versionsBundles: [{eksD: {components: crd.yaml}}]}}", "needs eksD.components and eksD.manifestUrl"),
    ] {
        sandbox.write("bundles.yaml", document);
        assert_refused(sandbox.keelson("export builtin:eks-distro --offline --set bundles=bundles.yaml"), reason);
    }
}

#[test]
#[cfg_attr(not(has_corpus), ignore = "the corpus is absent; set KEELSON_CORPUS")]
fn lives_its_life() {
    let (sandbox, folder) = (Sandbox::on(&TestCluster::fresh()), corpus("eks-d"));
    let bundles = fs::read_to_string(format!("{folder}/bundles-two-versions.yaml")).unwrap();
    sandbox.write("bundles.yaml", &bundles);
    let keelson = |line: &str| {
        sandbox.keelson(&format!(
            "{line} builtin:eks-distro --offline --mirror '{UPSTREAM}={folder}' --set bundles=bundles.yaml"
        ))
    };
    let release = "releases.distro.eks.amazonaws.com/kubernetes-1-20-eks-1 -n eksa-system";

    assert_refused(keelson("apply --yes"), "--create-namespace");
    assert_snapshot!(changes(keelson("apply --yes --create-namespace -o json")).join("\n"), @r"
    create CustomResourceDefinition/releases.distro.eks.amazonaws.com
    create Namespace/eksa-system
    create Release/kubernetes-1-20-eks-1
    create Release/kubernetes-1-21-eks-4
    ");
    let status = sandbox.get(release).unwrap()["status"].clone();
    assert!(!status["components"].as_array().unwrap().is_empty());
    assert_converged(keelson);

    sandbox.kubectl(&format!(r#"patch {release} --type merge -p '{{"status": {{"date": "2001-01-01T00:00:00Z"}}}}'"#));
    assert!(keelson("drift").code(2).stdout.contains("status.date"));
    assert_eq!(changes(keelson("apply --yes -o json")), ["update Release/kubernetes-1-20-eks-1"]);
    assert_eq!(sandbox.get(release).unwrap()["status"], status);

    sandbox.write("bundles.yaml", bundles.rsplit_once("  - kubeVersion").unwrap().0);
    assert_eq!(changes(keelson("apply --yes -o json")), ["delete Release/kubernetes-1-21-eks-4"]);

    keelson("destroy --yes").success();
    assert_eq!(sandbox.kubectl("get crd -o name"), "");
}
