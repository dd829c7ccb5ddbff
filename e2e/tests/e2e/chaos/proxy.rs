//! A plain HTTP proxy on loopback, between basalt and the API server, that can misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use anyhow::{Context, Result, ensure};
use basalt_e2e::Api;
use serde_json::json;
use ureq::http::Request;

use super::encoding::Encoding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mischief {
    /// Binds reach the server, but their answers are lost.
    LoseAnswers,
    /// Half of the binds never reach the server.
    LoseRequests,
    /// Half of all requests are answered with 429.
    Throttle,
    /// Requests are neither passed on nor answered.
    Hang,
}

pub(super) struct Proxy {
    pub(super) address: String,
    shared: Arc<Shared>,
}

struct Shared {
    api: Api,
    mischief: Mutex<Option<Mischief>>,
    random: Mutex<fastrand::Rng>,
    harmed: AtomicUsize,
    watches: Mutex<Vec<Weak<Mutex<Watcher>>>>,
    closed: AtomicBool,
}

struct Watcher {
    client: TcpStream,
    encoding: Encoding,
}

impl Proxy {
    pub(super) fn start(api: &Api, seed: u64) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let shared = Arc::new(Shared {
            api: api.clone(),
            mischief: Mutex::default(),
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
            harmed: AtomicUsize::new(0),
            watches: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let proxy = Self { address: listener.local_addr()?.to_string(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(Ordering::Relaxed)) {
                let shared = shared.clone();
                // An error closes the connection, which is what the client would see without a proxy.
                thread::spawn(move || shared.serve(client));
            }
        });
        Ok(proxy)
    }

    pub(super) fn set(&self, mischief: Option<Mischief>) {
        *self.shared.mischief.lock().unwrap() = mischief;
    }

    /// How many requests have met with mischief.
    pub(super) fn harmed(&self) -> usize {
        self.shared.harmed.load(Ordering::Relaxed)
    }

    /// Ends every watch with "410 Gone", which forces new lists, and returns how many there were.
    pub(super) fn expire_watches(&self) -> usize {
        let watches = std::mem::take(&mut *self.shared.watches.lock().unwrap());
        let expire = |watch: &Arc<Mutex<Watcher>>| {
            let Watcher { client, encoding } = &mut *watch.lock().unwrap();
            client.write_all(&encoding.expiry()).and_then(|()| client.shutdown(Shutdown::Both)).is_ok()
        };
        watches.iter().filter_map(Weak::upgrade).filter(expire).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::Relaxed);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(&self.address);
    }
}

impl Shared {
    /// Serves one request. The end of the connection marks the end of the answer.
    fn serve(&self, mut client: TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        let request = read_request(&client)?;
        let is_watch = request.uri().query().is_some_and(|query| query.contains("watch="));
        match self.mischief_for(&request) {
            Some(Mischief::LoseAnswers) => return self.api.forward(request).map(drop),
            Some(Mischief::LoseRequests) => return Ok(()),
            Some(Mischief::Hang) => return Ok(io::copy(&mut client, &mut io::sink()).map(drop)?),
            Some(Mischief::Throttle) => {
                let answer = format!(
                    "{}{}",
                    head(429, "application/json", "retry-after: 1\r\n"),
                    status(429, "TooManyRequests")
                );
                return Ok(client.write_all(answer.as_bytes())?);
            }
            None => {}
        }

        let response = self.api.forward(request)?;
        let media_type = response.headers().get("content-type").context("no content type")?.to_str()?.to_owned();
        client.write_all(head(response.status().as_u16(), &media_type, "").as_bytes())?;
        let mut body = BufReader::new(response.into_body().into_reader());
        if !is_watch {
            return Ok(io::copy(&mut body, &mut client).map(drop)?);
        }
        let encoding = Encoding::of(&media_type);
        let watcher = Arc::new(Mutex::new(Watcher { client, encoding }));
        self.watches.lock().unwrap().push(Arc::downgrade(&watcher));
        while let Some(event) = encoding.next_event(&mut body)? {
            watcher.lock().unwrap().client.write_all(&event)?;
        }
        Ok(())
    }

    fn mischief_for(&self, request: &Request<Vec<u8>>) -> Option<Mischief> {
        let (is_bind, unlucky) = (request.uri().path().ends_with("/binding"), self.random.lock().unwrap().bool());
        let mischief = self.mischief.lock().unwrap().filter(|mischief| match mischief {
            Mischief::LoseAnswers => is_bind,
            Mischief::LoseRequests => is_bind && unlucky,
            Mischief::Throttle => unlucky,
            Mischief::Hang => true,
        });
        self.harmed.fetch_add(usize::from(mischief.is_some()), Ordering::Relaxed);
        mischief
    }
}

fn read_request(client: &TcpStream) -> Result<Request<Vec<u8>>> {
    let (mut reader, mut head) = (BufReader::new(client), Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(reader.read_until(b'\n', &mut head)? > 0, "the client hung up");
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head)?;
    let mut request =
        Request::builder().method(parsed.method.context("no method")?).uri(parsed.path.context("no path")?);
    let mut body = Vec::new();
    for header in parsed.headers {
        match header.name.to_ascii_lowercase().as_str() {
            "content-length" => body.resize(str::from_utf8(header.value)?.parse()?, 0),
            "accept" | "authorization" | "content-type" => request = request.header(header.name, header.value),
            _ => {}
        }
    }
    reader.read_exact(&mut body)?;
    Ok(request.body(body)?)
}

fn head(code: u16, media_type: &str, more_headers: &str) -> String {
    format!("HTTP/1.1 {code} \r\nconnection: close\r\ncontent-type: {media_type}\r\n{more_headers}\r\n")
}

fn status(code: u16, reason: &str) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason})
}
