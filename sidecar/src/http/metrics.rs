//! The sidecar's own metrics. They are made at each scrape, so they cost nothing in between.

use prometheus::core::Collector;
use prometheus::{Gauge, GaugeVec, IntCounter, Opts, Registry, Result, TextEncoder};
use truekeeper_client::SourceState;
use truetime::Unavailable;

use super::Api;

pub fn render(api: &Api, node_up: bool) -> Result<String> {
    let registry = Registry::new_custom(Some("truekeeper".into()), None)?;
    let gauge = |name, help, value| add(&registry, Gauge::new(name, help)?).map(|g| g.set(value));
    let by_source = |name, help| add(&registry, GaugeVec::new(Opts::new(name, help), &["source"])?);

    let time = api.page.lock().unwrap().now();
    let uncertainty = match time {
        Ok(interval) => interval.uncertainty().as_secs_f64(),
        Err(Unavailable::TooWide { uncertainty, .. }) => uncertainty.as_secs_f64(),
        Err(_) => f64::INFINITY,
    };
    gauge("clock_uncertainty_seconds", "Half the width of the time interval.", uncertainty)?;
    gauge("clock_bounded", "Whether the node can tell the time.", time.is_ok().into())?;
    gauge("node_up", "Whether the node answers its sidecar.", node_up.into())?;

    let report = api.reports.borrow().clone();
    let faults = IntCounter::new("clock_faults_total", "Jumps of the time out of its interval.")?;
    add(&registry, faults)?.inc_by(report.faults);
    let up = by_source("clock_source_up", "Whether the source answers and is believed.")?;
    let offset = by_source("clock_source_offset_seconds", "How far the source is ahead.")?;
    for source in &report.sources {
        up.with_label_values(&[&source.name]).set((source.state == SourceState::Ok).into());
        if let Some(nanos) = source.offset_ns {
            offset.with_label_values(&[&source.name]).set(nanos as f64 / 1e9);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}
