//! A format's `registry`: addresses, credentials and certificates.

use std::sync::Arc;

use openssl::pkey::PKey;
use openssl::x509::X509;
use percent_encoding::percent_decode_str;
use polybolt_core::Secret;
use polybolt_formats::{BearerToken, Registry, TokenSource};
use url::Url;

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::Diagnostic;
use crate::keys;

impl Checker<'_> {
    /// A URL, or a map with one.
    pub fn registry(&mut self, setting: Setting<'_>) -> Option<Registry> {
        if setting.node.entries().is_none() {
            return self.addresses(setting);
        }
        let map = self.nested_map(setting, &keys::REGISTRY);
        let registry = self.required(&map, "url").and_then(|url| self.addresses(url));
        let credentials = self.both(&map, "username", "password").and_then(|(name, password)| {
            Some((self.text(name)?.to_owned(), Secret::new(self.any_text(password)?)))
        });
        let authorities = map.get("ca").and_then(|file| self.certificates(file));
        let identity = self.both(&map, "cert", "key").and_then(|(chain, key)| {
            let password = map.get("key_password").and_then(|password| self.text(password));
            self.identity(chain, key, password.unwrap_or_default())
        });
        let tokens = self.bearer_tokens(&map);
        let registry = registry?;
        let password =
            (credentials.is_some() || registry.credentials.is_some()).then_some("password");
        let given = ["token", "oauth"].into_iter().filter(|key| map.get(key).is_some());
        if let [first, second, ..] = password.into_iter().chain(given).collect::<Vec<_>>()[..] {
            let at = map.get(second).map_or(map.node.key_at, |setting| setting.node.key_at);
            self.report.error(
                at,
                format!("`{second}` cannot be used with `{first}`"),
                "keep one way to sign in",
            );
        }
        if let Some(needless) = map.get("ca").or(map.get("cert"))
            && !registry.urls.iter().all(|url| url.starts_with("https:"))
        {
            let message = format!("`{}` needs a URL that starts with `https://`", needless.key);
            self.report.add(Diagnostic::error(needless.node.key_at, message));
        }
        Some(Registry {
            credentials: credentials.or(registry.credentials),
            authorities: authorities.iter().flatten().filter_map(|ca| ca.to_der().ok()).collect(),
            identity,
            tokens,
            urls: registry.urls,
        })
    }

    fn bearer_tokens(&mut self, map: &CheckedMap<'_>) -> Option<TokenSource> {
        if let Some(oauth) = map.get("oauth") {
            let command = self.token_command(oauth)?;
            return self.outside.tokens(command);
        }
        let setting = map.get("token")?;
        let token =
            Some(self.text(setting)?).filter(|it| it.bytes().all(|it| it.is_ascii_graphic()));
        // The text is not shown.
        let error = || Diagnostic::error(setting.node.at, "a `token` must be all visible ASCII");
        let token = Secret::new(self.or_report(token, error)?);
        Some(Arc::new(move || Ok(BearerToken { value: token.clone(), extensions: Vec::new() })))
    }

    /// Two keys that come together or not at all.
    fn both<'n>(
        &mut self,
        map: &CheckedMap<'n>,
        first: &'static str,
        second: &'static str,
    ) -> Option<(Setting<'n>, Setting<'n>)> {
        map.get(first).or(map.get(second))?;
        self.required(map, first).zip(self.required(map, second))
    }

    fn addresses(&mut self, setting: Setting<'_>) -> Option<Registry> {
        let lists = collect_all(setting.each().map(|item| {
            let urls = split_urls(self.text(item)?).map(address).collect::<Option<Vec<_>>>();
            // The text is not shown, since it may hold a password.
            self.or_report(urls, || {
                Diagnostic::error(item.node.at, "the registry's address is not an HTTP URL").suggest(
                    "write it like `https://registry:8081`; in a password, `/`, `?` and `#` are \
                     `%2F`, `%3F` and `%23`",
                )
            })
        }))?;
        let (urls, credentials): (Vec<_>, Vec<_>) = lists.concat().into_iter().unzip();
        let credentials = credentials
            .into_iter()
            .flatten()
            .next()
            .map(|(name, password)| (name, Secret::new(password)));
        let registry = Registry { urls, credentials, ..Registry::default() };
        self.or_report(Some(registry).filter(|registry| !registry.urls.is_empty()), || {
            setting.must_be("a URL")
        })
    }

    fn certificates(&mut self, setting: Setting<'_>) -> Option<Vec<X509>> {
        let text = self.file_text(setting)?;
        let found = X509::stack_from_pem(text.as_bytes()).ok().filter(|all| !all.is_empty());
        self.or_report(found, || setting.must_be("a file of certificates in PEM"))
    }

    fn identity(
        &mut self,
        chain: Setting<'_>,
        key: Setting<'_>,
        password: &str,
    ) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
        let (chain, text) = self.certificates(chain).zip(self.file_text(key))?;
        // With no password at all, OpenSSL would ask for one on the terminal.
        let private = PKey::private_key_from_pem_passphrase(text.as_bytes(), password.as_bytes());
        let private = private
            .ok()
            .filter(|private| chain[0].public_key().is_ok_and(|public| public.public_eq(private)));
        let pem =
            self.or_report(private.and_then(|key| key.private_key_to_pem_pkcs8().ok()), || {
                let error = key.must_be("a file with the private key of `cert`, in PEM");
                error.suggest("an encrypted key needs its `key_password`")
            })?;
        Some((chain.iter().filter_map(|certificate| certificate.to_der().ok()).collect(), pem))
    }
}

/// Splits at each comma that is followed by a URL. Any other comma may be part of a password.
fn split_urls(text: &str) -> impl Iterator<Item = &str> {
    let starts_url = |at: &usize| {
        ["http://", "https://"].iter().any(|start| text[at + 1..].trim_start().starts_with(start))
    };
    let commas = text.match_indices(',').map(|(at, _)| at).filter(starts_url);
    commas
        .chain([text.len()])
        .scan(0, |start, end| Some(text[std::mem::replace(start, end + 1)..end].trim()))
}

/// Splits a URL into its address and its credentials.
fn address(text: &str) -> Option<(String, Option<(String, String)>)> {
    let mut url = Url::parse(text).ok().filter(|url| {
        // An `@` further on is the end of a password that has a `/` in it.
        matches!(url.scheme(), "http" | "https")
            && url.query().or(url.fragment()).is_none()
            && !url.path().contains('@')
    })?;
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let credentials = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    let has_credentials = credentials != Default::default();
    Some((url.as_str().trim_end_matches('/').to_owned(), has_credentials.then_some(credentials)))
}
