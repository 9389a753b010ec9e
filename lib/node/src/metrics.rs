//! A node's counters, gauges and histograms. Each is registered when it is first used.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{self, Registry};

const BUCKET_SECONDS: [f64; 12] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

/// A name and its help text.
#[derive(Clone, Copy)]
pub struct Metric(pub &'static str, pub &'static str);

/// Names and values that come from the program, never from a user.
type Labels<'a> = &'a [(&'static str, &'a str)];
type Families<M> = Arc<Mutex<BTreeMap<&'static str, Family<Vec<(&'static str, String)>, M>>>>;
type Collector = Box<dyn Fn(&Metrics) + Send>;

#[derive(Clone, Default)]
pub struct Metrics {
    registry: Arc<Mutex<Registry>>,
    counters: Families<Counter>,
    gauges: Families<Gauge>,
    histograms: Families<Histogram>,
    collectors: Arc<Mutex<Vec<Collector>>>,
}

impl Metrics {
    pub fn count(&self, metric: Metric, labels: Labels) {
        self.series(&self.counters, metric, labels, Counter::default).inc();
    }

    pub fn set(&self, metric: Metric, labels: Labels, value: u64) {
        self.series(&self.gauges, metric, labels, Gauge::default)
            .set(value.try_into().unwrap_or(i64::MAX));
    }

    pub fn time(&self, metric: Metric, labels: Labels, taken: Duration) {
        self.series(&self.histograms, metric, labels, || Histogram::new(BUCKET_SECONDS))
            .observe(taken.as_secs_f64());
    }

    /// Has `collect` set its gauges before each scrape.
    pub fn on_scrape(&self, collect: impl Fn(&Self) + Send + 'static) {
        self.collectors.lock().unwrap().push(Box::new(collect));
    }

    /// Gives every series in the OpenMetrics text format.
    pub fn scrape(&self) -> String {
        self.collectors.lock().unwrap().iter().for_each(|collect| collect(self));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry.lock().unwrap())
            .expect("a string takes any text");
        text
    }

    fn series<M: Clone>(
        &self,
        families: &Families<M>,
        Metric(name, help): Metric,
        labels: Labels,
        new: fn() -> M,
    ) -> M
    where
        Family<Vec<(&'static str, String)>, M>: registry::Metric,
    {
        let register = || {
            // The library adds `_total` to a counter's name, and a full stop to the help.
            let family = Family::new_with_constructor(new);
            self.registry.lock().unwrap().register(
                name.trim_end_matches("_total"),
                help.trim_end_matches('.'),
                family.clone(),
            );
            family
        };
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        families.lock().unwrap().entry(name).or_insert_with(register).get_or_create_owned(&labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scrape_has_the_declared_names_and_fresh_gauges() {
        let metrics = Metrics::default();
        metrics.on_scrape(|metrics| metrics.set(Metric("up", "Up."), &[], 1));
        for millis in [20, 2000] {
            metrics.count(Metric("n_total", "Calls."), &[("m", "a")]);
            metrics.time(Metric("t", "Time."), &[("m", "a")], Duration::from_millis(millis));
        }
        let text = metrics.scrape();
        for line in ["# TYPE t histogram", r#"t_sum{m="a"} 2.02"#, r#"n_total{m="a"} 2"#, "up 1"] {
            assert!(text.lines().any(|found| found == line), "{line} is not in\n{text}");
        }
    }
}
