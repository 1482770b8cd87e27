//! The HTTP/2 side of the proxy. It takes TLS, and hands each stream to the plain side as one request.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{Request, Response, Version};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;

/// Tells the plain side which connection a request came on.
pub(super) const CONNECTION: &str = "x-connection";
/// The status by which the plain side asks for the connection to stall.
pub(super) const STALL: u16 = 599;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// It ends when it is dropped.
pub struct Front {
    pub address: SocketAddr,
    _runtime: Runtime,
}

/// What a stream can do to its whole connection.
enum End {
    Close,
    Stall,
}

impl Front {
    /// With a certificate of its own, which it returns in PEM.
    pub(super) fn self_signed(plain: SocketAddr) -> (Self, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let tls = ServerConfig::builder_with_provider(super::webhook::tls_provider());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = tls.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
        (Self::before(plain, tls), identity.cert.pem())
    }

    pub(super) fn before(plain: SocketAddr, mut tls: ServerConfig) -> Self {
        tls.alpn_protocols = vec![b"h2".into()];
        let (tls, breaks) = (TlsAcceptor::from(Arc::new(tls)), Arc::new(AtomicUsize::new(0)));

        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(async move {
            for number in 1.. {
                let Ok((client, _)) = listener.accept().await else { continue };
                tokio::spawn(serve(client, tls.clone(), number, plain, breaks.clone()));
            }
        });
        Self { address, _runtime: runtime }
    }
}

async fn serve(
    client: TcpStream,
    tls: TlsAcceptor,
    number: usize,
    plain: SocketAddr,
    breaks: Arc<AtomicUsize>,
) -> Result<()> {
    client.set_nodelay(true)?;
    let mut connection = h2::server::handshake(tls.accept(client).await?).await?;
    let (end, mut ended) = mpsc::unbounded_channel();
    loop {
        let (request, mut respond) = tokio::select! {
            accepted = connection.accept() => accepted.ok_or("the client has hung up")??,
            how = ended.recv() => match how {
                // The socket stays open, and nothing reads it or answers its pings.
                Some(End::Stall) => return std::future::pending().await,
                _ => return Ok(()),
            },
        };
        let (end, breaks) = (end.clone(), breaks.clone());
        tokio::spawn(async move {
            match forward(request, &mut respond, number, plain).await {
                Ok(None) => {}
                Ok(Some(how)) => drop(end.send(how)),
                // HTTP/2 can break in two ways, which take turns.
                Err(_) if breaks.fetch_add(1, SeqCst).is_multiple_of(2) => respond.send_reset(Reason::INTERNAL_ERROR),
                Err(_) => drop(end.send(End::Close)),
            }
        });
    }
}

/// It fails if the plain side breaks off. A client that cancels its stream is no failure.
async fn forward(
    request: Request<RecvStream>,
    respond: &mut SendResponse<Bytes>,
    connection: usize,
    plain: SocketAddr,
) -> Result<Option<End>> {
    let (mut head, mut incoming) = request.into_parts();
    let mut body = Vec::new();
    while let Some(chunk) = incoming.data().await {
        let Ok(chunk) = chunk else { return Ok(None) };
        incoming.flow_control().release_capacity(chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    (head.uri, head.version) = (head.uri.path_and_query().ok_or("no path")?.as_str().parse()?, Version::HTTP_11);
    head.headers.insert("host", plain.to_string().parse()?);
    head.headers.insert(CONNECTION, connection.into());

    let (mut sender, driver) =
        hyper::client::conn::http1::handshake(TokioIo::new(TcpStream::connect(plain).await?)).await?;
    tokio::spawn(driver);
    let (mut head, mut reply) = tokio::select! {
        reply = sender.send_request(Request::from_parts(head, Full::new(Bytes::from(body)))) => reply?.into_parts(),
        _ = std::future::poll_fn(|context| respond.poll_reset(context)) => return Ok(None),
    };
    if head.status == STALL {
        return Ok(Some(End::Stall));
    }
    for name in ["connection", "transfer-encoding"] {
        head.headers.remove(name);
    }
    let Ok(mut outgoing) = respond.send_response(Response::from_parts(head, ()), false) else { return Ok(None) };
    loop {
        let frame = tokio::select! {
            frame = reply.frame() => frame.transpose()?,
            _ = std::future::poll_fn(|context| outgoing.poll_reset(context)) => return Ok(None),
        };
        let is_last = frame.is_none();
        let data = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
        if outgoing.send_data(data, is_last).is_err() || is_last {
            return Ok(None);
        }
    }
}
