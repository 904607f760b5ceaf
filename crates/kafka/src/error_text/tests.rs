//! Each test makes the real librdkafka or OpenSSL say a phrase, with a server of its own on loopback.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use openssl::x509::{X509, X509Name};
use polybolt_config::Kafka;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaType::RD_KAFKA_PRODUCER;
use rdkafka::{ClientContext, TopicPartitionList};

use super::*;
use crate::background_close::close_in_background;
use crate::certificates::FILE_PROPERTIES;
use crate::native::MockBroker;
use crate::settings;

const TIMEOUT: Duration = Duration::from_secs(60);
const PLAIN_LOGIN: [(&str, &str); 4] = [
    ("security.protocol", "SASL_PLAINTEXT"),
    ("sasl.mechanism", "PLAIN"),
    ("sasl.username", "user"),
    ("sasl.password", "password"),
];

/// Keeps a client's errors with their codes, and its log lines about failed connections with none.
#[derive(Default)]
struct Recorder(Mutex<Vec<(Option<Code>, String)>>);

impl ClientContext for Recorder {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        if is_connection_failure(facility) {
            self.0.lock().unwrap().push((None, line.to_owned()));
        }
    }

    fn error(&self, error: ClientError, reason: &str) {
        self.0.lock().unwrap().push((error.rdkafka_error_code(), reason.to_owned()));
    }
}

impl ConsumerContext for Recorder {}

struct TestClient(BaseConsumer<Recorder>);

impl TestClient {
    fn connect(address: &str, properties: &[(&str, &str)]) -> Self {
        let config = settings::consumer(&kafka(address, properties), None);
        Self(config.create_with_context(Recorder::default()).unwrap())
    }

    /// Waits for a message that is `wanted`, and returns it.
    fn await_message(&self, wanted: impl Fn(Option<Code>, &str) -> bool) -> String {
        let began = Instant::now();
        loop {
            self.0.poll(Duration::from_millis(20));
            let messages = self.0.context().0.lock().unwrap().clone();
            if let Some((_, text)) = messages.iter().find(|(code, text)| wanted(*code, text)) {
                return text.clone();
            }
            assert!(began.elapsed() < TIMEOUT, "it is not among {messages:#?}");
        }
    }

    fn await_error(&self, wanted: Code) -> String {
        self.await_message(|code, _| code == Some(wanted))
    }

    fn await_log(&self, wanted: impl Fn(&str) -> bool) -> String {
        self.await_message(|code, text| code.is_none() && wanted(text))
    }
}

fn kafka(address: &str, properties: &[(&str, &str)]) -> Kafka {
    let properties = properties.iter().map(|&(name, value)| (name.into(), value.into()));
    Kafka { brokers: address.to_owned(), properties: properties.collect(), ..Kafka::default() }
}

/// Serves each connection to a new port with `serve`, and returns the address.
fn listen(serve: impl Fn(&mut TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // The client may hang up first.
            serve(&mut stream).ok();
        }
    });
    address
}

/// Reads one Kafka request, and returns its correlation id.
fn read_request(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut request = vec![0; u32::from_be_bytes(size) as usize];
    stream.read_exact(&mut request)?;
    Ok(request[4..8].to_vec())
}

fn answer_request(stream: &mut TcpStream, body: &[u8]) -> io::Result<()> {
    let response = [&read_request(stream)?, body].concat();
    stream.write_all(&(response.len() as u32).to_be_bytes())?;
    stream.write_all(&response)
}

/// Answers ApiVersions, the first request of every connection.
fn answer_versions(stream: &mut TcpStream) -> io::Result<()> {
    let (metadata, sasl_handshake, api_versions, sasl_authenticate) = (3, 17, 18, 36);
    let newest = [(metadata, 12), (sasl_handshake, 1), (api_versions, 3), (sasl_authenticate, 1)];
    // No error, and the length of a compact array.
    let mut body = vec![0, 0, newest.len() as u8 + 1];
    for (key, version) in newest {
        body.extend([0, key, 0, 0, 0, version, 0]);
    }
    // No throttling, and no tagged fields.
    body.extend([0; 5]);
    answer_request(stream, &body)
}

fn stay_silent(stream: &mut TcpStream) -> io::Result<()> {
    io::copy(stream, &mut io::sink())?;
    Ok(())
}

fn hang_up_after_a_request(stream: &mut TcpStream) -> io::Result<()> {
    read_request(stream)?;
    Ok(())
}

fn self_signed(name: &str) -> (X509, PKey<Private>) {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
    let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
    let mut subject = X509Name::builder().unwrap();
    subject.append_entry_by_nid(Nid::COMMONNAME, name).unwrap();
    let subject = subject.build();
    let mut certificate = X509::builder().unwrap();
    certificate.set_subject_name(&subject).unwrap();
    certificate.set_issuer_name(&subject).unwrap();
    certificate.set_not_before(&Asn1Time::days_from_now(0).unwrap()).unwrap();
    certificate.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
    certificate.set_pubkey(&key).unwrap();
    certificate.sign(&key, MessageDigest::sha256()).unwrap();
    (certificate.build(), key)
}

/// Answers no sooner than over a real network. librdkafka gives an instant TLS failure another code.
fn await_client_hello(stream: &TcpStream) -> io::Result<()> {
    stream.peek(&mut [0])?;
    thread::sleep(Duration::from_millis(200));
    Ok(())
}

/// A TLS server that wants a client certificate, and trusts none.
fn listen_with_tls() -> String {
    let (certificate, key) = self_signed("broker");
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    acceptor.set_certificate(&certificate).unwrap();
    acceptor.set_private_key(&key).unwrap();
    acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    let acceptor = acceptor.build();
    listen(move |stream| {
        await_client_hello(stream)?;
        assert!(acceptor.accept(&mut *stream).is_err());
        // Closing with bytes unread would reset the connection, and the alert might be lost.
        stay_silent(stream)
    })
}

fn rejection_of(properties: &[(&str, &str)]) -> String {
    let config = settings::producer(&kafka("", properties));
    settings::check(config, RD_KAFKA_PRODUCER).unwrap_err().to_string()
}

#[test]
fn a_failed_connection_is_split_into_its_address_and_cause() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for protocol in ["PLAINTEXT", "SSL"] {
        let client = TestClient::connect(&closed, &[("security.protocol", protocol)]);

        for failure in
            [client.await_log(|_| true), client.await_error(Code::BrokerTransportFailure)]
        {
            assert_eq!(split_failure(&failure), Some((&*closed, "Connection refused")));
            assert!(!is_closed_by_peer(&failure) && !is_request_timeout(&failure));
            assert!(!was_connected(&failure));
        }
    }
}

#[test]
fn a_coordinator_s_failure_gives_its_address_and_not_its_role() {
    // A client has two connections to the broker. If the other one fails first, it may give up its coordinator, whose
    // line then has no address. That is a race inside librdkafka, so the broker is stopped again until it is won.
    assert!((0..30).any(|_| coordinator_fails_with_its_address()));
}

fn coordinator_fails_with_its_address() -> bool {
    let broker = MockBroker::start().unwrap();
    broker.create_topic("t", 1).unwrap();
    let address = broker.address();
    let client = TestClient::connect(&address, &[("group.id", "g")]);
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition("t", 0);
    // The coordinator answers this, so the client connects to it.
    client.0.committed_offsets(partitions, TIMEOUT).unwrap();

    drop(broker);

    // By the time that a new connection is refused, the old ones have been reported.
    client.await_log(|line| line.contains("Connection refused"));
    let has_address = client.0.context().0.lock().unwrap().iter().any(|(_, line)| {
        line.starts_with("GroupCoordinator")
            && split_failure(line).is_some_and(|(found, _)| found == address)
    });
    close_in_background(client);
    has_address
}

#[test]
fn a_server_that_hangs_up_has_closed_the_connection() {
    let client = TestClient::connect(&listen(hang_up_after_a_request), &[]);

    let failure = client.await_log(|_| true);

    assert!(is_closed_by_peer(split_failure(&failure).unwrap().1), "{failure}");
}

#[test]
fn a_broker_that_stops_answering_makes_requests_time_out() {
    let address = listen(|stream| answer_versions(stream).and_then(|()| stay_silent(stream)));
    // librdkafka logs this disconnect only when it is debugging.
    let client =
        TestClient::connect(&address, &[("socket.timeout.ms", "1200"), ("debug", "broker")]);

    client.await_log(|line| {
        was_connected(line)
            && split_failure(line).is_some_and(|(_, cause)| is_request_timeout(cause))
    });
}

#[test]
fn a_sign_in_is_interrupted_if_the_broker_hangs_up_or_stays_silent() {
    for then in [hang_up_after_a_request, stay_silent] {
        let address = listen(move |stream| answer_versions(stream).and_then(|()| then(stream)));
        let properties = [&PLAIN_LOGIN[..], &[("socket.timeout.ms", "1200")]].concat();

        let failure = TestClient::connect(&address, &properties).await_error(Code::Authentication);

        assert!(is_interrupted_sign_in(&failure), "{failure}");
    }
}

#[test]
fn a_sign_in_that_the_broker_refuses_is_not_interrupted() {
    let unsupported_mechanism = [0, 33, 0, 0, 0, 0];
    let address = listen(move |stream| {
        answer_versions(stream)?;
        answer_request(stream, &unsupported_mechanism)?;
        stay_silent(stream)
    });

    let failure = TestClient::connect(&address, &PLAIN_LOGIN).await_error(Code::Authentication);

    assert!(!is_interrupted_sign_in(&failure), "{failure}");
}

#[test]
fn a_broker_that_is_not_trusted_is_a_failure_about_a_certificate() {
    let client = TestClient::connect(&listen_with_tls(), &[("security.protocol", "SSL")]);

    let failure = client.await_error(Code::SSL);

    assert!(is_about_a_certificate(&failure) && !is_certificate_alert(&failure), "{failure}");
}

#[test]
fn a_server_that_speaks_no_tls_is_no_failure_about_a_certificate() {
    let address = listen(|stream| {
        await_client_hello(stream)?;
        stream.write_all(b"this is not TLS")?;
        stay_silent(stream)
    });

    let failure =
        TestClient::connect(&address, &[("security.protocol", "SSL")]).await_error(Code::SSL);

    assert!(!is_about_a_certificate(&failure), "{failure}");
}

#[test]
fn a_missing_or_unknown_client_certificate_brings_an_alert() {
    let (certificate, key) = self_signed("client");
    let certificate = String::from_utf8(certificate.to_pem().unwrap()).unwrap();
    let key = String::from_utf8(key.private_key_to_pem_pkcs8().unwrap()).unwrap();
    let missing = [("security.protocol", "SSL"), ("enable.ssl.certificate.verification", "false")];
    let unknown =
        [missing, [("ssl.certificate.pem", &certificate), ("ssl.key.pem", &key)]].concat();

    for properties in [&missing[..], &unknown] {
        TestClient::connect(&listen_with_tls(), properties).await_log(is_certificate_alert);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_found_by_the_name_of_its_property() {
    let folder = tempfile::tempdir().unwrap();
    let absent = folder.path().join("absent").display().to_string();
    for property in FILE_PROPERTIES {
        let rejection = rejection_of(&[
            ("security.protocol", "SSL"),
            ("ssl.keystore.password", "password"),
            (property, &absent),
        ]);

        assert!(rejection.contains(&format!("{property}: cannot read {absent}")), "{rejection}");
    }
}

#[test]
fn a_value_that_is_invalid_is_not_quoted() {
    assert_eq!(
        rejection_of(&[("security.protocol", "hunter2")]),
        r#"bad Kafka properties: Invalid value for configuration property "security.protocol""#
    );
    assert_eq!(
        rejection_of(&[("debug", "broker,hunter2")]),
        r#"bad Kafka properties: Invalid value for configuration property "debug""#
    );
}
