//! Which of a partition's times are believed.

use polybolt_core::PartitionTime;
use polybolt_core::plan::EventTime;

use super::millis;

/// A partition's watermark in a batch of the time `now_ms`. Its first record counts until the second says otherwise.
pub fn watermark(clock: &PartitionTime, settings: &EventTime, now_ms: i64) -> Option<i64> {
    Some(clock.highest.or(clock.unconfirmed)?.min(now_ms) - millis(settings.lag))
}

/// Takes in a record's time. Returns the watermark from just before it, and a time that has turned out to be wrong.
#[inline]
pub fn advance(
    clock: &mut PartitionTime,
    (lag, max_skew): (i64, i64),
    now_ms: i64,
    time: i64,
) -> (i64, Option<i64>) {
    let (before, mut wrong) = (clock.highest, None);
    let mut confirmed = None;
    if time > now_ms + max_skew {
        wrong = Some(time);
    } else {
        match clock.unconfirmed.take() {
            Some(jump) if time >= jump - max_skew => confirmed = Some(jump),
            jump => wrong = jump,
        }
        clock.highest = clock.highest.max(confirmed);
        match clock.highest {
            Some(highest) if time <= highest + max_skew => clock.highest = Some(highest.max(time)),
            _ => clock.unconfirmed = Some(time),
        }
    }
    (before.or(confirmed).map_or(i64::MIN, |highest| highest.min(now_ms) - lag), wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: i64 = i64::MIN;

    /// Each record's watermark, and the wrong times, with a lag of 5 and a skew of 100 at the time 10,000.
    fn run(times: &[i64]) -> (Vec<i64>, Vec<i64>) {
        let mut clock = PartitionTime::default();
        let steps = times.iter().map(|&time| advance(&mut clock, (5, 100), 10_000, time));
        let (watermarks, wrong): (Vec<_>, Vec<_>) = steps.unzip();
        (watermarks, wrong.into_iter().flatten().collect())
    }

    #[test]
    fn a_record_has_the_highest_time_before_it_less_the_lag() {
        assert_eq!(run(&[50, 70, 60, 80]), (vec![NONE, 45, 65, 65], vec![]));
    }

    #[test]
    fn a_jump_counts_only_once_the_next_record_confirms_it() {
        assert_eq!(run(&[50, 60, 900, 70, 80]), (vec![NONE, 45, 55, 55, 65], vec![900]));
        assert_eq!(run(&[50, 60, 900, 850, 0]), (vec![NONE, 45, 55, 55, 895], vec![]));
        assert_eq!(run(&[900, 50, 60]), (vec![NONE, NONE, 45], vec![900]));
    }

    #[test]
    fn times_ahead_of_the_clock_never_move_the_watermark_past_it() {
        assert_eq!(run(&[50, 60, 99_000, 99_001, 70]).0, [NONE, 45, 55, 55, 55]);
        assert_eq!(run(&[10_050, 10_060, 0]), (vec![NONE, 9995, 9995], vec![]));
    }
}
