use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use keelson_engine::cluster::{Cluster, ConnectOptions};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;

use super::*;

/// An HTTP, HTTPS and SOCKS5 proxy in one. Whatever it is asked for, it leads to the site's front.
struct Tunnel {
    address: SocketAddr,
    logins: Arc<Mutex<BTreeSet<String>>>,
    runtime: Runtime,
}

impl Tunnel {
    fn to(site: &Site) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let tunnel = Self { address: listener.local_addr().unwrap(), logins: Arc::default(), runtime };
        let (logins, front, tls) =
            (tunnel.logins.clone(), site.front.address, TlsAcceptor::from(Arc::new(site.identity.tls())));
        tunnel.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (logins, tls) = (logins.clone(), tls.clone());
                tokio::spawn(async move {
                    let mut first = [0];
                    client.peek(&mut first).await?;
                    match first {
                        [0x16] => serve(tls.accept(client).await?, front, &logins).await,
                        _ => serve(client, front, &logins).await,
                    }
                });
            }
        });
        tunnel
    }

    /// The `user:password` of those who came since the last call, which is empty without one.
    fn logins(&self) -> Vec<String> {
        std::mem::take(&mut *self.logins.lock().unwrap()).into_iter().collect()
    }
}

async fn serve(
    client: impl AsyncRead + AsyncWrite + Unpin,
    front: SocketAddr,
    logins: &Mutex<BTreeSet<String>>,
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut login = Vec::new();
    if client.read_u8().await? == 5 {
        counted(&mut client).await?;
        client.write_all(&[5, 2]).await?;
        client.read_u8().await?;
        login = [counted(&mut client).await?, counted(&mut client).await?].join(&b':');
        client.write_all(&[1, 0]).await?;
        // A request for a host by name, and its port.
        client.read_u32().await?;
        counted(&mut client).await?;
        client.read_u16().await?;
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
    } else {
        let mut lines = (&mut client).lines();
        while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
            login.extend(
                line.strip_prefix("Proxy-Authorization: Basic ")
                    .into_iter()
                    .flat_map(|it| BASE64_STANDARD.decode(it).unwrap()),
            );
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    logins.lock().unwrap().insert(String::from_utf8(login).unwrap());
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(front).await?).await.map(drop)
}

/// So many bytes as the first one says.
async fn counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

/// Only `localhost` in lower case is exempt from proxies, so this name gets one without ever leaving loopback.
fn by_name(site: &Site) -> Value {
    with(site.cluster(), json!({"server": format!("https://LOCALHOST:{}", site.front.address.port())}))
}

#[test]
fn the_environment_chooses_the_proxy_as_in_go() {
    let site = Site::new();
    let tunnel = Tunnel::to(&site);
    let proxy = tunnel.address.to_string();
    site.configure(&by_name(&site), &json!({"token": "t"}));
    for (no_proxy, logins) in [("other.test,host,localhost:1,", &[""][..]), ("10.0.0.0/8, localhost,", &[])] {
        let variables = [("HTTPS_PROXY", &*proxy), ("no_proxy", no_proxy)];
        assert_eq!(site.both(no_proxy, &variables, || tunnel.logins()), logins);
    }
}

#[test]
fn a_proxy_url_holds_whatever_no_proxy_says() {
    let site = Site::new();
    let tunnel = Tunnel::to(&site);
    for scheme in ["http", "https", "socks5"] {
        let proxy = json!({"proxy-url": format!("{scheme}://me:p%40ss@{}", tunnel.address)});
        site.configure(&with(by_name(&site), proxy), &json!({"token": "t"}));
        assert_eq!(site.both(scheme, &[("NO_PROXY", "*")], || tunnel.logins()), ["me:p@ss"]);
    }
}

#[test]
fn a_kubeconfig_for_someone_else_keeps_the_route_without_the_proxys_password() {
    let site = Site::new();
    let tunnel = Tunnel::to(&site);
    site.sandbox.kubectl("create serviceaccount $NAME -n default");
    let route = |login| {
        with(
            site.cluster(),
            json!({"proxy-url": format!("http://{login}{}", tunnel.address), "tls-server-name": "localhost"}),
        )
    };
    site.configure(&route("me:canary@"), &json!({}));
    let mut options = ConnectOptions::default();
    options.kubeconfig = Some(site.sandbox.path("kube/config"));
    let [eu, us] = ["eu", "us"].map(|name| {
        let credential = tunnel.runtime.block_on(async {
            let cluster = Cluster::connect(&options).await.unwrap();
            cluster.credential("default", &site.sandbox.name, Duration::from_secs(600), name).await.unwrap()
        });
        assert!(credential.lacks_proxy_login);
        site.sandbox.write(name, &credential.kubeconfig.to_string());
        credential.kubeconfig
    });
    assert_eq!(eu["clusters"][0]["cluster"], route(""));
    site.sandbox.write("choice", "current-context: us");
    site.assert_connects(
        "merged",
        &[("KUBECONFIG", "choice:eu:us")],
        us["users"][0]["user"]["token"].as_str().unwrap(),
    );
}
