//! The host's end of the control socket: a thread for each client.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::Duration;

use polybolt_core::plan::{Kind, Plan};
use polybolt_core::value::{fields, json};
use polybolt_core::{ComponentId, ControlCommand, Reply, StreamId, printable_json, scrub};

use super::wire::{ControlResponse, Envelope, HEARTBEAT, Request, VERSION, send, with_socket_path};
use crate::runtime::engine_handle::EngineHandle;
use crate::runtime::sampler::Sampler;
use crate::runtime::thread::spawn_auxiliary;

const MAX_CLIENTS: usize = 64;
const MAX_REQUEST_BYTES: u64 = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

struct ControlServer {
    plan: Arc<Plan>,
    sampler: Arc<Sampler>,
    engine: EngineHandle,
}

/// Opens the control socket in `folder`, and serves it for as long as the process lives.
pub(in crate::runtime) fn serve(
    folder: &Path,
    plan: Arc<Plan>,
    sampler: Arc<Sampler>,
    engine: EngineHandle,
) -> io::Result<()> {
    let listener = with_socket_path(folder, |path| {
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(listener)
    })?;
    let server = Arc::new(ControlServer { plan, sampler, engine });
    spawn_auxiliary("control", move || {
        for client in listener.incoming() {
            match client {
                Ok(client) if Arc::strong_count(&server) > MAX_CLIENTS => {
                    let why = format!("the host has {MAX_CLIENTS} clients, which is its limit");
                    send(&client, &ControlResponse::Refused(why)).ok();
                }
                Ok(client) => {
                    let server = Arc::clone(&server);
                    let handle = move || {
                        // An error means that the client has gone, so there is nobody to tell.
                        server.handle_client(&client).ok();
                    };
                    spawn_auxiliary("control client", handle).ok();
                }
                Err(_) => thread::sleep(HEARTBEAT),
            }
        }
    })
}

impl ControlServer {
    fn handle_client(&self, client: &UnixStream) -> io::Result<()> {
        client.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let mut line = Vec::new();
        BufReader::new(client.take(MAX_REQUEST_BYTES)).read_until(b'\n', &mut line)?;
        let last = match read_request(&line).and_then(|request| self.resolve(request)) {
            Ok(ResolvedRequest::Status { json }) => self.status(json)?,
            Ok(ResolvedRequest::Command(command)) => self.run_command(command, client)?,
            Err(why) => ControlResponse::Misused(why),
        };
        send(client, &last)
    }

    fn status(&self, json: bool) -> io::Result<ControlResponse> {
        let report = if self.sampler.sample() { self.sampler.store.report() } else { None };
        Ok(match report {
            None => ControlResponse::Refused("the run has ended".to_owned()),
            Some(report) if json => {
                ControlResponse::Done(printable_json(&serde_json::to_string(&report)?))
            }
            Some(report) => ControlResponse::Done(report.to_string()),
        })
    }

    /// Passes a command to the engine, streams its output to the client, and returns the last response.
    fn run_command(
        &self,
        command: ControlCommand,
        client: &UnixStream,
    ) -> io::Result<ControlResponse> {
        let replies = self.engine.command(command);
        let tapped_fields = match command {
            ControlCommand::Tap { component, stream, .. } => {
                Some(&self.plan.component(component).outputs[stream.0].fields)
            }
            _ => None,
        };
        loop {
            match (replies.next(HEARTBEAT), tapped_fields) {
                (Ok(Reply::Tuples(sample)), Some(names)) => {
                    for tuple in sample.iter() {
                        send(client, &ControlResponse::Output(self.tuple_as_json(names, tuple)))?;
                    }
                }
                (Ok(Reply::Done(_)) | Err(RecvTimeoutError::Disconnected), Some(_)) => {
                    return Ok(ControlResponse::Done(String::new()));
                }
                (Ok(Reply::Done(what)), None) => return Ok(ControlResponse::Done(what)),
                (Ok(Reply::Refused(why)), _) => {
                    return Ok(ControlResponse::Refused(scrub(why)));
                }
                (Err(RecvTimeoutError::Disconnected), None) => {
                    return Ok(ControlResponse::Refused("the run ended first".to_owned()));
                }
                (Ok(Reply::Tuples(_)), None) | (Err(RecvTimeoutError::Timeout), _) => {
                    send(client, &ControlResponse::Waiting)?
                }
            }
        }
    }

    /// A tuple as a file sink would write it.
    fn tuple_as_json(&self, names: &[String], tuple: &[u8]) -> String {
        let members = names.iter().zip(fields(tuple)).map(|(name, value)| {
            let mut member = Vec::new();
            json::write_text(name, &mut member);
            member.push(b':');
            json::export(value, &mut member);
            String::from_utf8_lossy(&member).into_owned()
        });
        printable_json(&scrub(format!("{{{}}}", Vec::from_iter(members).join(","))))
    }

    fn resolve(&self, request: Request) -> Result<ResolvedRequest, String> {
        let is_spout = |kind: &Kind| matches!(kind, Kind::Source(_) | Kind::Spout(_));
        let is_bolt = |kind: &Kind| matches!(kind, Kind::Bolt(_));
        let has_tuples =
            |kind: &Kind| is_spout(kind) || is_bolt(kind) || matches!(kind, Kind::BuiltIn);
        if let Request::Scale { bolt, .. } | Request::Restart { bolt } = &request
            && self.plan.iter().any(|(_, it)| it.name == *bolt && matches!(it.kind, Kind::BuiltIn))
        {
            return Err(format!("the bolt `{bolt}` is built in, and has no process"));
        }
        let spout =
            |name: Option<String>| name.map(|name| self.find("spout", &name, is_spout)).transpose();
        Ok(ResolvedRequest::Command(match request {
            Request::Status { json } => return Ok(ResolvedRequest::Status { json }),
            Request::Pause { spout: name } => ControlCommand::Pause(spout(name)?),
            Request::Resume { spout: name } => ControlCommand::Resume(spout(name)?),
            Request::Scale { bolt, count } => {
                ControlCommand::Scale(self.find("bolt", &bolt, is_bolt)?, count)
            }
            Request::Restart { bolt } => {
                ControlCommand::Restart(self.find("bolt", &bolt, is_bolt)?)
            }
            Request::Tap { component: name, stream, count, per_second } => {
                let component = self.find("spout or bolt", &name, has_tuples)?;
                let streams = &self.plan.component(component).outputs;
                let only =
                    streams.first().filter(|_| streams.len() == 1).map(|only| only.name.as_str());
                let wanted = stream.as_deref().or(only).unwrap_or("default");
                let named = streams
                    .iter()
                    .enumerate()
                    .map(|(index, stream)| (StreamId(index), stream.name.as_str()));
                ControlCommand::Tap {
                    component,
                    stream: choose(&name, "stream", wanted, named)?,
                    count,
                    per_second,
                }
            }
        }))
    }

    fn find(
        &self,
        what: &str,
        name: &str,
        is_wanted_kind: impl Fn(&Kind) -> bool,
    ) -> Result<ComponentId, String> {
        let candidates = self.plan.iter().filter(|(_, component)| is_wanted_kind(&component.kind));
        choose(
            &self.plan.name,
            what,
            name,
            candidates.map(|(id, component)| (id, component.name.as_str())),
        )
    }
}

/// A request whose names have been looked up in the plan.
enum ResolvedRequest {
    Status { json: bool },
    Command(ControlCommand),
}

/// The choice named `wanted`. The error lists the names that there are.
fn choose<'a, T>(
    owner: &str,
    what: &str,
    wanted: &str,
    choices: impl Iterator<Item = (T, &'a str)>,
) -> Result<T, String> {
    let mut others = Vec::new();
    for (choice, name) in choices {
        if name == wanted {
            return Ok(choice);
        }
        others.push(name);
    }
    let others = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
    Err(format!("{owner} has no {what} named `{wanted}`; it has: {others}"))
}

fn read_request(line: &[u8]) -> Result<Request, String> {
    let unreadable = |error| format!("the host cannot read the request: {error}");
    match serde_json::from_slice(line).map_err(unreadable)? {
        Envelope { version: VERSION, request } => {
            serde_json::from_value(request).map_err(unreadable)
        }
        Envelope { version, .. } => Err(format!(
            "the host knows version {VERSION} of the control protocol, not {version}: use the polybolt that it runs"
        )),
    }
}
