//! One request to a registry, and what its failure means.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_connector::lock;
use polybolt_core::Secret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{Request, StatusCode, header};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use super::{RegistryError, Result};
use crate::{Framing, Registry};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 8 << 20;
const LONGEST_MESSAGE: usize = 500;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const LANGUAGES: &str = "schemas/types";
pub(super) const GUIDS: &str = "schemas/guids";
/// No subject, no version and no schema. Any other 404 is a wrong URL or a proxy's, and says nothing of a schema.
const NOT_FOUND_CODES: [i64; 3] = [40401, 40402, 40403];

pub struct Client {
    agent: Agent,
    urls: Vec<String>,
    /// The index of the address to ask first.
    current: AtomicUsize,
    /// The name and password, as basic authentication encodes them.
    token: Option<Secret>,
    pub(super) is_linkedin: bool,
    /// Once the credentials have worked, a refusal is trouble that may pass.
    was_admitted: AtomicBool,
    /// A path that a LinkedIn registry has had. Its 404s look like any proxy's, but for this one.
    known_path: Mutex<Option<String>>,
}

pub(super) struct Answer<'a> {
    client: &'a Client,
    pub url: String,
    pub body: String,
    pub location: Option<String>,
    status: StatusCode,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    error_code: i64,
    message: String,
}

impl Client {
    pub fn new(registry: &Registry, framing: Framing) -> Self {
        let config = Agent::config_builder()
            .tls_config(tls(registry))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent("polybolt");
        let token = registry.credentials.as_ref().map(|(name, password)| {
            let token =
                Secret::new(BASE64_STANDARD.encode(format!("{name}:{}", password.expose())));
            // A registry may quote either in an error.
            password.register();
            token.register();
            token
        });
        Self {
            agent: config.build().into(),
            urls: registry.urls.clone(),
            current: AtomicUsize::new(0),
            token,
            is_linkedin: framing == Framing::LinkedIn,
            was_admitted: AtomicBool::new(false),
            known_path: Mutex::default(),
        }
    }

    /// Finds out whether the registry is there and takes the credentials.
    pub fn greet(&self) -> Result<()> {
        self.send(if self.is_linkedin { "" } else { LANGUAGES }, None).map(drop)
    }

    /// Also finds out that what answers at this very URL is a registry.
    pub fn identify(&self) -> Result<()> {
        if self.is_linkedin {
            return self.greet();
        }
        self.ask(LANGUAGES, None, "its kinds of schema")?.parsed::<Vec<String>>().map(drop)
    }

    /// Whether a 404 came from a working registry that is too old for GUIDs. A bad record's first byte may name one.
    fn lacks_guids(&self, path: &str) -> bool {
        path.starts_with(GUIDS)
            && self.identify().is_ok()
            && self.send(path, None).is_ok_and(|again| again.status == StatusCode::NOT_FOUND)
    }

    /// Whether a 404 came from a working LinkedIn registry, as far as that can be told.
    fn lacks_only(&self, path: &str) -> bool {
        let status = |path| self.send(path, None).map(|answer| answer.status);
        let known = lock(&self.known_path).clone();
        known.as_deref().is_none_or(|known| {
            status(known).is_ok_and(|status| status.is_success())
                && status(path).is_ok_and(|again| again == StatusCode::NOT_FOUND)
        })
    }

    /// Gets a path, or posts `body` to it. `wanted` names the subject of the request in errors.
    pub(super) fn ask(&self, path: &str, body: Option<&str>, wanted: &str) -> Result<Answer<'_>> {
        let answer = self.send(path, body)?;
        if answer.status.is_success() {
            if self.is_linkedin && body.is_none() && answer.body.starts_with('{') {
                *lock(&self.known_path) = Some(path.to_owned());
            }
            return Ok(answer);
        }
        let complaint: Complaint = serde_json::from_str(&answer.body).unwrap_or_default();
        let (cause, url, wanted) = (self.cause(&answer), answer.url.clone(), wanted.to_owned());
        Err(match answer.status.as_u16() {
            404 if (self.is_linkedin && self.lacks_only(path))
                || NOT_FOUND_CODES.contains(&complaint.error_code)
                || self.lacks_guids(path) =>
            {
                RegistryError::Unknown { url, wanted }
            }
            400 | 403 | 405 | 409 | 422 if body.is_some() => {
                RegistryError::Rejected { url, wanted, cause }
            }
            _ => answer.distrusted(format!("asked for {wanted}, {cause}")),
        })
    }

    /// Tries each address once, until one answers and admits the client.
    fn send(&self, path: &str, body: Option<&str>) -> Result<Answer<'_>> {
        let first = self.current.load(Ordering::Relaxed);
        let mut tries_left = self.urls.len();
        loop {
            let index = (first + self.urls.len() - tries_left) % self.urls.len();
            tries_left -= 1;
            match self.send_to(&self.urls[index], path, body) {
                Ok(answer) => {
                    self.current.store(index, Ordering::Relaxed);
                    self.was_admitted.store(true, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(error) if tries_left == 0 || !error.is_outage() => return Err(error),
                Err(_) => {}
            }
        }
    }

    fn send_to(&self, url: &str, path: &str, body: Option<&str>) -> Result<Answer<'_>> {
        let was_admitted = self.was_admitted.load(Ordering::Relaxed);
        let failure = |is_refusal: bool, cause: String| match url.to_owned() {
            url if is_refusal && !was_admitted => RegistryError::Refused { url, cause },
            url => RegistryError::Unreachable { url, cause },
        };
        let answer = self.exchange(url, path, body).map_err(|error| {
            let cause = error.to_string().trim_start_matches("io: ").to_owned();
            // OpenSSL reports a dropped connection in the same types as a refusal.
            let signs = ["certificate", "alert", "wrong version number"];
            failure(signs.iter().any(|sign| cause.contains(sign)), cause)
        })?;
        match answer.status.as_u16() {
            403 if was_admitted && body.is_some() => Ok(answer),
            401 | 403 => Err(failure(true, self.cause(&answer))),
            300..=399 | 408 | 429 | 500.. => Err(failure(false, self.cause(&answer))),
            _ => Ok(answer),
        }
    }

    fn exchange(
        &self,
        url: &str,
        path: &str,
        body: Option<&str>,
    ) -> Result<Answer<'_>, ureq::Error> {
        let mut request = Request::builder().uri(if path.is_empty() {
            url.to_owned()
        } else {
            format!("{url}/{path}")
        });
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Basic {}", token.expose()));
        }
        if self.is_linkedin {
            request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        } else {
            request = request
                .header(header::ACCEPT, format!("{MEDIA_TYPE}, application/json"))
                .header(header::CONTENT_TYPE, MEDIA_TYPE);
        }
        let mut response = match body {
            Some(body) => self.agent.run(request.method("POST").body(body)?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
        Ok(Answer {
            client: self,
            url: url.to_owned(),
            status: response.status(),
            location: location.map(str::to_owned),
            body: response.body_mut().with_config().limit(LONGEST_ANSWER).read_to_string()?,
        })
    }

    fn cause(&self, answer: &Answer<'_>) -> String {
        let complaint: Complaint = serde_json::from_str(&answer.body).unwrap_or_default();
        let message = complaint.message;
        match message.chars().take(LONGEST_MESSAGE).collect::<String>() {
            message if message.is_empty() => format!("it answered {}", answer.status),
            message => format!("it answered {} ({message})", answer.status),
        }
    }
}

impl Answer<'_> {
    /// Something else than a registry answers while one is away, such as a proxy with its own page.
    pub fn parsed<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|_| self.garbled())
    }

    pub fn garbled(&self) -> RegistryError {
        self.distrusted("its answer is not a registry's".to_owned())
    }

    /// An outage, after which the next address is asked first.
    fn distrusted(&self, cause: String) -> RegistryError {
        self.client.current.fetch_add(1, Ordering::Relaxed);
        RegistryError::Unreachable { url: self.url.clone(), cause }
    }
}

fn tls(registry: &Registry) -> TlsConfig {
    let certificates = |all: &[Vec<u8>]| -> Vec<_> {
        all.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    };
    let roots = match &registry.authorities[..] {
        [] => RootCerts::PlatformVerifier,
        own => RootCerts::new_with_certs(&certificates(own)),
    };
    let identity = registry.identity.as_ref().and_then(|(chain, key)| {
        Some(ClientCert::new_with_certs(&certificates(chain), PrivateKey::from_pem(key).ok()?))
    });
    let config = TlsConfig::builder().provider(TlsProvider::NativeTls);
    config.root_certs(roots).client_cert(identity).build()
}
