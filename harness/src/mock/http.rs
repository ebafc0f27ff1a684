//! Just enough of an HTTP and HTTPS server: one request to a connection, one thread to a request.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{Shutdown, shutdown};

use super::tls;

const MAX_HEAD_BYTES: u64 = 1 << 20;
const MAX_HEADERS: usize = 1024;
pub const MAX_BODY_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct HttpRequest {
    pub method: String,
    /// With its query.
    pub path: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The request line and the headers, as they came.
    pub head: String,
    pub body: Vec<u8>,
    /// Whether it was over a limit, so that this is not all of it.
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// How long to wait before answering, unless the caller leaves.
    pub delay: Duration,
    /// Ends that wait sooner.
    pub is_due: Option<Box<dyn Fn() -> bool>>,
    /// The connection closes after this many bytes of the body.
    pub cut_at: Option<usize>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: String) -> Self {
        let headers = [("content-type".into(), content_type.into())].into();
        Self { status, headers, body, ..Self::default() }
    }

    pub fn json(status: u16, value: &serde_json::Value) -> Self {
        Self::new(status, "application/json", value.to_string())
    }

    pub fn not_found() -> Self {
        Self::json(404, &serde_json::json!({ "error": "not found" }))
    }
}

/// Serves until it is dropped.
pub struct Server {
    shared: Arc<Listening>,
    pub address: String,
}

struct Listening {
    listener: TcpListener,
    /// How many connections are being served.
    busy: Mutex<usize>,
    changed: Condvar,
}

impl Listening {
    fn lock(&self) -> MutexGuard<'_, usize> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_caller(&self, timeout: PollTimeout) -> bool {
        let mut fds = [PollFd::new(self.listener.as_fd(), PollFlags::POLLIN)];
        poll(&mut fds, timeout).is_ok_and(|ready| ready > 0)
    }

    /// A connection counts as busy from the moment that it leaves the queue.
    fn accept(&self) -> io::Result<TcpStream> {
        while !self.has_caller(PollTimeout::NONE) {}
        let mut busy = self.lock();
        let (stream, _) = self.listener.accept()?;
        *busy += 1;
        Ok(stream)
    }

    fn finish(&self) {
        *self.lock() -= 1;
        self.changed.notify_all();
    }
}

impl Server {
    pub fn start(
        listener: TcpListener,
        respond: impl Fn(&HttpRequest) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?.to_string();
        let shared = Arc::new(Listening { listener, busy: Mutex::new(0), changed: Condvar::new() });
        let (server, respond) = (Self { address, shared: Arc::clone(&shared) }, Arc::new(respond));
        std::thread::Builder::new().spawn(move || {
            while let Ok(stream) = shared.accept() {
                let (respond, own) = (Arc::clone(&respond), Arc::clone(&shared));
                let served = std::thread::Builder::new().spawn(move || {
                    let _ = serve(&stream, &*respond);
                    own.finish();
                });
                if served.is_err() {
                    shared.finish();
                }
            }
        })?;
        Ok(server)
    }

    /// Returns once all that was sent has been answered. No caller may be left alive.
    pub fn wait_until_idle(&self) {
        let is_busy = |busy: &mut usize| *busy > 0 || self.shared.has_caller(PollTimeout::ZERO);
        drop(self.shared.changed.wait_timeout_while(
            self.shared.lock(),
            Duration::from_secs(60),
            is_busy,
        ));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Wakes the thread that waits for a caller.
        let _ = shutdown(self.shared.listener.as_raw_fd(), Shutdown::Both);
    }
}

fn serve(socket: &TcpStream, respond: &dyn Fn(&HttpRequest) -> Response) -> io::Result<()> {
    let mut first = [0];
    socket.peek(&mut first)?;
    if first != [tls::HANDSHAKE] {
        return answer(&mut &*socket, socket, respond).map(drop);
    }
    let mut stream = tls::accept(socket)?;
    if answer(&mut stream, socket, respond)? {
        stream.conn.send_close_notify();
    }
    stream.flush()
}

/// Tells whether the answer was whole.
fn answer(
    stream: &mut (impl Read + Write),
    socket: &TcpStream,
    respond: &dyn Fn(&HttpRequest) -> Response,
) -> io::Result<bool> {
    let request = read_request(stream)?;
    let Response { status, mut headers, body, delay, is_due, cut_at } = respond(&request);
    let start = Instant::now();
    while start.elapsed() < delay && !is_due.as_ref().is_some_and(|is_due| is_due()) {
        let mut hang_up =
            [PollFd::new(socket.as_fd(), PollFlags::from_bits_retain(libc::POLLRDHUP))];
        if poll(&mut hang_up, PollTimeout::from(20_u8)).is_ok_and(|ready| ready > 0) {
            break;
        }
    }
    headers
        .insert("content-length".into(), body.len().max(cut_at.map_or(0, |at| at + 1)).to_string());
    headers.insert("connection".into(), "close".into());
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n");
    let length = if request.method == "HEAD" { 0 } else { cut_at.unwrap_or(body.len()) };
    stream.write_all(&[head.as_bytes(), &body.as_bytes()[..length]].concat())?;
    Ok(cut_at.is_none())
}

fn read_request(stream: &mut (impl Read + Write)) -> io::Result<HttpRequest> {
    let mut reader = BufReader::new(stream).take(MAX_HEAD_BYTES);
    let mut head = Vec::new();
    while reader.read_until(b'\n', &mut head)? > 2 {}
    let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    let status = parsed.parse(&head);
    if reader.limit() == 0 || status == Err(httparse::Error::TooManyHeaders) {
        return Ok(HttpRequest { is_cut: true, ..HttpRequest::default() });
    } else if status.map_err(io::Error::other)?.is_partial() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut headers = BTreeMap::<String, String>::new();
    for header in parsed.headers.iter() {
        let value = String::from_utf8_lossy(header.value);
        let known = headers.entry(header.name.to_lowercase());
        known.and_modify(|first| *first += &format!(", {value}")).or_insert(value.into());
    }
    let header = |name: &str| headers.get(name).map_or("", String::as_str);
    if header("expect").eq_ignore_ascii_case("100-continue") {
        reader.get_mut().get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    reader.set_limit(MAX_BODY_BYTES);
    let mut body = Vec::new();
    if header("transfer-encoding").contains("chunked") {
        // What a caller sent before it died counts as sent.
        while read_chunk(&mut reader, &mut body).is_ok_and(|read| read > 0) {}
    } else {
        let length = header("content-length").parse().unwrap_or(0);
        let _ = reader.by_ref().take(length).read_to_end(&mut body);
    }
    if header("content-encoding").contains("gzip") {
        let packed = std::mem::take(&mut body);
        let _ = flate2::read::MultiGzDecoder::new(&packed[..])
            .take(MAX_BODY_BYTES)
            .read_to_end(&mut body);
    }
    Ok(HttpRequest {
        method: parsed.method.unwrap_or_default().into(),
        path: parsed.path.unwrap_or_default().into(),
        headers,
        head: String::from_utf8_lossy(&head).into_owned(),
        is_cut: reader.limit() == 0 || body.len() as u64 == MAX_BODY_BYTES,
        body,
    })
}

fn read_chunk(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<usize> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let read = reader.by_ref().take(size).read_to_end(body)?;
    reader.read_until(b'\n', &mut line)?;
    Ok(read)
}
