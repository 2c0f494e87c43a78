//! Responses, each with the headers that keep the page and its token to themselves.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Body, Bytes, Frame, SizeHint};
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use skprof_formats::data::printable;

pub const HTML: &str = "text/html; charset=utf-8";
pub const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";
const BINARY: &str = "application/octet-stream";

const FRAME_BYTES: u64 = 256 << 10;

/// The page's scripts and styles are inside it. It may ask only this server.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; \
    img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub type Reply = Response<Content>;

/// A body that is read only as fast as it is sent, since an export may be larger than memory.
pub struct Content(io::Take<Box<dyn Read + Send>>);

impl Body for Content {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut bytes = Vec::with_capacity(self.0.limit().min(FRAME_BYTES) as usize);
        Poll::Ready(match (&mut self.0).take(FRAME_BYTES).read_to_end(&mut bytes) {
            Ok(0) => None,
            read => Some(read.map(|_| Frame::data(bytes.into()))),
        })
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.limit())
    }
}

fn reply(content_type: &'static str, reader: Box<dyn Read + Send>, bytes: u64) -> Reply {
    let mut reply = Response::new(Content(reader.take(bytes)));
    for (name, value) in HEADERS.into_iter().chain([("content-type", content_type)]) {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

pub fn of_bytes(content_type: &'static str, bytes: impl AsRef<[u8]> + Send + 'static) -> Reply {
    let length = bytes.as_ref().len() as u64;
    reply(content_type, Box::new(Cursor::new(bytes)), length)
}

/// A file to be saved, which the browser never shows as a page of ours.
pub fn of_file(file: File) -> Reply {
    match file.metadata() {
        Ok(metadata) => reply(BINARY, Box::new(file), metadata.len()),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

/// An error in words. It ends its connection, so a stranger gets one request for each.
pub fn refusal(status: StatusCode, cause: impl Display) -> Reply {
    let mut reply = of_bytes(TEXT, format!("{}\n", printable(&cause.to_string())));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    reply
}
