//! `skprof view` as a process, and a client that can send it any bytes.
#![allow(dead_code, reason = "the tests and the benchmark each use a part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Only a server that hangs takes so long.
const PATIENCE: Duration = Duration::from_secs(1800);

/// It is killed when this is dropped.
pub struct Viewer {
    pub child: Child,
    /// The first line of its output.
    pub address: String,
    pub port: u16,
    /// The page's path, with the token.
    pub root: String,
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    /// All that comes until the server closes the connection. `None` if that is nothing.
    pub fn read(stream: &mut TcpStream) -> Option<Self> {
        let mut bytes = Vec::new();
        // A server that refuses a request before its end resets the connection.
        if let Err(error) = stream.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        let body = bytes.split_off(memchr::memmem::find(&bytes, b"\r\n\r\n")? + 4);
        let head = String::from_utf8(bytes).unwrap().to_lowercase();
        Some(Self { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body })
    }
}

impl Viewer {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let address = first_line.expect("it printed nothing").unwrap();
        let rest = address.strip_prefix("http://127.0.0.1:").unwrap();
        let (port, root) = rest.split_at(rest.find('/').unwrap());
        Self { child, port: port.parse().unwrap(), root: root.into(), address }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    pub fn send(&self, request: impl AsRef<[u8]>) -> Option<Reply> {
        let mut stream = self.connect();
        // The server need not take all of it.
        let _ = stream.write_all(request.as_ref());
        Reply::read(&mut stream)
    }

    pub fn get_as(&self, host: &str, path: &str) -> Reply {
        self.send(format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"))
            .unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.get_as(&format!("127.0.0.1:{}", self.port), path)
    }

    /// Asks as the page does. `choice` is as in `f.rank=3&base=1`.
    pub fn ask(&self, kind: &str, parameters: Value, choice: &str) -> Reply {
        let escaped: String =
            parameters.to_string().bytes().map(|it| format!("%{it:02x}")).collect();
        self.get(&format!("{}api/{kind}?q={escaped}&{choice}", self.root))
    }

    pub fn status(&self) -> Value {
        self.get(&format!("{}api/status", self.root)).json()
    }

    /// Asks for the status, as an open page does, until it is as wanted.
    pub fn wait_for(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let began = Instant::now();
        loop {
            let status = self.status();
            if is_wanted(&status) {
                return status;
            }
            assert!(began.elapsed() < PATIENCE, "it stays at {status}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Itself, after its first read.
    pub fn ready(self) -> Self {
        self.wait_for(|status| !status["edition"].is_null());
        self
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        // Any signal but the last lets it remove its temporary folder.
        if let Ok(None) = self.child.try_wait() {
            let pid = rustix::process::Pid::from_child(&self.child);
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
            let _ = self.child.wait();
        }
    }
}
