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

use super::{Answer, Envelope, HEARTBEAT, Request, VERSION, at_socket, send};
use crate::runtime::desk::Line;
use crate::runtime::monitor::{Sampler, spawn};

const MOST_CLIENTS: usize = 64;
const LONGEST_REQUEST: u64 = 16 << 10;
const REQUEST_WAIT: Duration = Duration::from_secs(10);

struct Server {
    plan: Arc<Plan>,
    sampler: Arc<Sampler>,
    line: Line,
}

pub fn serve(folder: &Path, plan: Arc<Plan>, sampler: Arc<Sampler>, line: Line) -> io::Result<()> {
    let listener = at_socket(folder, |path| {
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600)).map(|()| listener)
    })?;
    let server = Arc::new(Server { plan, sampler, line });
    spawn("control", move || {
        for client in listener.incoming() {
            match client {
                Ok(client) if Arc::strong_count(&server) > MOST_CLIENTS => {
                    let why = format!("the host has {MOST_CLIENTS} clients, which is its limit");
                    send(&client, &Answer::Refused(why)).ok();
                }
                Ok(client) => {
                    let server = Arc::clone(&server);
                    // A client that has gone needs no answer.
                    spawn("control client", move || drop(server.attend(&client))).ok();
                }
                Err(_) => thread::sleep(HEARTBEAT),
            }
        }
    })
}

impl Server {
    fn attend(&self, client: &UnixStream) -> io::Result<()> {
        client.set_read_timeout(Some(REQUEST_WAIT))?;
        let mut line = Vec::new();
        BufReader::new(client.take(LONGEST_REQUEST)).read_until(b'\n', &mut line)?;
        let last = match read_request(&line).and_then(|request| self.resolve(request)) {
            Ok(Job::Status { json }) => self.status(json)?,
            Ok(Job::Command(command)) => self.carry_out(command, client)?,
            Err(why) => Answer::Misused(why),
        };
        send(client, &last)
    }

    fn status(&self, json: bool) -> io::Result<Answer> {
        Ok(match self.sampler.sample().then(|| self.sampler.board.report()).flatten() {
            None => Answer::Refused("the run has ended".to_owned()),
            Some(report) if json => Answer::Done(printable_json(&serde_json::to_string(&report)?)),
            Some(report) => Answer::Done(report.to_string()),
        })
    }

    fn carry_out(&self, command: ControlCommand, client: &UnixStream) -> io::Result<Answer> {
        let replies = self.line.ask(command);
        let names = match command {
            ControlCommand::Tap { component, stream, .. } => {
                Some(&self.plan.component(component).outputs[stream.0].fields)
            }
            _ => None,
        };
        loop {
            match (replies.next(HEARTBEAT), names) {
                (Ok(Reply::Tuples(sample)), Some(names)) => {
                    sample.iter().try_for_each(|tuple| {
                        send(client, &Answer::Output(self.object(names, tuple)))
                    })?
                }
                (Ok(Reply::Done(_)) | Err(RecvTimeoutError::Disconnected), Some(_)) => {
                    return Ok(Answer::Done(String::new()));
                }
                (Ok(Reply::Done(what)), None) => return Ok(Answer::Done(what)),
                (Ok(Reply::Refused(why)), _) => {
                    return Ok(Answer::Refused(scrub(why)));
                }
                (Err(RecvTimeoutError::Disconnected), None) => {
                    return Ok(Answer::Refused("the run ended first".to_owned()));
                }
                (Ok(Reply::Tuples(_)), None) | (Err(RecvTimeoutError::Timeout), _) => {
                    send(client, &Answer::Waiting)?
                }
            }
        }
    }

    /// A tuple as a file sink would write it.
    fn object(&self, names: &[String], tuple: &[u8]) -> String {
        let members = names.iter().zip(fields(tuple)).map(|(name, value)| {
            let mut member = Vec::new();
            json::write_text(name, &mut member);
            member.push(b':');
            json::write(value, json::Mode::Plain, &mut member);
            String::from_utf8_lossy(&member).into_owned()
        });
        printable_json(&scrub(format!("{{{}}}", Vec::from_iter(members).join(","))))
    }

    fn resolve(&self, request: Request) -> Result<Job, String> {
        let is_spout = |kind: &Kind| matches!(kind, Kind::Source(_) | Kind::Spout(_));
        let is_bolt = |kind: &Kind| matches!(kind, Kind::Bolt(_));
        let spout =
            |name: Option<String>| name.map(|name| self.find("spout", &name, is_spout)).transpose();
        Ok(Job::Command(match request {
            Request::Status { json } => return Ok(Job::Status { json }),
            Request::Pause { spout: name } => ControlCommand::Pause(spout(name)?),
            Request::Resume { spout: name } => ControlCommand::Resume(spout(name)?),
            Request::Scale { bolt, count } => {
                ControlCommand::Scale(self.find("bolt", &bolt, is_bolt)?, count)
            }
            Request::Restart { bolt } => {
                ControlCommand::Restart(self.find("bolt", &bolt, is_bolt)?)
            }
            Request::Tap { component: name, stream, count, per_second } => {
                let component =
                    self.find("spout or bolt", &name, |kind| is_spout(kind) || is_bolt(kind))?;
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
        is_one: impl Fn(&Kind) -> bool,
    ) -> Result<ComponentId, String> {
        let such = self.plan.iter().filter(|(_, component)| is_one(&component.kind));
        choose(
            &self.plan.name,
            what,
            name,
            such.map(|(id, component)| (id, component.name.as_str())),
        )
    }
}

enum Job {
    Status { json: bool },
    Command(ControlCommand),
}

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
