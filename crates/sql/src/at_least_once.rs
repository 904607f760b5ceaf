//! At least once, by group commit: all that arrives during one transaction goes into the next.

use std::sync::mpsc::Receiver;
use std::{mem, thread};

use polybolt_connector::SinkCommand;

use crate::connection::Connection;
use crate::error::Result;
use crate::group::Group;
use crate::sizer::StatementSizer;

/// Writes deliveries until the engine has gone, or something fails for good.
pub fn run(mut connection: Connection<'_>, inbox: &mut Receiver<SinkCommand>) -> Result<()> {
    let (mut group, mut next) = (Group::default(), Group::default());
    let mut sizer = StatementSizer::new(connection.spec.config.timeout, connection.watchdog);
    let inputs = &connection.spec.inputs;
    while let Ok(first) = inbox.recv() {
        let mut target = connection.target()?;
        group.fill(inputs, &target, std::iter::once(first).chain(inbox.try_iter()));
        // In a backlog the next group is cast meanwhile, so that the database need not wait for it.
        while group.is_full() {
            let next_target = connection.target()?;
            thread::scope(|scope| {
                let (next, next_target, inbox) = (&mut next, &*next_target, &mut *inbox);
                scope.spawn(move || next.fill(inputs, next_target, inbox.try_iter()));
                group.write(&mut connection, &mut sizer, &target)
            })?;
            mem::swap(&mut group, &mut next);
            target = next_target;
        }
        group.write(&mut connection, &mut sizer, &target)?;
    }
    Ok(())
}
