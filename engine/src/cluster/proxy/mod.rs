//! A read-only stand-in for the API server, on loopback, for a program that must not have the user's credentials.
//!
//! It forwards nothing: it answers discovery from a list of kinds, and each read through a function. Its address holds a
//! random token, which keeps other users of the machine out.

mod routes;

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use http::StatusCode;
use serde_json::{Value, json};

pub(crate) use routes::{Offer, Reading};

const MAX_HEAD_BYTES: usize = 16 * 1024;
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// Serves `offer` for as long as `client` runs. `client` is given a kubeconfig, which it must keep from other users.
pub(crate) fn with_proxy<T>(offer: &Offer, client: impl FnOnce(&Value) -> T) -> io::Result<T> {
    let mut token = [0; 24];
    getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
    let prefix = &format!("/{}", hex::encode(token));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "keelson",
        "clusters": [{"name": "keelson", "cluster": {"server": format!("http://{address}{prefix}")}}],
        "contexts": [{"name": "keelson", "context": {"cluster": "keelson"}}],
    });
    let is_over = &AtomicBool::new(false);
    Ok(thread::scope(|scope| {
        scope.spawn(move || {
            let mut open = Vec::new();
            for stream in listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst)).flatten() {
                let stream = Arc::new(stream);
                open.push(Arc::downgrade(&stream));
                // A connection that gets no thread, or that fails, is closed, and the client reports that.
                let _ = thread::Builder::new().spawn_scoped(scope, move || answer(&stream, prefix, offer));
            }
            // A client that never sends its request must not hold up the end.
            open.iter().filter_map(|stream| stream.upgrade()).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        });
        let _stop = OnDrop(|| {
            is_over.store(true, Ordering::SeqCst);
            let _wake_the_listener = TcpStream::connect(address);
        });
        client(&kubeconfig)
    }))
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// One request for each connection.
fn answer(mut stream: &TcpStream, prefix: &str, offer: &Offer) -> io::Result<()> {
    let (mut head, mut length) = (vec![0; MAX_HEAD_BYTES], 0);
    let mut media_type = "application/json";
    let (code, body) = loop {
        match stream.read(&mut head[length..])? {
            0 => return Ok(()),
            read => length += read,
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&head[..length]).map_err(io::Error::other)?.is_complete() {
            break match (request.method, request.path.and_then(|target| target.strip_prefix(prefix))) {
                (_, None) => routes::refusal(StatusCode::UNAUTHORIZED, "this address is for one program only"),
                (Some("GET"), Some(target)) => {
                    match offer.aggregated(target).filter(|_| accepts_aggregated(&request)) {
                        Some(document) => {
                            media_type = AGGREGATED;
                            (StatusCode::OK, document)
                        }
                        None => offer.get(target),
                    }
                }
                _ => routes::refusal(StatusCode::METHOD_NOT_ALLOWED, "nothing can be written here"),
            };
        }
    };
    let body = body.to_string();
    let headers = format!("Content-Type: {media_type}\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {code}\r\n{headers}\r\n\r\n{body}").as_bytes())
}

fn accepts_aggregated(request: &httparse::Request) -> bool {
    let accepted = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("accept"));
    accepted.flat_map(|header| header.value.split(|&byte| byte == b',')).any(|it| it == AGGREGATED.as_bytes())
}

#[cfg(test)]
mod tests {
    use url::Url;

    use super::*;
    use crate::{cluster::Resource, kinds::Scope, manifest::Json};

    #[test]
    fn only_reads_with_the_token_are_answered_and_an_idle_client_does_not_hold_up_the_end() {
        let resources = [Resource::new("v1", "Secret", "secrets", Scope::Namespaced)];
        let read = |_: Reading| Ok(vec![json!({"data": "hunter2"})]);
        let offer = Offer { version: "v1.34.3", resources: &resources, unavailable: &[], read: &read };
        let served = with_proxy(&offer, |kubeconfig| {
            let server = Url::parse(kubeconfig["clusters"][0].text("cluster.server")).unwrap();
            let connect = || TcpStream::connect(&*server.socket_addrs(|| None).unwrap()).unwrap();
            let idle = connect();
            let replies = [("GET", server.path()), ("GET", ""), ("DELETE", server.path())].map(|(method, prefix)| {
                let (mut stream, mut reply) = (connect(), String::new());
                let request = format!("{method} {prefix}/api/v1/namespaces/a/secrets/b HTTP/1.1\r\n\r\n");
                stream.write_all(request.as_bytes()).unwrap();
                stream.read_to_string(&mut reply).unwrap();
                (reply[9..12].parse::<u16>().unwrap(), reply.contains("hunter2"))
            });
            (idle, replies)
        });
        assert_eq!(served.unwrap().1, [(200, true), (401, false), (405, false)]);
    }
}
