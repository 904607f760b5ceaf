//! A URL's certificates, in the form that each client library takes.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode, SslVersion};
use openssl::stack::Stack;
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use polybolt_config::{Server, SqlTls, TlsMode};
use polybolt_core::{Secret, decoded};
use postgres_openssl::MakeTlsConnector;
use tempfile::NamedTempFile;

use crate::error::{ErrorClass, Result, SqlError};

struct Identity {
    certificate: X509,
    issuers: Vec<X509>,
    key: PKey<Private>,
}

fn unusable<E: Display>(path: &Path) -> impl FnOnce(E) -> SqlError {
    |why| SqlError::Tls { path: path.display().to_string(), why: why.to_string() }
}

impl From<ErrorStack> for SqlError {
    fn from(error: ErrorStack) -> Self {
        Self::new(ErrorClass::Auth, format!("cannot set up TLS: {error}"))
    }
}

fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let mut pem = Vec::new();
    File::open(path)
        .and_then(|file| decoded(file).read_to_end(&mut pem))
        .map_err(unusable(path))?;
    Ok(pem)
}

/// Never empty.
fn certificates(path: &Path) -> Result<Vec<X509>> {
    match X509::stack_from_pem(&read_pem(path)?) {
        Ok(none) if none.is_empty() => Err(unusable(path)("it holds no PEM certificate")),
        found => found.map_err(unusable(path)),
    }
}

fn identity(tls: &SqlTls) -> Result<Option<Identity>> {
    let Some((chain, key)) = &tls.identity else { return Ok(None) };
    let mut issuers = certificates(chain)?;
    // Given no password at all, OpenSSL would ask the terminal for one.
    let password = tls.key_password.as_ref().map_or("", Secret::expose).replace('\0', "");
    let pem = read_pem(key)?;
    let key = PKey::private_key_from_pem_passphrase(&pem, password.as_bytes())
        .map_err(|_| unusable(key)("it holds no PEM key, or `sslpassword` does not open it"))?;
    Ok(Some(Identity { certificate: issuers.remove(0), issuers, key }))
}

pub fn for_postgres(server: &Server) -> Result<MakeTlsConnector> {
    let tls = &server.tls;
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    postgres_openssl::set_postgresql_alpn(&mut builder)?;
    let version = |name| match server.option(name)? {
        "TLSv1" => Some(SslVersion::TLS1),
        "TLSv1.1" => Some(SslVersion::TLS1_1),
        "TLSv1.2" => Some(SslVersion::TLS1_2),
        _ => Some(SslVersion::TLS1_3),
    };
    builder
        .set_min_proto_version(version("ssl_min_protocol_version").or(Some(SslVersion::TLS1_2)))?;
    builder.set_max_proto_version(version("ssl_max_protocol_version"))?;
    if tls.mode < TlsMode::VerifyCa && tls.roots.is_none() {
        builder.set_verify(SslVerifyMode::NONE);
    } else if let Some(path) = &tls.roots {
        let mut roots = X509StoreBuilder::new()?;
        for root in certificates(path)? {
            roots.add_cert(root)?;
        }
        builder.set_cert_store(roots.build());
    }
    if let Some(Identity { certificate, issuers, key }) = identity(tls)? {
        builder.set_certificate(&certificate)?;
        builder.set_private_key(&key)?;
        for issuer in issuers {
            builder.add_extra_chain_cert(issuer)?;
        }
    }
    let mut connector = MakeTlsConnector::new(builder.build());
    let (mode, names_the_host) = (tls.mode, server.option("sslsni") != Some("0"));
    connector.set_callback(move |connection, _| {
        connection.set_use_server_name_indication(names_the_host);
        connection.set_verify_hostname(mode == TlsMode::VerifyFull);
        Ok(())
    });
    Ok(connector)
}

/// The client reads an identity only from a PKCS #12 file, which must be kept until it has connected.
pub fn for_mysql(tls: &SqlTls) -> Result<(mysql::SslOpts, Option<NamedTempFile>)> {
    if let Some(path) = &tls.roots {
        // The client reads the file itself. Reading it here first gives an error that names it.
        certificates(path)?;
    }
    let options = mysql::SslOpts::default()
        .with_root_cert_path(tls.roots.clone())
        .with_danger_accept_invalid_certs(tls.mode < TlsMode::VerifyCa)
        .with_danger_skip_domain_validation(tls.mode < TlsMode::VerifyFull);
    let Some(Identity { certificate, issuers, key }) = identity(tls)? else {
        return Ok((options, None));
    };
    let mut random = [0; 16];
    openssl::rand::rand_bytes(&mut random)?;
    let password = u128::from_le_bytes(random).to_string();
    let mut chain = Stack::new()?;
    for issuer in issuers {
        chain.push(issuer)?;
    }
    let archive = Pkcs12::builder().pkey(&key).cert(&certificate).ca(chain).build2(&password)?;
    let file = NamedTempFile::new().map_err(unusable(&std::env::temp_dir()))?;
    fs::write(&file, archive.to_der()?).map_err(unusable(file.path()))?;
    let identity = mysql::ClientIdentity::new(file.path().to_owned()).with_password(password);
    Ok((options.with_client_identity(Some(identity)), Some(file)))
}
