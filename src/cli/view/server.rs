//! The HTTP server. One thread tends all connections, and each question is answered on another.
//!
//! No path is ever looked up on disk. Below the token there are only the page and `api/KIND`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use skprof_analysis::{Control, Error, ErrorKind, View, ViewReply};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};

use super::gate::Gate;
use super::reply::{self, Reply, refusal};

/// A connection ends after so long without a whole request, or without taking any of its reply.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// Other programs' cookies for `localhost` come along too.
const MOST_REQUEST_BYTES: usize = 64 << 10;
/// Further questions wait. A browser asks six at a time.
const MOST_QUESTIONS: usize = 32;
/// Each has the stack of a main thread, on which the commands do the same work.
const STACK_BYTES: usize = 8 << 20;
/// After a failure to accept, as when no file can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

struct Site {
    gate: Gate,
    view: Arc<View>,
    page: Bytes,
}

/// Returns only if it cannot begin.
pub fn serve(listener: std::net::TcpListener, gate: Gate, view: Arc<View>) -> anyhow::Result<()> {
    let site = Arc::new(Site { gate, view, page: View::page().into() });
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_QUESTIONS)
        .thread_stack_size(STACK_BYTES)
        .build()?;
    runtime.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(tend(stream, site.clone()))),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    })
}

/// Whatever goes wrong with a connection concerns only its other end.
async fn tend(stream: TcpStream, site: Arc<Site>) {
    let _ = stream.set_nodelay(true);
    let _ = SockRef::from(&stream).set_tcp_user_timeout(Some(REPLY_TIMEOUT));
    let service = service_fn(|request| async { Ok::<_, Infallible>(site.respond(request).await) });
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_buf_size(MOST_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

impl Site {
    async fn respond(&self, request: Request<Incoming>) -> Reply {
        let path = match self.gate.admit(&request) {
            Ok(path) => path,
            Err(cause) => return refusal(StatusCode::FORBIDDEN, cause),
        };
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            let mut reply = refusal(StatusCode::METHOD_NOT_ALLOWED, "nothing here can be changed");
            reply.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return reply;
        }
        match (path, path.strip_prefix("/api/")) {
            ("", _) => self.to_page(),
            ("/", _) => reply::of_bytes(reply::HTML, self.page.clone()),
            (_, Some("status")) => reply::of_bytes(reply::JSON, self.view.status()),
            (_, Some(kind)) => {
                let query = request.uri().query().unwrap_or_default().as_bytes();
                let query: Vec<_> = form_urlencoded::parse(query).into_owned().collect();
                let (view, kind) = (self.view.clone(), kind.to_owned());
                aside(move |control| view.answer(&kind, &query, control)).await
            }
            (_, None) => refusal(StatusCode::NOT_FOUND, "there is only the page"),
        }
    }

    /// The page's own requests are relative, so its address must end in a slash.
    fn to_page(&self) -> Reply {
        let mut reply = refusal(StatusCode::TEMPORARY_REDIRECT, "the address ends in a slash");
        let root = HeaderValue::try_from(self.gate.root()).expect("a token is plain text");
        reply.headers_mut().insert(header::LOCATION, root);
        reply
    }
}

/// Cancels when it is dropped, as a request is when its connection ends.
struct Abandonment(Control);

impl Drop for Abandonment {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Answers on another thread, which is told if nobody waits for it any more.
async fn aside(
    answer: impl FnOnce(&Control) -> Result<ViewReply, Error> + Send + 'static,
) -> Reply {
    let control = Control::default();
    let _abandonment = Abandonment(control.clone());
    match tokio::task::spawn_blocking(move || answer(&control)).await {
        Ok(Ok(ViewReply::Json(json))) => reply::of_bytes(reply::JSON, json),
        Ok(Ok(ViewReply::File(file))) => reply::of_file(file),
        Ok(Ok(ViewReply::NotYet)) => {
            refusal(StatusCode::SERVICE_UNAVAILABLE, "the inputs have not been read yet")
        }
        Ok(Err(error)) if error.kind() == ErrorKind::Options => {
            refusal(StatusCode::BAD_REQUEST, error)
        }
        Ok(Err(error)) => refusal(StatusCode::INTERNAL_SERVER_ERROR, error),
        Err(_) => refusal(
            StatusCode::INTERNAL_SERVER_ERROR,
            "skprof has a fault, and cannot answer this; its terminal says where",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_an_answer_is_an_error_and_the_next_is_answered() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let failed = runtime.block_on(aside(|_| panic!("planted")));
        assert_eq!(failed.status(), StatusCode::INTERNAL_SERVER_ERROR);
        let next = runtime.block_on(aside(|_| Ok(ViewReply::Json(b"1".into()))));
        assert_eq!(next.status(), StatusCode::OK);
    }
}
