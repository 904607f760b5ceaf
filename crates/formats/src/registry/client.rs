//! One request to a registry, and what its failure means.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_connector::lock;
use polybolt_core::{Secret, scrub};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{Request, StatusCode, header};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use super::{RegistryError, Result};
use crate::{BearerToken, Framing, Registry, TokenSource};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RESPONSE_BYTES: u64 = 8 << 20;
const LONGEST_MESSAGE: usize = 500;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const LANGUAGES: &str = "schemas/types";
pub(super) const GUIDS: &str = "schemas/guids";
/// The error codes for an unknown subject, version and schema. Any other 404 comes from a wrong URL or a proxy, and
/// says nothing about the schema.
const NOT_FOUND_CODES: [i64; 3] = [40401, 40402, 40403];
/// The extensions of a token that Confluent Cloud wants, each with its header.
const EXTENSION_HEADERS: [(&str, &str); 2] =
    [("logicalCluster", "target-sr-cluster"), ("identityPoolId", "Confluent-Identity-Pool-Id")];

pub struct RegistryClient {
    agent: Agent,
    urls: Vec<String>,
    /// The index of the address to ask first.
    current: AtomicUsize,
    /// The name and password, as basic authentication encodes them.
    token: Option<Secret>,
    bearer_tokens: Option<TokenSource>,
    pub(super) is_linkedin: bool,
    /// Whether the credentials have ever worked. After that, a refusal counts as an outage and is retried.
    has_authenticated: AtomicBool,
    /// A path that a LinkedIn registry has served. Its 404s look like a proxy's, so this path is fetched again to tell
    /// them apart.
    known_path: Mutex<Option<String>>,
}

pub(super) struct RegistryResponse<'a> {
    client: &'a RegistryClient,
    pub url: String,
    pub body: String,
    pub location: Option<String>,
    status: StatusCode,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    error_code: i64,
    message: String,
}

impl RegistryClient {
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
            bearer_tokens: registry.tokens.clone(),
            is_linkedin: framing == Framing::LinkedIn,
            has_authenticated: AtomicBool::new(false),
            known_path: Mutex::default(),
        }
    }

    /// Finds out whether the registry is there and takes the credentials.
    pub fn ping(&self) -> Result<()> {
        let response = self.send(if self.is_linkedin { "" } else { LANGUAGES }, None)?;
        if response.status == StatusCode::FORBIDDEN {
            return Err(response.fail_over(self.cause(&response)));
        }
        Ok(())
    }

    /// Like [`ping`](Self::ping), but also checks that the URL is really a registry's.
    pub fn identify(&self) -> Result<()> {
        if self.is_linkedin {
            return self.ping();
        }
        self.request(LANGUAGES, None, "its kinds of schema")?.parsed::<Vec<String>>()?;
        Ok(())
    }

    /// Whether a 404 came from a working registry that is too old for GUIDs. A bad record can cause such a request, if
    /// its first byte happens to mark a GUID.
    fn lacks_guids(&self, path: &str) -> bool {
        path.starts_with(GUIDS)
            && self.identify().is_ok()
            && self.send(path, None).is_ok_and(|again| again.status == StatusCode::NOT_FOUND)
    }

    /// Whether a 403 is about this path alone. If the registry refuses everything, the credentials have stopped working.
    fn denies_only(&self, path: &str) -> bool {
        !self.is_linkedin
            && path != LANGUAGES
            && self.identify().is_ok()
            && self.send(path, None).is_ok_and(|again| again.status == StatusCode::FORBIDDEN)
    }

    /// Whether a 404 came from a working LinkedIn registry, as far as that can be told.
    fn is_linkedin_not_found(&self, path: &str) -> bool {
        let status = |path| self.send(path, None).map(|response| response.status);
        let known = lock(&self.known_path).clone();
        known.as_deref().is_none_or(|known| {
            status(known).is_ok_and(|status| status.is_success())
                && status(path).is_ok_and(|again| again == StatusCode::NOT_FOUND)
        })
    }

    /// Gets a path, or posts `body` to it. `wanted` names the subject of the request in errors.
    pub(super) fn request(
        &self,
        path: &str,
        body: Option<&str>,
        wanted: &str,
    ) -> Result<RegistryResponse<'_>> {
        let response = self.send(path, body)?;
        if response.status.is_success() {
            if self.is_linkedin && body.is_none() && response.body.starts_with('{') {
                *lock(&self.known_path) = Some(path.to_owned());
            }
            return Ok(response);
        }
        let error_body: ErrorBody = serde_json::from_str(&response.body).unwrap_or_default();
        let (cause, url, wanted) = (self.cause(&response), response.url.clone(), wanted.to_owned());
        Err(match response.status.as_u16() {
            404 if (self.is_linkedin && self.is_linkedin_not_found(path))
                || NOT_FOUND_CODES.contains(&error_body.error_code)
                || self.lacks_guids(path) =>
            {
                RegistryError::Unknown { url, wanted }
            }
            400 | 403 | 405 | 409 | 422 if body.is_some() => {
                RegistryError::Rejected { url, wanted, cause }
            }
            403 if self.denies_only(path) => RegistryError::Denied { url, wanted, cause },
            _ => response.fail_over(format!("asked for {wanted}, {cause}")),
        })
    }

    /// Tries each address once, until one answers and accepts the credentials.
    fn send(&self, path: &str, body: Option<&str>) -> Result<RegistryResponse<'_>> {
        let first = self.current.load(Ordering::Relaxed);
        let mut tries_left = self.urls.len();
        loop {
            let index = (first + self.urls.len() - tries_left) % self.urls.len();
            tries_left -= 1;
            match self.send_to(&self.urls[index], path, body) {
                Ok(response) => {
                    self.current.store(index, Ordering::Relaxed);
                    self.has_authenticated.store(true, Ordering::Relaxed);
                    return Ok(response);
                }
                Err(error) if tries_left == 0 || !error.is_outage() => return Err(error),
                Err(_) => {}
            }
        }
    }

    fn send_to(&self, url: &str, path: &str, body: Option<&str>) -> Result<RegistryResponse<'_>> {
        let has_authenticated = self.has_authenticated.load(Ordering::Relaxed);
        let failure = |is_refusal: bool, cause: String| {
            let url = url.to_owned();
            if is_refusal && !has_authenticated {
                RegistryError::Refused { url, cause }
            } else {
                RegistryError::Unreachable { url, cause }
            }
        };
        let bearer =
            self.bearer_tokens.as_ref().map(|next| next()).transpose().map_err(|source| {
                if has_authenticated {
                    failure(true, source.to_string())
                } else {
                    RegistryError::NoToken { url: url.to_owned(), source }
                }
            })?;
        let response = self.exchange(url, path, body, bearer).map_err(|error| {
            let cause = error.to_string().trim_start_matches("io: ").to_owned();
            // OpenSSL reports a dropped connection in the same types as a refusal.
            let signs = ["certificate", "alert", "wrong version number"];
            failure(signs.iter().any(|sign| cause.contains(sign)), cause)
        })?;
        match response.status.as_u16() {
            403 if has_authenticated => Ok(response),
            401 | 403 => Err(failure(true, self.cause(&response))),
            300..=399 | 408 | 429 | 500.. => Err(failure(false, self.cause(&response))),
            _ => Ok(response),
        }
    }

    fn exchange(
        &self,
        url: &str,
        path: &str,
        body: Option<&str>,
        bearer: Option<BearerToken>,
    ) -> Result<RegistryResponse<'_>, ureq::Error> {
        let mut request = Request::builder().uri(if path.is_empty() {
            url.to_owned()
        } else {
            format!("{url}/{path}")
        });
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Basic {}", token.expose()));
        }
        if let Some(BearerToken { value, extensions }) = bearer {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", value.expose()));
            for (name, value) in extensions {
                if let Some((_, header)) = EXTENSION_HEADERS.iter().find(|(it, _)| *it == name) {
                    request = request.header(*header, value);
                }
            }
        }
        if self.is_linkedin {
            request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        } else {
            request = request
                .header(header::ACCEPT, format!("{MEDIA_TYPE}, application/json"))
                .header(header::CONTENT_TYPE, MEDIA_TYPE)
                // Without it, a registry may leave out what old clients would not understand.
                .header("Confluent-Accept-Unknown-Properties", "true");
        }
        let mut response = match body {
            Some(body) => self.agent.run(request.method("POST").body(body)?)?,
            None => self.agent.run(request.body(())?)?,
        };
        let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
        Ok(RegistryResponse {
            client: self,
            url: url.to_owned(),
            status: response.status(),
            location: location.map(str::to_owned),
            body: response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_string()?,
        })
    }

    fn cause(&self, response: &RegistryResponse<'_>) -> String {
        let error_body: ErrorBody = serde_json::from_str(&response.body).unwrap_or_default();
        // A secret that is cut in two would not be recognised later.
        let message = scrub(error_body.message);
        match message.chars().take(LONGEST_MESSAGE).collect::<String>() {
            message if message.is_empty() => format!("it answered {}", response.status),
            message => format!("it answered {} ({message})", response.status),
        }
    }
}

impl RegistryResponse<'_> {
    /// Parses the body. It may not be a registry's: while one is down, a proxy may answer with its own page.
    pub fn parsed<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|_| self.malformed())
    }

    pub fn malformed(&self) -> RegistryError {
        self.fail_over("its answer is not a registry's".to_owned())
    }

    /// Treats this response as an outage, and moves on to the next address.
    fn fail_over(&self, cause: String) -> RegistryError {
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
