//! A proxy on loopback in front of the real API server, which records requests and makes the chosen ones fail.
//!
//! ```ignore
//! let proxy = Proxy::new(&sandbox, |request| if request.is_write() { Fault::DropReply } else { Fault::Pass });
//! sandbox.stack(&format!("apply --yes {}", proxy.flag()));
//! assert_eq!(proxy.count(|request| request.method == "DELETE"), 0);
//! ```
//!
//! It takes plain HTTP, one request per connection, or HTTP/2 after [`Proxy::over_http2`]. It forwards as the
//! administrator. For fewer rights, use `--as`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use rustls::{ClientConnection, ServerConfig, StreamOwned};
use serde_json::{Value, json};

use super::api::Api;
use super::http2::{CONNECTION, Front, STALL};
use super::{Sandbox, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Pass,
    /// 429, with this many seconds as `Retry-After`.
    Throttle(u32),
    /// 503.
    Unavailable,
    /// 401.
    Unauthorized,
    /// 403.
    Forbidden,
    /// 404.
    NotFound,
    /// 406.
    NotAcceptable,
    /// Forwards without the `Accept` header, so that the server answers in plain JSON.
    DropAccept,
    /// 410 for a list. A watch opens and gets it as its only event, as from the real server.
    Expired,
    /// Resets the connection without forwarding.
    Reset,
    /// Forwards, and resets the connection once the server has answered.
    DropReply,
    /// Forwards, and hangs up halfway through the reply's body.
    CutBody,
    /// Neither forwards nor answers.
    Hang,
    /// Like `Hang`, and so does everything else on its connection from then on, pings included.
    Stall,
    /// Ends every watch, and resets this request and all others for that long.
    Outage(Duration),
}

impl Fault {
    /// For `percent` of all calls, a fault that a retry can mend at once.
    pub fn random(rng: &mut Rng, percent: u8) -> Self {
        let faults = [Self::Throttle(0), Self::Unavailable, Self::Reset, Self::DropReply, Self::CutBody];
        if rng.u8(..100) < percent { faults[rng.usize(..faults.len())] } else { Self::Pass }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub accept: String,
    /// The bearer token that the client sent.
    pub token: String,
    /// It came through `CONNECT`, as with a kubeconfig's `proxy-url`.
    pub is_tunnelled: bool,
    /// The number of its HTTP/2 connection.
    pub connection: Option<usize>,
    pub arrived: Instant,
    /// What was done to it.
    pub fault: Fault,
}

impl Request {
    pub fn is_watch(&self) -> bool {
        self.query.contains("watch=true")
    }

    pub fn is_dry_run(&self) -> bool {
        self.query.contains("dryRun=")
    }

    /// It can change what the cluster stores.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.is_dry_run() && !self.path.ends_with("reviews")
    }
}

pub struct Proxy {
    address: SocketAddr,
    kubeconfig: PathBuf,
    shared: Arc<Shared>,
    http2: Option<Front>,
}

type Choice = Box<dyn FnMut(&Request) -> Fault + Send>;

struct Shared {
    upstream: Arc<Api>,
    choose: Mutex<Choice>,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Traffic {
    requests: Vec<Request>,
    in_flight: usize,
    most_in_flight: usize,
    compressed_replies: usize,
    watches: Vec<TcpStream>,
    down_until: Option<Instant>,
    is_dropped: bool,
}

impl Proxy {
    /// One that only records.
    pub fn passing(sandbox: &Sandbox) -> Self {
        Self::new(sandbox, |_| Fault::Pass)
    }

    /// `choose` sees one request at a time, and holds up all others while it runs.
    pub fn new(sandbox: &Sandbox, choose: impl FnMut(&Request) -> Fault + Send + 'static) -> Self {
        let mut config = sandbox.cluster().config();
        let shared = Arc::new(Shared {
            upstream: sandbox.cluster().api().clone(),
            choose: Mutex::new(Box::new(choose)),
            traffic: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{address}")});
        config["users"][0]["user"] = json!({});
        let kubeconfig = sandbox.home().join(format!("proxy-{}", address.port()));
        fs::write(&kubeconfig, config.to_string()).unwrap();

        let proxy = Self { address, kubeconfig, shared: shared.clone(), http2: None };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.traffic().is_dropped) {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(client));
            }
        });
        proxy
    }

    /// From now on [`Self::flag`] leads to TLS and HTTP/2. A reset then ends a stream and a whole connection by turns.
    pub fn over_http2(mut self) -> Self {
        let (front, certificate) = Front::self_signed(self.address);
        let (server, authority) = (format!("https://{}", front.address), STANDARD.encode(certificate));
        self.edit_kubeconfig(|config| {
            config["clusters"][0]["cluster"] = json!({"server": server, "certificate-authority-data": authority});
        });
        self.http2 = Some(front);
        self
    }

    /// One more way here, with TLS of the test's own.
    pub fn front(&self, tls: ServerConfig) -> Front {
        Front::before(self.address, tls)
    }

    /// Ends any outage, forgets what was recorded, and from now on asks `choose`.
    pub fn start_over(&self, choose: impl FnMut(&Request) -> Fault + Send + 'static) {
        eventually(|| self.shared.traffic().in_flight == 0);
        *self.shared.choose.lock().unwrap() = Box::new(choose);
        // A request of a killed client may have arrived only now.
        let traffic = &mut *self.shared.traffic();
        *traffic = Traffic { in_flight: traffic.in_flight, ..Traffic::default() };
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The `--kubeconfig` that leads here. Its context has the usual name, so the default state file is the same.
    pub fn flag(&self) -> String {
        format!("--kubeconfig {}", self.kubeconfig.display())
    }

    pub fn edit_kubeconfig(&self, edit: impl FnOnce(&mut Value)) {
        let mut config = serde_json::from_slice(&fs::read(&self.kubeconfig).unwrap()).unwrap();
        edit(&mut config);
        fs::write(&self.kubeconfig, config.to_string()).unwrap();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.traffic().requests.clone()
    }

    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.requests().into_iter().filter(matches).count()
    }

    /// How many replies the server has sent with gzip.
    pub fn compressed_replies(&self) -> usize {
        self.shared.traffic().compressed_replies
    }

    /// Watches aside.
    pub fn most_in_flight(&self) -> usize {
        self.shared.traffic().most_in_flight
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.traffic().is_dropped = true;
        // Wakes the listener, so that it ends.
        TcpStream::connect(self.address).ok();
    }
}

impl Shared {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap()
    }

    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let (request, message) = self.receive(&client)?;
        let counts = usize::from(!request.is_watch());
        {
            let traffic = &mut *self.traffic();
            traffic.in_flight += counts;
            traffic.most_in_flight = traffic.most_in_flight.max(traffic.in_flight);
        }
        let reply = self.reply(&request, &message, &client);
        // Before the client hears of it, so that its next request is not counted beside this one.
        self.traffic().in_flight -= counts;
        match reply {
            Ok(Some(reply)) => client.write_all(&reply),
            _ => tokio::net::TcpSocket::from_std_stream(client).set_zero_linger(),
        }
    }

    /// The request, and its bytes for the server.
    fn receive(&self, mut client: &TcpStream) -> io::Result<(Request, Vec<u8>)> {
        let mut reader = BufReader::new(client);
        let mut head = read_head(&mut reader)?;
        let is_tunnelled = head[0].starts_with("CONNECT ");
        if is_tunnelled {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            head = read_head(&mut reader)?;
        }
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let mut words = head[0].split(' ');
        let (method, target) = (words.next().unwrap_or_default().into(), words.next().unwrap_or_default());
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (path, query, token) = (path.into(), query.into(), header("authorization: Bearer ").into());
        let connection = header(&format!("{CONNECTION}: ")).parse().ok();
        let request = Request {
            method,
            path,
            query,
            accept: header("accept: ").into(),
            token,
            is_tunnelled,
            connection,
            arrived: Instant::now(),
            fault: Fault::Pass,
        };
        head.retain(|line| !line.starts_with("authorization:"));
        let head = format!(
            "{}\r\nauthorization: Bearer {}\r\nconnection: close\r\n\r\n",
            head.join("\r\n"),
            self.upstream.token
        );
        Ok((request, [head.into_bytes(), body].concat()))
    }

    fn decide(&self, request: &Request) -> Fault {
        let mut choose = self.choose.lock().unwrap();
        let is_down = self.traffic().down_until.is_some_and(|until| Instant::now() < until);
        let fault = if is_down { Fault::Reset } else { choose(request) };
        let mut traffic = self.traffic();
        traffic.requests.push(Request { fault, ..request.clone() });
        if let Fault::Outage(length) = fault {
            traffic.down_until = Some(Instant::now() + length);
            traffic.watches.drain(..).for_each(|watch| drop(watch.shutdown(Shutdown::Both)));
        }
        fault
    }

    /// `None` resets the connection.
    fn reply(&self, request: &Request, message: &[u8], mut client: &TcpStream) -> io::Result<Option<Vec<u8>>> {
        let refusal = |code, reason, headers: &str| Ok(Some(response(code, headers, &status(code, reason))));
        let fault = self.decide(request);
        match fault {
            Fault::Throttle(seconds) => return refusal(429, "TooManyRequests", &format!("retry-after: {seconds}\r\n")),
            Fault::Unavailable => return refusal(503, "ServiceUnavailable", ""),
            Fault::Unauthorized => return refusal(401, "Unauthorized", ""),
            Fault::Forbidden => return refusal(403, "Forbidden", ""),
            Fault::NotFound => return refusal(404, "NotFound", ""),
            Fault::NotAcceptable => return refusal(406, "NotAcceptable", ""),
            Fault::Expired if request.is_watch() => {
                return Ok(Some(response(200, "", &json!({"type": "ERROR", "object": status(410, "Expired")}))));
            }
            Fault::Expired => return refusal(410, "Expired", ""),
            Fault::Reset | Fault::Outage(_) => return Ok(None),
            Fault::Stall if request.connection.is_some() => return refusal(STALL, "Stall", ""),
            Fault::Hang | Fault::Stall => return client.read(&mut [0]).map(|_| None),
            Fault::Pass | Fault::DropAccept | Fault::DropReply | Fault::CutBody => {}
        }
        let renamed = (fault == Fault::DropAccept)
            .then(|| String::from_utf8_lossy(message).replacen("\naccept:", "\nx-accept:", 1));
        let message = renamed.as_ref().map_or(message, String::as_bytes);
        let mut server = self.upstream.connect()?;
        // The server may refuse a large body before it has all of it.
        server.write_all(message).and_then(|()| server.flush()).ok();
        if request.is_watch() && fault == Fault::Pass {
            return self.relay(server, client).map(|()| Some(Vec::new()));
        }
        let mut reader = BufReader::new(server);
        let head = read_head(&mut reader)?.join("\r\n") + "\r\n\r\n";
        self.traffic().compressed_replies += usize::from(head.to_lowercase().contains("content-encoding: gzip"));
        let mut body = Vec::new();
        if !request.is_watch() {
            reader.read_to_end(&mut body).ok();
        }
        if fault == Fault::CutBody {
            body.truncate(body.len() / 2);
        }
        Ok((fault != Fault::DropReply).then(|| [head.into_bytes(), body].concat()))
    }

    /// Until either side hangs up.
    fn relay(&self, mut server: StreamOwned<ClientConnection, TcpStream>, mut client: &TcpStream) -> io::Result<()> {
        let (socket, mut listening) = (server.sock.try_clone()?, client.try_clone()?);
        self.traffic().watches.push(client.try_clone()?);
        thread::spawn(move || (listening.read(&mut [0]), socket.shutdown(Shutdown::Both)));
        io::copy(&mut server, &mut client).ok();
        client.shutdown(Shutdown::Both)
    }
}

/// At least one line.
fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<String>> {
    let mut head = Vec::new();
    for line in reader.lines() {
        match line? {
            line if !line.is_empty() => head.push(line),
            _ if !head.is_empty() => return Ok(head),
            _ => {}
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

fn status(code: u16, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}

fn response(code: u16, headers: &str, body: &Value) -> Vec<u8> {
    let body = format!("{body}\n");
    let length = body.len();
    let head = format!("HTTP/1.1 {code} \r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}");
    format!("{head}connection: close\r\n\r\n{body}").into()
}
