use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use tempfile::TempDir;

use super::*;

/// A folder for the lock and the cache, and a loopback server that gives its replies in turn, then the last for ever.
struct World {
    folder: TempDir,
    address: String,
    requests: Arc<AtomicUsize>,
}

const CUT: &str = "200 OK\r\nContent-Length: 9\r\n\r\nha";
const BUSY: &str = "503 Busy\r\n\r\n";
const GONE: &str = "404 Gone\r\n\r\n";
const ONE: &str = "200 OK\r\n\r\none";
const TWO: &str = "200 OK\r\n\r\ntwo";

impl World {
    fn new(replies: &'static [&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
                let turn = counter.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1);
                write!(stream, "HTTP/1.1 {}", replies[turn]).unwrap();
            }
        });
        Self { folder: TempDir::new().unwrap(), address, requests }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn url(&self, path: &str) -> String {
        format!("http://me:hunter2@{}/{path}", self.address)
    }

    fn fetcher(&self, options: &FetchOptions) -> Fetcher {
        let fetcher = Fetcher::new(options, Some(self.path("keelson.lock"))).unwrap();
        Fetcher { cache: Some(Cache { folder: self.path("cache") }), ..fetcher }
    }

    /// One whole run: the content, or the error.
    async fn run(&self, options: &FetchOptions, path: &str) -> String {
        let mut fetcher = self.fetcher(options);
        fetcher.fetch_all(&[self.url(path)]).await;
        fetcher.save_lock().unwrap();
        match fetcher.get(&self.url(path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into(),
            Err(error) => error.message.replace(&self.address, "HOST"),
        }
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    fn lock(&self) -> String {
        fs::read_to_string(self.path("keelson.lock")).unwrap().replace(&self.address, "HOST")
    }
}

fn usual() -> FetchOptions {
    FetchOptions::default()
}

fn offline() -> FetchOptions {
    FetchOptions { offline: true, ..usual() }
}

#[tokio::test]
async fn passing_failures_are_retried_within_bounds() {
    assert_eq!(World::new(&[BUSY, CUT, ONE]).run(&usual(), "a").await, "one");
    let world = World::new(&[BUSY]);
    assert_eq!(
        world.run(&FetchOptions { attempts: Some(2), ..usual() }, "a?token=x").await,
        "cannot fetch http://HOST/a: the server answered 503 Service Unavailable (after 2 attempts)"
    );
    assert_eq!(world.requests(), 2);
    assert!(!world.path("keelson.lock").exists());
}

#[tokio::test]
async fn a_url_is_asked_for_once_whatever_the_answer() {
    for replies in [&[ONE], &[GONE]] {
        let world = World::new(replies);
        let mut fetcher = world.fetcher(&usual());
        fetcher.fetch_all(&[world.url("a"), world.url("b"), world.url("a")]).await;
        fetcher.fetch_all(&[world.url("b")]).await;
        assert_eq!(world.requests(), 2);
    }
}

#[tokio::test]
async fn changed_content_is_refused_until_the_lock_is_updated() {
    let world = World::new(&[ONE, ONE, TWO]);
    world.run(&usual(), "b?token=x").await;
    world.run(&usual(), "a").await;
    assert_eq!((world.run(&usual(), "a").await.as_str(), world.requests()), ("one", 2));

    fs::write(world.path("cache/sha256").join(sha256(b"one")), "tampered").unwrap();
    assert!(world.run(&usual(), "a").await.starts_with("the content of http://HOST/a has changed"));
    assert_eq!(world.run(&FetchOptions { update_lock: true, ..usual() }, "a").await, "two");
    insta::assert_snapshot!(world.lock(), @r#"
    {
      "version": 1,
      "sources": [
        {
          "url": "http://HOST/a",
          "sha256": "3fc4ccfe745870e2c0d99f71f30ff0656c8dedd41cc1d7d3d376b0dbe685e2f3"
        },
        {
          "url": "http://HOST/b",
          "sha256": "7692c3ad3540bb803c020b3aee66cd8887123234ea0c6e7143c0add73ff431ed"
        }
      ]
    }
    "#);
}

#[tokio::test]
async fn another_query_is_never_answered_from_the_cache() {
    let world = World::new(&[ONE, TWO]);
    world.run(&usual(), "a?ref=1").await;
    assert!(world.run(&usual(), "a?ref=2").await.contains("has changed"));
}

#[tokio::test]
async fn offline_runs_use_what_was_fetched_before() {
    let world = World::new(&[ONE]);
    assert_eq!(world.run(&offline(), "a").await, "cannot fetch http://HOST/a: it is not in the cache");
    world.run(&usual(), "a").await;
    assert_eq!(world.run(&offline(), "a").await, "one");
    fs::remove_file(world.path("keelson.lock")).unwrap();
    assert_eq!((world.run(&offline(), "a").await.as_str(), world.requests()), ("one", 1));
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_is_no_error() {
    let world = World::new(&[ONE]);
    fs::write(world.path("cache"), "").unwrap();
    assert_eq!(world.run(&usual(), "a").await, "one");
}

#[tokio::test]
async fn a_mirror_is_locked_under_the_original_url() {
    let (world, other) = (World::new(&[GONE]), World::new(&[TWO]));
    fs::write(world.path("a"), "one").unwrap();
    let mirror = |target: String| vec![format!("http://{}={target}", world.address).parse().unwrap()];
    let folder = FetchOptions { mirrors: mirror(world.path("").display().to_string()), ..offline() };
    assert_eq!(world.run(&folder, "a").await, "one");
    assert_eq!(world.run(&FetchOptions { mirrors: mirror(other.url("")), ..usual() }, "b").await, "two");
    assert_eq!((world.lock().matches("http://HOST/").count(), world.requests()), (2, 0));
}
