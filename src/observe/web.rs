//! What `--listen` serves. It only reads stored samples, so no request reaches the engine.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;
use std::{future, io, thread};

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use include_dir::{Dir, include_dir};
use polybolt_core::printable;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::access::{Access, PageToken, Refusal};
use super::store::SampleStore;

/// Clients must not use up the descriptors that children need.
const MAX_CONNECTIONS: usize = 256;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 32 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/observe/page");
const TEXT: &str = "text/plain; charset=utf-8";
const FILE_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".svg", "image/svg+xml"),
];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const CHALLENGE: &str = r#"Basic realm="polybolt", charset="UTF-8""#;
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
    (header::ALLOW, "GET, HEAD"),
];

/// The server of the page, the metrics and the health probes. It is bound first, and serves once the run starts.
pub struct WebServer {
    listener: TcpListener,
    access: Access,
}

impl WebServer {
    /// `address` is `HOST:PORT`. The page is also shown under the given `names`.
    pub fn bind(address: &str, names: &[String], token: Option<PageToken>) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let names = names.iter().map(String::as_str).chain([address]);
        Ok(Self { access: Access::new(listener.local_addr()?.ip(), names, token), listener })
    }

    /// Logs its address, and serves on a thread of its own for as long as the process lives.
    pub fn serve(self, store: Arc<SampleStore>) -> io::Result<()> {
        let address = self.listener.local_addr()?;
        if self.access.is_page_off() {
            tracing::info!("the probes and metrics are at http://{address}/ and {}", page_is_off());
        } else {
            tracing::info!("the page is at http://{address}/");
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener =
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        let shared = Arc::new((self.access, store));
        let accept = async move {
            loop {
                match listener.accept().await {
                    Ok(_) if Arc::strong_count(&shared) > MAX_CONNECTIONS => {}
                    Ok((stream, _)) => {
                        let shared = Arc::clone(&shared);
                        let service = service_fn(move |request| {
                            future::ready(Ok::<_, Infallible>(respond(
                                &shared.0, &shared.1, &request,
                            )))
                        });
                        let connection = http1::Builder::new()
                            .keep_alive(false)
                            .half_close(true)
                            .max_buf_size(MAX_HEADER_BYTES)
                            .serve_connection(TokioIo::new(stream), service);
                        tokio::spawn(timeout(CONNECTION_TIMEOUT, connection));
                    }
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                }
            }
        };
        thread::Builder::new().name("page".to_owned()).spawn(move || runtime.block_on(accept))?;
        Ok(())
    }
}

fn page_is_off() -> String {
    format!("the page is off: beyond loopback it needs a token in {}", PageToken::VARIABLE)
}

fn respond<T>(access: &Access, store: &SampleStore, request: &Request<T>) -> Response<String> {
    let path = request.uri().path();
    let (status, kind, body) = match access.check(path, request.headers()) {
        Err(Refusal::PageIsOff) => plain(StatusCode::FORBIDDEN, &page_is_off()),
        Err(Refusal::UnknownName) => plain(
            StatusCode::FORBIDDEN,
            "this host does not go by that name; --allow-host adds one",
        ),
        Err(Refusal::NoToken) => {
            let how = format!("send {} as the password, or as a bearer token", PageToken::VARIABLE);
            plain(StatusCode::UNAUTHORIZED, &how)
        }
        Ok(()) if matches!(*request.method(), Method::GET | Method::HEAD) => route(store, path),
        Ok(()) => plain(StatusCode::METHOD_NOT_ALLOWED, "nothing can be changed from here"),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let challenge =
        (status == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, CHALLENGE));
    let headers = HEADERS.into_iter().chain([(header::CONTENT_TYPE, kind)]).chain(challenge);
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The status, the content type and the body.
type ResponseParts = (StatusCode, &'static str, String);

fn route(store: &SampleStore, path: &str) -> ResponseParts {
    let probe = |problem: Option<String>| match problem {
        Some(why) => plain(StatusCode::SERVICE_UNAVAILABLE, &why),
        None => plain(StatusCode::OK, "ok"),
    };
    let measured = |kind, body: Option<String>| match body {
        Some(body) => (StatusCode::OK, kind, body),
        None => plain(StatusCode::SERVICE_UNAVAILABLE, "starting"),
    };
    match path {
        "/healthz" => probe(store.why_unhealthy()),
        "/readyz" => probe(store.why_unready()),
        "/metrics" => measured("text/plain; version=0.0.4; charset=utf-8", store.metrics()),
        "/status.json" => measured("application/json", store.report().and_then(json)),
        "/history.json" => measured("application/json", json(store.points())),
        "/" => route(store, "/index.html"),
        _ => file(path).unwrap_or_else(|| plain(StatusCode::NOT_FOUND, "there is no such page")),
    }
}

fn file(path: &str) -> Option<ResponseParts> {
    let (_, kind) = FILE_TYPES.iter().find(|(ending, _)| path.ends_with(ending))?;
    let text = PAGE.get_file(path.strip_prefix('/')?)?.contents_utf8()?;
    Some((StatusCode::OK, kind, text.to_owned()))
}

fn json(value: impl Serialize) -> Option<String> {
    serde_json::to_string(&value).ok()
}

fn plain(status: StatusCode, text: &str) -> ResponseParts {
    (status, TEXT, printable(text) + "\n")
}
