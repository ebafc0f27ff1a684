//! Just enough of an HTTP server: one request to a connection, one thread to a request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use nix::sys::socket::{Shutdown, shutdown};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: u64 = 8 << 20;

pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub content_type: String,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn json(status: u16, value: &serde_json::Value) -> Self {
        Self { status, content_type: "application/json", body: value.to_string() }
    }

    pub fn not_found() -> Self {
        Self::json(404, &serde_json::json!({ "error": "not found" }))
    }
}

/// Serves until it is dropped.
pub struct Server {
    listener: Arc<TcpListener>,
    pub address: String,
}

impl Server {
    pub fn start(
        listener: TcpListener,
        respond: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let server =
            Self { address: listener.local_addr()?.to_string(), listener: Arc::new(listener) };
        let (listener, respond) = (Arc::clone(&server.listener), Arc::new(respond));
        std::thread::Builder::new().spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let respond = Arc::clone(&respond);
                let _ = std::thread::Builder::new().spawn(move || serve(&stream, &*respond));
            }
        })?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Wakes the thread that waits in `accept`.
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
    }
}

fn serve(mut stream: &TcpStream, respond: &dyn Fn(&Request) -> Response) -> io::Result<()> {
    let Response { status, content_type, body } = respond(&read_request(stream)?);
    let head = format!(
        "Content-Type: {content_type}\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream).take(MAX_HEAD_BYTES);
    let mut head = Vec::new();
    while reader.read_until(b'\n', &mut head)? > 2 {}
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut headers);
    if parsed.parse(&head).map_err(io::Error::other)?.is_partial() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let header = |name: &str| {
        let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
    };
    reader.set_limit(MAX_BODY_BYTES);
    let mut body = Vec::new();
    if header("transfer-encoding").contains("chunked") {
        while read_chunk(&mut reader, &mut body)? > 0 {}
    } else {
        reader.take(header("content-length").parse().unwrap_or(0)).read_to_end(&mut body)?;
    }
    Ok(Request {
        method: parsed.method.unwrap_or_default().into(),
        path: parsed.path.unwrap_or_default().into(),
        content_type: header("content-type"),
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
