//! Passing on a key's first tuple in a span of event time. The body is `[until, forgotten_at]`.

use polybolt_core::value::{self, write};

use super::BuiltIn;
use crate::state::agenda::Queue;
use crate::state::arrivals::Arrival;
use crate::state::encoding::{NIL, Reader, write_time};
use crate::state::head::Due;
use crate::state::rows::Rows;
use crate::state::scope::Scope;

#[derive(Debug)]
pub struct Dedupe {
    pub within: i64,
}

impl BuiltIn for Dedupe {
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due {
        let (horizon, mut key) = (scope.horizon, value::fields(scope.rows.key));
        // Records that have no id are not copies of one another.
        if key.len() > 0 && key.all(|field| field == NIL) {
            tuples.iter().for_each(|&tuple| scope.pass_on(tuple, tuple.tuple));
            return Due::default();
        }
        let mut parts = Reader::new(body);
        let mut seen = parts.int().zip(parts.int());
        for &tuple in tuples {
            let (time, watermark) =
                (tuple.stamp.time.min(horizon.batch_ms), horizon.watermark_of(tuple.stamp));
            if seen.is_none_or(|(until, forgotten_at)| time >= until || watermark >= forgotten_at) {
                // One that is long behind the watermark is remembered all the same.
                seen = Some((time + self.within, time.max(watermark).saturating_add(self.within)));
                scope.pass_on(tuple, tuple.tuple);
            }
        }
        let Some((until, forgotten_at)) = seen.filter(|seen| seen.1 > horizon.expiry) else {
            return Due::default();
        };
        write::list(new_body, 2);
        write::int(new_body, until);
        write::int(new_body, forgotten_at);
        Due::at(Queue::Expiry, Some(forgotten_at - 1))
    }

    fn describe(&self, _: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>) {
        write::map(out, 1);
        write::text(out, "until");
        write_time(out, Reader::new(body).int());
    }
}
