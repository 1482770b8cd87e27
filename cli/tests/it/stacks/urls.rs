use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use insta::assert_snapshot;

use super::{exported, names};
use crate::support::*;

#[derive(Default)]
struct Site {
    requests: Vec<String>,
    /// How many more requests get a 503.
    outages: usize,
    edition: usize,
}

/// Serves `/NAME` as a ConfigMap of that name, to a stack that names `a` twice and `b` once.
fn served() -> (Sandbox, String, Arc<Mutex<Site>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, site) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Site>>::default());
    let shared = site.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let (name, mut site) = (&head[0].split(' ').nth(1).unwrap()[1..], shared.lock().unwrap());
            site.requests.push(name.into());
            site.requests.sort();
            let status = if site.outages > 0 { "503 Service Unavailable" } else { "200 OK" };
            site.outages = site.outages.saturating_sub(1);
            let body = config_map(name, &format!("{{edition: '{}'}}", site.edition));
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    let stack = "
components:
  first: {sources: [{url: 'URL/${ item }', forEach: [a, b, a]}]}
  second: {sources: [{url: URL/a}], patches: [{rename: copy}]}";
    (Sandbox::offline().with_stack(&stack.replace("URL", &url)), url, site)
}

#[test]
fn each_url_is_fetched_once_and_then_comes_from_the_cache() {
    let (sandbox, _, site) = served();
    assert_snapshot!(sandbox.keelson("export --offline"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:6: cannot fetch http://127.0.0.1:$PORT/a: it is not in the cache
      help: run once without `--offline`, or name a local copy with `--mirror URL=FILE`
    error: keelson.yaml:6: cannot fetch http://127.0.0.1:$PORT/b: it is not in the cache
      help: run once without `--offline`, or name a local copy with `--mirror URL=FILE`
    error: keelson.yaml:7: cannot fetch http://127.0.0.1:$PORT/a: it is not in the cache
      help: run once without `--offline`, or name a local copy with `--mirror URL=FILE`
    ");
    for line in ["export -o json", "export -o json", "export -o json --offline"] {
        assert_eq!(names(sandbox.keelson(line)), ["a", "b", "copy"]);
    }
    assert_eq!(site.lock().unwrap().requests, ["a", "b"]);
}

#[test]
fn changed_content_is_refused_until_the_lock_is_updated() {
    let (sandbox, _, site) = served();
    sandbox.keelson("validate").success();
    let lock = sandbox.read("keelson.lock");
    site.lock().unwrap().edition = 1;
    std::fs::remove_dir_all(sandbox.home().join(".cache")).unwrap();
    assert_snapshot!(sandbox.keelson("export"), @r"
    exit code: 1
    --- stderr
    error: keelson.yaml:6: the content of http://127.0.0.1:$PORT/a has changed: its SHA-256 is fd12e8995642b185521a7c1782607f0055d4a663b561498ca530e1bec493d886, not fce566a75cd06300e4a0f5ead227a354e42a856c0aff4fedabc0c661690c9d1c
      help: if you expect that, accept it with `--update-lock`
    error: keelson.yaml:6: the content of http://127.0.0.1:$PORT/b has changed: its SHA-256 is fbf50b6fd461b0d170313f34438782eae528070d0e815fcffdf932bf4b6062b0, not d0869686cb94c78061606ee64c9410e03505d3e9a9f26579586ded0e735fae1b
      help: if you expect that, accept it with `--update-lock`
    error: keelson.yaml:7: the content of http://127.0.0.1:$PORT/a has changed: its SHA-256 is fd12e8995642b185521a7c1782607f0055d4a663b561498ca530e1bec493d886, not fce566a75cd06300e4a0f5ead227a354e42a856c0aff4fedabc0c661690c9d1c
      help: if you expect that, accept it with `--update-lock`
    ");
    assert_eq!(sandbox.read("keelson.lock"), lock);
    sandbox.keelson("validate --update-lock").success();
    assert_eq!(exported(sandbox.keelson("export -o json"), "a")["data"]["edition"], "1");
}

#[test]
fn a_plain_url_is_retried_a_bounded_number_of_times() {
    let (sandbox, url, site) = served();
    site.lock().unwrap().outages = 3;
    assert_snapshot!(sandbox.keelson(&format!("export -f {url}/c?token=canary --download-attempts 2")), @r"
    exit code: 1
    --- stderr
    error: cannot fetch http://127.0.0.1:$PORT/c: the server answered 503 Service Unavailable (after 2 attempts)
    ");
    assert_eq!(names(sandbox.keelson(&format!("export -o json -f {url}/c"))), ["c"]);
    assert_eq!(site.lock().unwrap().requests.len(), 4);
    assert!(!sandbox.path("keelson.lock").exists());
}

#[test]
fn a_mirror_stands_in_for_the_server() {
    let (sandbox, url, site) = served();
    sandbox.write("vendor/a", &config_map("a", "{edition: vendored}"));
    sandbox.write("vendor/b", &config_map("b", "{}"));
    let output = sandbox.keelson(&format!("export -o json --offline --mirror {url}=vendor"));
    assert_eq!(exported(output, "copy")["data"]["edition"], "vendored");
    assert!(site.lock().unwrap().requests.is_empty() && sandbox.read("keelson.lock").contains(&format!("{url}/a")));
}
