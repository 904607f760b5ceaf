//! Who may read what `--listen` serves.

use std::ffi::OsStr;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::uri::Authority;
use openssl::memcmp;
use openssl::sha::sha256;
use polybolt_core::Secret;

/// These hold no error's text, so nothing from a record.
const OPEN_PATHS: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

/// The page's password. Only its digest is kept, which compares in constant time whatever the length.
#[derive(Clone)]
pub struct PageToken([u8; 32]);

impl PageToken {
    /// The variable that holds it.
    pub const VARIABLE: &str = "POLYBOLT_PAGE_TOKEN";

    /// Also registers it as a secret. A blank value is no token, and a line end that came from a file is dropped.
    pub fn new(value: &OsStr) -> Option<Self> {
        let token = value.as_encoded_bytes().trim_ascii();
        (!token.is_empty()).then(|| {
            Secret::new(String::from_utf8_lossy(token)).register();
            Self(sha256(token))
        })
    }

    /// A script sends it as a bearer token, and a browser as the password of any user.
    fn is_in(&self, headers: &HeaderMap) -> bool {
        let offered = || {
            let (scheme, credentials) = split(headers.get(AUTHORIZATION)?.as_bytes(), b' ')?;
            let credentials = credentials.trim_ascii();
            match &scheme.to_ascii_lowercase()[..] {
                b"bearer" => Some(sha256(credentials)),
                b"basic" => {
                    Some(sha256(split(&BASE64_STANDARD.decode(credentials).ok()?, b':')?.1))
                }
                _ => None,
            }
        };
        offered().is_some_and(|digest| memcmp::eq(&digest, &self.0))
    }
}

/// Why a request is not answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    PageIsOff,
    UnknownName,
    NoToken,
}

/// The rules of one listening address.
pub(super) struct Access {
    names: Vec<String>,
    is_loopback: bool,
    token: Option<PageToken>,
}

impl Access {
    /// `names` are those that the host goes by, each with or without a port.
    pub fn new<'a>(
        address: IpAddr,
        names: impl IntoIterator<Item = &'a str>,
        token: Option<PageToken>,
    ) -> Self {
        let names = names.into_iter().chain(["localhost"]).filter_map(host_of).collect();
        Self { names, is_loopback: address.to_canonical().is_loopback(), token }
    }

    /// The peer's address is never trusted, since a proxy or a sidecar connects from loopback.
    pub fn is_page_off(&self) -> bool {
        !self.is_loopback && self.token.is_none()
    }

    pub fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let is_open = OPEN_PATHS.contains(&path);
        if is_open && !self.is_loopback {
            // Probes and scrapers on other machines use names that cannot be known here.
            Ok(())
        } else if self.is_page_off() {
            Err(Refusal::PageIsOff)
        } else if !self.knows_name(headers) {
            Err(Refusal::UnknownName)
        } else if !is_open && self.token.as_ref().is_some_and(|token| !token.is_in(headers)) {
            Err(Refusal::NoToken)
        } else {
            Ok(())
        }
    }

    /// Keeps out a foreign page whose owner has pointed its name at this machine (DNS rebinding).
    /// An IP address is always allowed, since it cannot be rebound.
    fn knows_name(&self, headers: &HeaderMap) -> bool {
        let is_ours = |host: String| {
            self.names.contains(&host) || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        };
        headers
            .get(HOST)
            .is_none_or(|host| host.to_str().ok().and_then(host_of).is_some_and(is_ours))
    }
}

fn host_of(authority: &str) -> Option<String> {
    let authority: Authority = authority.parse().ok().filter(|_| !authority.contains('@'))?;
    Some(authority.host().to_ascii_lowercase())
}

fn split(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(separator, bytes)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

#[cfg(test)]
mod tests {
    use hyper::header::HeaderName;

    use super::*;

    const TOKEN: &str = "open:sesame";

    fn access(address: &str, token: &str) -> Access {
        Access::new(address.parse().unwrap(), [], PageToken::new(token.as_ref()))
    }

    fn header(name: HeaderName, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name, value.parse().unwrap())])
    }

    #[test]
    fn the_page_is_for_known_names_and_probes_are_for_any() {
        let (local, remote) = (access("127.0.0.1", ""), access("0.0.0.0", TOKEN));
        for host in ["10.1.2.3:9090", "[::1]:9090", "LocalHost", "localhost:1"] {
            assert_eq!(local.check("/", &header(HOST, host)), Ok(()), "{host}");
        }
        for host in
            ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", "a@localhost", ""]
        {
            let headers = header(HOST, host);
            assert_eq!(remote.check("/status.json", &headers), Err(Refusal::UnknownName), "{host}");
            assert_eq!(local.check("/metrics", &headers), Err(Refusal::UnknownName), "{host}");
            assert!(OPEN_PATHS.iter().all(|path| remote.check(path, &headers).is_ok()));
        }
    }

    #[test]
    fn a_blank_token_opens_nothing() {
        for address in ["0.0.0.0", "::", "192.0.2.1"] {
            let refusal = access(address, " \n").check("/", &header(AUTHORIZATION, "Bearer "));
            assert_eq!(refusal, Err(Refusal::PageIsOff));
        }
        assert!(!access("::ffff:127.0.0.1", "").is_page_off());
    }

    #[test]
    fn a_token_that_is_set_is_needed_whole_on_any_address() {
        let basic = |pair: &str| format!("Basic {}", BASE64_STANDARD.encode(pair));
        for access in ["127.0.0.1", "0.0.0.0"].map(|address| access(address, "open:sesame\n")) {
            let check = |value: &str| access.check("/status.json", &header(AUTHORIZATION, value));
            for right in ["bearer open:sesame", &basic("me:open:sesame"), &basic(":open:sesame")] {
                assert_eq!(check(right), Ok(()), "{right}");
            }
            for wrong in ["", TOKEN, "Bearer open", "Bearer open:sesame2", "Basic ?", &basic(TOKEN)]
            {
                assert_eq!(check(wrong), Err(Refusal::NoToken), "{wrong}");
            }
            assert_eq!(access.check("/healthz", &HeaderMap::new()), Ok(()));
        }
    }
}
