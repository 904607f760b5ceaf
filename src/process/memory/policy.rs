//! Which child to kill for its memory. No I/O.

use nix::unistd::Pid;

use crate::observe::human;

/// The host and its children may fill this much of the cgroup's limit.
/// The rest is for the kernel, mapped files, and growth between two readings.
const USABLE_PERCENT: u64 = 85;

/// A child, and the bytes that it holds with its descendants.
#[derive(Debug, Clone, Copy)]
pub(super) struct Holder {
    pub pid: Pid,
    pub max_memory: Option<u64>,
    pub held: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// With what it held, and over which limit.
    Kill(Pid, String),
    /// No child has to be killed before they have taken this many more bytes.
    Room(u64),
}

/// `host` is what the host itself holds.
///
/// A child with no `max_memory` has an equal share of the cgroup, and may hold more while the others leave room.
/// So one large model runs beside small bolts, and a small bolt is not blamed for what others hold.
pub(super) fn judge(children: &[Holder], host: u64, cgroup_limit: Option<u64>) -> Verdict {
    let usable = cgroup_limit.unwrap_or(u64::MAX) / 100 * USABLE_PERCENT;
    let share = usable / (children.len() as u64 + 1);
    let total = host + children.iter().map(|child| child.held).sum::<u64>();
    let allowed = |child: &Holder| {
        child.max_memory.unwrap_or(usable.saturating_sub(total - child.held).max(share))
    };
    let over = children.iter().filter(|child| child.held > allowed(child));
    let Some(child) = over.max_by_key(|child| (child.max_memory.is_some(), child.held)) else {
        let room = children.iter().map(|child| allowed(child) - child.held).min();
        return Verdict::Room(room.unwrap_or(u64::MAX));
    };
    let limit = match (child.max_memory, cgroup_limit) {
        (None, Some(limit)) => {
            format!("its share of the cgroup's limit of {} (`max_memory`)", human::bytes(limit))
        }
        _ => format!("its `max_memory` of {}", human::bytes(allowed(child))),
    };
    Verdict::Kill(child.pid, format!("{} of memory, over {limit}", human::bytes(child.held)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Each child is what it holds and its `max_memory`. All sizes are in MiB.
    fn verdict(children: &[(u64, Option<u64>)], host: u64, limit: Option<u64>) -> Verdict {
        let holder = |(pid, &(held, most)): (i32, &(u64, Option<u64>))| Holder {
            pid: Pid::from_raw(pid),
            max_memory: most.map(|most| most * MIB),
            held: held * MIB,
        };
        let children: Vec<_> = (0..).zip(children).map(holder).collect();
        judge(&children, host * MIB, limit.map(|limit| limit * MIB))
    }

    fn victim(verdict: Verdict) -> Option<i32> {
        match verdict {
            Verdict::Kill(pid, _) => Some(pid.as_raw()),
            Verdict::Room(_) => None,
        }
    }

    #[test]
    fn a_large_child_lives_while_the_cgroup_has_room() {
        let with = |large| verdict(&[(20, None), (large, None), (20, None)], 50, Some(1000));
        assert_eq!(with(750), Verdict::Room(10 * MIB));
        assert_eq!(victim(with(761)), Some(1));
    }

    #[test]
    fn a_small_child_is_not_blamed_for_the_host_or_for_a_child_with_its_own_limit() {
        assert_eq!(victim(verdict(&[(20, None)], 900, Some(1000))), None);
        assert_eq!(victim(verdict(&[(20, None), (900, Some(920))], 30, Some(1000))), None);
    }

    #[test]
    fn a_child_over_its_own_limit_goes_before_a_larger_one() {
        assert_eq!(victim(verdict(&[(700, None), (200, Some(100))], 30, Some(1000))), Some(1));
    }

    #[test]
    fn without_a_cgroup_only_max_memory_counts() {
        assert_eq!(verdict(&[(90_000, None), (60, Some(100))], 30, None), Verdict::Room(40 * MIB));
    }
}
