//! Partitions that are held and let go, on the mock broker.

use polybolt_core::{AssignmentId, SourceCommand};

use super::*;

const RECORDS: usize = 12_000;

#[test]
fn a_held_partition_gives_nothing_and_then_every_record_once_in_order() {
    let broker = MockBroker::start().unwrap();
    broker.create_topic("t", 3).unwrap();
    broker.create_topic("dead", 1).unwrap();
    let mut topology = topology(&broker.address(), "batch.num.messages: 200");
    let records = (0..RECORDS).map(|n| packed(&format!(r#"["{n}", "x", 0, {{}}]"#)));
    open(&topology, RunOptions::default()).sink("out").write(records.collect());
    Arc::make_mut(&mut Arc::make_mut(&mut topology).plan).exactly_once = Some(Default::default());
    let run = open(&topology, until_end());
    let source = run.spout();
    let hold = |ids: &[u32]| {
        source.handle.send(SourceCommand::Hold(ids.iter().copied().map(AssignmentId).collect()))
    };
    // The first `Hold` is of no lead. The second finds records that were fetched ahead, and none that was read.
    hold(&[1, 2]);
    source.handle.send(SourceCommand::Lead(Vec::new()));
    for _ in 0..2 {
        source.await_end(1..RECORDS as i64);
    }
    hold(&[0]);

    let (mut next, mut is_first_held) = ([0; 3], true);
    source.handle.send(SourceCommand::Credit(1));
    loop {
        match source.next() {
            SourceEvent::Records(records) => {
                for origin in records.origins {
                    let next = &mut next[origin.assignment.0 as usize];
                    assert_eq!(origin.offset, std::mem::replace(next, *next + 1));
                }
                if is_first_held {
                    assert_eq!(next[0], 0);
                    is_first_held = next[1] + next[2] < RECORDS as i64 / 4;
                }
                if !is_first_held {
                    // The one that is furthest ahead, for as long as the one behind has more to give.
                    let ahead = (0..3).max_by_key(|&at| next[at as usize]);
                    let has_more = next.iter().any(|&read| read < RECORDS as i64 / 4);
                    hold(ahead.filter(|_| has_more).as_slice());
                }
                source.handle.send(SourceCommand::Credit(1));
            }
            SourceEvent::Ended => break,
            other => panic!("{other:?}"),
        }
    }

    assert_eq!(next.iter().sum::<i64>(), RECORDS as i64);
}
