use std::path::Path;

use polybolt_core::Secret;

use super::url::{UrlError, parse};
use super::*;

fn server(url: &str) -> Server {
    match parse(url, Path::new("/app")) {
        Ok(Database::Postgres(server) | Database::Mysql(server)) => server,
        other => panic!("{url}: {other:?}"),
    }
}

#[test]
fn a_file_is_found_from_the_topologys_folder() {
    for (url, path) in [
        ("sqlite:a b.db", "/app/a b.db"),
        ("sqlite://./a.db", "/app/a.db"),
        ("SQLite:/data/a.db", "/data/a.db"),
        ("sqlite:///data/a.db", "/data/a.db"),
    ] {
        assert_eq!(parse(url, Path::new("/app")), Ok(Database::Sqlite(path.into())));
    }
}

#[test]
fn a_password_may_be_escaped_or_not() {
    for password in ["a@b", "a/b#c", "a:b?c", "a?b=c@", "100%", "é x"] {
        let escaped = percent_encoding::percent_encode(
            password.as_bytes(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        for written in [password.to_owned(), escaped.to_string()] {
            for tail in ["", "?application_name=me@here"] {
                let found = server(&format!("postgresql://me@home:{written}@db:6432/shop{tail}"));
                assert_eq!(found.user.as_deref(), Some("me@home"));
                assert_eq!(found.password.as_ref().map(Secret::expose), Some(password));
                assert_eq!(found.hosts, [("db".into(), 6432)]);
                assert_eq!(found.database.as_deref(), Some("shop"));
            }
        }
    }
}

#[test]
fn no_part_of_a_password_among_the_parameters_is_taken_for_the_host() {
    for first in ["sslmode=require", "sslMode=REQUIRED", "USER=me"] {
        let found = server(&format!("mysql://db/shop?{first}&password=p@ss"));
        assert_eq!(found.hosts, [("db".into(), 3306)]);
        assert_eq!(found.password.as_ref().map(Secret::expose), Some("p@ss"));
    }
}

#[test]
fn hosts_are_named_with_their_ports() {
    for (url, shown) in [
        ("postgres://u:p@a,[::1],b:7/d", "PostgreSQL at a:5432,[::1]:5432,b:7"),
        ("postgres://%2Frun%2Fpg/d", "PostgreSQL at /run/pg"),
        ("postgres://a:7/d?host=b", "PostgreSQL at b:7"),
        ("postgres://a:7,b:/d?port=8", "PostgreSQL at a:8,b:8"),
        ("postgres:///d?host=a,::1&port=7,", "PostgreSQL at a:7,[::1]:5432"),
        ("postgres:///d?host=/cloudsql/shop:eu:db", "PostgreSQL at /cloudsql/shop:eu:db"),
        ("postgres://%2Frun%2Fa%3Ab/d", "PostgreSQL at /run/a:b"),
        ("postgres://:7/d?hostaddr=127.0.0.1", "PostgreSQL at 127.0.0.1:7"),
        ("mariadb://[::1]:7", "MySQL at [::1]:7"),
        ("mysql://a/d?socket=/run/my", "MySQL at /run/my"),
    ] {
        assert_eq!(parse(url, Path::new("/")).unwrap().to_string(), shown);
    }
}

#[test]
fn naming_an_issuer_has_it_checked() {
    for (query, mode) in [
        ("", TlsMode::Prefer),
        ("ssl-mode=REQUIRED", TlsMode::Require),
        ("sslrootcert=ca.pem", TlsMode::VerifyCa),
        ("sslmode=require&ssl_ca=ca.pem", TlsMode::VerifyCa),
        ("sslmode=disable&sslrootcert=ca.pem", TlsMode::Disable),
        ("ssl=true", TlsMode::Require),
        ("sslmode=require&sslrootcert=", TlsMode::Require),
        ("sslrootcert=system", TlsMode::VerifyFull),
        ("sslmode=require&sslrootcert=system", TlsMode::VerifyFull),
    ] {
        assert_eq!(server(&format!("postgres://h/d?{query}")).tls.mode, mode, "{query}");
    }
}

#[test]
fn a_url_that_cannot_work_is_refused() {
    for (url, error) in [
        ("jdbc:postgresql://h/d", UrlError::Scheme),
        ("data.db", UrlError::Scheme),
        ("sqlite::memory:", UrlError::NoFile),
        ("postgres:///d", UrlError::NoHost),
        ("postgres://user:word/d", UrlError::Port),
        ("mysql://a,b/d", UrlError::SeveralHosts),
        ("mysql://a/%ff", UrlError::Escape),
        ("mysql://a/d?sslmode=yes", UrlError::TlsMode),
        ("postgres://a,b,c/d?port=1,2", UrlError::PortCount),
        ("postgres://a,b/d?hostaddr=127.0.0.1", UrlError::HostAddress),
        (
            "postgres://a/d?gssencmode=require",
            UrlError::Word("gssencmode", "disable, prefer".into()),
        ),
        (
            "postgres://a/d?sslnegotiation=direct",
            UrlError::WeakTlsMode("sslnegotiation=direct", "require"),
        ),
        (
            "postgres://a/d?sslrootcert=system&sslmode=prefer",
            UrlError::WeakTlsMode("sslrootcert=system", "verify-full"),
        ),
        ("mysql://a/d?sslcert=me.pem", UrlError::HalfIdentity),
    ] {
        assert_eq!(parse(url, Path::new("/")), Err(error), "{url}");
    }
    let unknown = parse("mysql://a/d?user=me&tls=true", Path::new("/"));
    assert!(matches!(unknown, Err(UrlError::Parameter(2, _))));
}
