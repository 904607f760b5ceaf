//! What a component has reported: its latest errors and outage, and its own metrics.

use std::collections::{BTreeMap, VecDeque};

use polybolt_core::{CustomMetric, Histogram, Incident, Metric, TaskId, Time, cut, scrub};

/// What follows this in an error is a process's standard error. It may quote records, so it is not
/// kept.
pub const LAST_WORDS: &str = ". Its last words:\n";
const ERRORS_KEPT: usize = 5;
/// The most that a snapshot or a reply shows of one text.
pub const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_METRICS: usize = 100;
const MAX_METRIC_NAME_BYTES: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct ComponentReports {
    pub errors: VecDeque<Incident>,
    pub outage: Option<Incident>,
    pub metrics: BTreeMap<String, CustomMetric>,
}

/// Why an update of a metric is dropped.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum MetricError {
    #[error("a name may have {MAX_METRIC_NAME_BYTES} bytes")]
    LongName,
    #[error("a component may have {MAX_METRICS} metrics")]
    TooMany,
    #[error("it was first reported as another kind")]
    OtherKind,
    #[error("a counter cannot fall")]
    Falling,
}

impl ComponentReports {
    /// Keeps an error, or counts it if it repeats the last one.
    pub fn add_error(&mut self, now: Time, task: Option<TaskId>, text: &str) {
        let text = text.split_once(LAST_WORDS).map_or(text, |(how, _)| how);
        let mut incident = incident(now, task, text);
        if let Some(before) = self.errors.pop_back_if(|last| last.text == incident.text) {
            incident.times += before.times;
        } else if self.errors.len() == ERRORS_KEPT {
            self.errors.pop_front();
        }
        self.errors.push_back(incident);
    }

    pub fn set_outage(&mut self, now: Time, text: &str) {
        self.outage = Some(incident(now, None, text));
    }

    /// Applies a task's update of a metric. The error is a warning for the log.
    pub fn add_metric(&mut self, task: TaskId, name: &str, update: Metric) -> Result<(), String> {
        // Scrubbed here, so that names which differ only in a secret add up as one metric.
        let name = scrub(name);
        self.measure(task, &name, update).map_err(|why| {
            let name = cut(&name, MAX_METRIC_NAME_BYTES);
            format!("its metric {name:?} is dropped: {why}")
        })
    }

    /// Drops the gauges of a task that was scaled away.
    pub fn forget(&mut self, task: TaskId) {
        for metric in self.metrics.values_mut() {
            if let CustomMetric::Gauge(values) = metric {
                values.remove(&task);
            }
        }
    }

    fn measure(&mut self, task: TaskId, name: &str, update: Metric) -> Result<(), MetricError> {
        if name.len() > MAX_METRIC_NAME_BYTES {
            return Err(MetricError::LongName);
        }
        if self.metrics.len() == MAX_METRICS && !self.metrics.contains_key(name) {
            return Err(MetricError::TooMany);
        }
        let metric = self.metrics.entry(name.to_owned()).or_insert_with(|| match update {
            Metric::Counter(_) => CustomMetric::Counter(0.0),
            Metric::Gauge(_) => CustomMetric::Gauge(BTreeMap::new()),
            Metric::Histogram(_) => CustomMetric::Histogram(Histogram::default()),
        });
        match (metric, update) {
            (CustomMetric::Counter(_), Metric::Counter(..0.0)) => return Err(MetricError::Falling),
            (CustomMetric::Counter(total), Metric::Counter(added)) => *total += added,
            (CustomMetric::Gauge(values), Metric::Gauge(value)) => {
                values.insert(task, value);
            }
            (CustomMetric::Histogram(all), Metric::Histogram(values)) => {
                for value in values {
                    all.record(value, 1);
                }
            }
            _ => return Err(MetricError::OtherKind),
        }
        Ok(())
    }
}

fn incident(at: Time, task: Option<TaskId>, text: &str) -> Incident {
    Incident { at, task, text: cut(text, MAX_TEXT_BYTES), times: 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_add_up_over_tasks_and_gauges_stay_apart() {
        let mut reports = ComponentReports::default();
        for (task, value) in [(1, 2.0), (2, 3.0), (1, 4.0)] {
            reports.measure(TaskId(task), "seen", Metric::Counter(value)).unwrap();
            reports.measure(TaskId(task), "size", Metric::Gauge(value)).unwrap();
        }
        reports.forget(TaskId(2));
        assert_eq!(reports.metrics["seen"], CustomMetric::Counter(9.0));
        assert_eq!(reports.metrics["size"], CustomMetric::Gauge([(TaskId(1), 4.0)].into()));
    }

    #[test]
    fn a_child_cannot_make_metrics_grow_without_bound_or_lose_their_meaning() {
        let mut reports = ComponentReports::default();
        let mut count =
            |name: &str, added| reports.measure(TaskId(1), name, Metric::Counter(added));
        assert_eq!(count(&"x".repeat(201), 1.0), Err(MetricError::LongName));
        for number in 0..MAX_METRICS {
            count(&number.to_string(), 1.0).unwrap();
        }
        assert_eq!(count("one more", 1.0), Err(MetricError::TooMany));
        assert_eq!((count("0", 1.0), count("0", -1.0)), (Ok(()), Err(MetricError::Falling)));
        assert_eq!(
            reports.measure(TaskId(1), "0", Metric::Gauge(1.0)),
            Err(MetricError::OtherKind)
        );
    }
}
