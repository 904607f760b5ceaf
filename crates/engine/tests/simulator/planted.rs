//! Tests of the simulator itself: each bug planted at the engine's edge is caught by the rule that
//! it breaks.

use std::collections::BTreeSet;

use polybolt_core::{Action, ChildMessage, Event, SourceCommand, TaskId};

use crate::oracle::Violation;
use crate::scenario::Scenario;
use crate::world::{BugInjector, World};

fn first_violation<S: BugInjector>(plant: impl Fn() -> S) -> Option<Violation> {
    (0..200).find_map(|seed| World::new(&Scenario::random(seed)).run(&mut plant()).0.err())
}

#[test]
fn a_commit_one_too_far_is_caught() {
    struct OffByOne;
    impl BugInjector for OffByOne {
        fn action(&mut self, mut action: Action) -> Option<Action> {
            if let Action::Source(_, SourceCommand::Commit(positions)) = &mut action {
                for position in positions {
                    position.offset += 1;
                }
            }
            Some(action)
        }
    }
    let caught = first_violation(|| OffByOne);
    assert!(matches!(caught, Some(Violation::CommitPassedUnfinishedWork { .. })), "{caught:?}");
}

#[test]
fn a_failure_taken_for_an_ack_is_caught() {
    struct FailAsAck;
    impl BugInjector for FailAsAck {
        fn event(&mut self, event: Event) -> Option<Event> {
            Some(match event {
                Event::Child(task, ChildMessage::Fail(failure)) => {
                    Event::Child(task, ChildMessage::Ack(failure.ids))
                }
                other => other,
            })
        }
    }
    let caught = first_violation(|| FailAsAck);
    assert!(matches!(caught, Some(Violation::CommitPassedUnfinishedWork { .. })), "{caught:?}");
}

#[test]
fn missing_back_pressure_is_caught() {
    struct AlwaysReading;
    impl BugInjector for AlwaysReading {
        fn action(&mut self, action: Action) -> Option<Action> {
            Some(action).filter(|action| !matches!(action, Action::SetReading(..)))
        }
    }
    let caught = first_violation(|| AlwaysReading);
    assert!(matches!(caught, Some(Violation::MemoryUnbounded { .. })), "{caught:?}");
}

#[test]
fn a_child_that_is_never_read_again_is_caught() {
    #[derive(Default)]
    struct NeverRead(BTreeSet<TaskId>);
    impl BugInjector for NeverRead {
        fn event(&mut self, event: Event) -> Option<Event> {
            Some(event).filter(|event| !matches!(event, Event::Child(task, _) | Event::Exited(task, _) if self.0.contains(task)))
        }

        fn action(&mut self, action: Action) -> Option<Action> {
            match action {
                Action::SetReading(task, false) => self.0.insert(task).then_some(action),
                Action::Kill(task) | Action::Probe(task) | Action::Send(task, _)
                    if self.0.contains(&task) =>
                {
                    None
                }
                Action::SetReading(task, true) if self.0.contains(&task) => None,
                _ => Some(action),
            }
        }
    }
    assert_eq!(first_violation(NeverRead::default), Some(Violation::NoProgress));
}
