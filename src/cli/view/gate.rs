//! Who may ask. Any user of this machine can connect, and so can any page in the user's browser.

use anyhow::anyhow;
use constant_time_eq::constant_time_eq;
use hyper::Request;
use hyper::header::HOST;

/// A name that someone else's server resolves to loopback is none of these.
const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Gate {
    token: String,
}

impl Gate {
    /// With a new token of 128 random bits.
    pub fn new() -> anyhow::Result<Self> {
        let mut bytes = [0; size_of::<u128>()];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(bytes)) })
    }

    /// The path of the page.
    pub fn root(&self) -> String {
        format!("/{}/", self.token)
    }

    /// What follows the token in the path of a request that may be answered, or else why it may not.
    pub fn admit<'a, Body>(&self, request: &'a Request<Body>) -> Result<&'a str, &'static str> {
        let hosts: Vec<_> = request.headers().get_all(HOST).iter().collect();
        let is_to_loopback = matches!(hosts[..], [host] if host.to_str().is_ok_and(is_loopback))
            && request.uri().authority().is_none_or(|it| is_loopback(it.as_str()));
        if !is_to_loopback {
            return Err("skprof view answers only as 127.0.0.1 or localhost");
        }
        let path = request.uri().path().strip_prefix('/').unwrap_or_default();
        let (token, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        if !constant_time_eq(token.as_bytes(), self.token.as_bytes()) {
            return Err("open the whole address that this run of skprof view printed");
        }
        Ok(rest)
    }
}

/// With any port, since that of a tunnel may be another.
fn is_loopback(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    LOOPBACK_NAMES.iter().any(|it| it.eq_ignore_ascii_case(name))
}
