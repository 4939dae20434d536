//! The node's Prometheus metrics. Only histograms are fed as things happen; the rest is read from
//! the core at each scrape.

use prometheus::core::Collector;
use prometheus::local::LocalHistogram;
use prometheus::{
    Histogram, HistogramOpts, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
};
use truekeeper_core::{ShardReport, WriteTiming};

use crate::{Node, control, room};

/// In seconds. The first counts the waits that replication hid.
const BUCKETS: [f64; 18] = [
    0.0, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3, 8e-3, 0.016, 0.032, 0.064,
    0.125, 0.25, 0.5, 2.5,
];

pub(crate) struct Metrics {
    commit_wait: Batched,
    write_latency: Batched,
    pub log_sync: Histogram,
}

/// A histogram that is fed without atomic operations.
struct Batched(Histogram, LocalHistogram);

impl Batched {
    fn new(name: &str, help: &str) -> Self {
        let shared = histogram(name, help);
        Self(shared.clone(), shared.local())
    }

    fn flushed(&self) -> Histogram {
        self.1.flush();
        self.0.clone()
    }
}

fn histogram(name: &str, help: &str) -> Histogram {
    Histogram::with_opts(HistogramOpts::new(name, help).buckets(BUCKETS.into()))
        .expect("the buckets rise")
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            commit_wait: Batched::new(
                "commit_wait_seconds",
                "The commit wait left after replication, for each write",
            ),
            write_latency: Batched::new(
                "write_latency_seconds",
                "From a write's arrival to its reply's departure",
            ),
            log_sync: histogram(
                "log_sync_seconds",
                "The time of each write to the log, with its fdatasync",
            ),
        }
    }

    pub fn observe_writes(&self, writes: &mut Vec<WriteTiming>) {
        for write in writes.drain(..) {
            self.commit_wait.1.observe(write.commit_wait.as_secs_f64());
            self.write_latency.1.observe(write.latency.as_secs_f64());
        }
    }
}

struct Scrape(Registry);

impl Scrape {
    fn add<C: Collector + Clone + 'static>(&self, collector: prometheus::Result<C>) -> C {
        let collector = collector.expect("the metric's name is valid");
        self.0.register(Box::new(collector.clone())).expect("the metric's name is unique");
        collector
    }

    fn gauge(&self, name: &str, help: &str, value: usize) {
        self.add(prometheus::IntGauge::new(name, help)).set(value as i64);
    }

    fn counter(&self, name: &str, help: &str, value: u64) {
        self.add(prometheus::IntCounter::new(name, help)).inc_by(value);
    }

    fn by_shard(&self, name: &str, help: &str, values: impl Iterator<Item = u64>) {
        let gauges = self.add(IntGaugeVec::new(Opts::new(name, help), &["shard"]));
        for (shard, value) in values.enumerate() {
            gauges.with_label_values(&[shard.to_string()]).set(value as i64);
        }
    }
}

impl Node {
    pub(crate) fn scrape(&self, index: u16, nodes: usize) -> String {
        let groups = self.replication().status();
        let serving = self.obstacle().is_none();
        let scrape = Scrape(
            Registry::new_custom(Some("truekeeper".into()), None).expect("the prefix is valid"),
        );
        let mut core = self.core.borrow_mut();
        self.metrics.observe_writes(&mut core.traffic().writes);
        scrape.add(Ok(self.metrics.commit_wait.flushed()));
        scrape.add(Ok(self.metrics.write_latency.flushed()));
        scrape.add(Ok(self.metrics.log_sync.clone()));

        let shards: Vec<_> = core.shards().collect();
        let total = |count: fn(&ShardReport) -> usize| shards.iter().map(count).sum();
        scrape.gauge(
            "serving",
            "Whether the time is bounded and every shard has a leader",
            serving.into(),
        );
        scrape.gauge("sessions", "Sessions in the cluster", total(|shard| shard.sessions));
        scrape.gauge(
            "prepared_transactions",
            "Transactions that hold locks, once for each shard",
            total(|shard| shard.prepared),
        );
        scrape.gauge(
            "undelivered_verdicts",
            "Verdicts that some participant may lack",
            total(|shard| shard.decided),
        );
        scrape.by_shard("znodes", "Znodes", shards.iter().map(|shard| shard.totals.znodes));
        scrape.by_shard(
            "ephemerals",
            "Ephemeral znodes",
            shards.iter().map(|shard| shard.totals.ephemerals),
        );
        scrape.by_shard(
            "data_bytes",
            "The size of paths and data",
            shards.iter().map(|shard| shard.totals.bytes),
        );
        scrape.by_shard(
            "leader",
            "Whether this node leads the shard",
            groups.iter().map(|group| (group.leader == Some(index)).into()),
        );
        scrape.by_shard("term", "The shard's Raft term", groups.iter().map(|group| group.term));

        scrape.gauge("connections", "Client connections to this node", core.connections().count());
        scrape.gauge(
            "watches",
            "Watches on this node",
            core.connections().map(|report| report.watches).sum(),
        );
        scrape.gauge(
            "outstanding_requests",
            "Requests not yet answered",
            core.connections().map(|report| report.queued).sum(),
        );
        scrape.counter(
            "time_jumps_total",
            "Times that the node found a step in the time, or a pause of its machine",
            self.clock_faults(),
        );
        let help = "What is added to the reference's time, since it was set back";
        scrape
            .add(prometheus::Gauge::new("time_offset_seconds", help))
            .set(core.time_offset().as_secs_f64());
        let help = "How long a read or an event has been waiting for the replica";
        let lags = scrape
            .add(prometheus::GaugeVec::new(Opts::new("safe_time_lag_seconds", help), &["shard"]));
        for (shard, report) in shards.iter().enumerate() {
            let lag = report.awaited_since.map_or(0.0, |since| since.elapsed().as_secs_f64());
            lags.with_label_values(&[shard.to_string()]).set(lag);
        }
        scrape.gauge(
            "degraded",
            "Whether some shard lacks a caught-up voter",
            control::is_degraded(&groups, nodes).into(),
        );
        let room = self.room.get();
        scrape.gauge(
            "growth_refused",
            "Whether memory or disk is too short for the tree to grow",
            room.full.into(),
        );
        for (name, help, bytes) in [
            (
                "tree_bytes",
                "An estimate of the memory that the znodes take",
                Some(core.tree_bytes()),
            ),
            (
                "tree_limit_bytes",
                "The size past which the tree may not grow",
                Some(room.tree_limit),
            ),
            ("resident_memory_bytes", "The node's resident memory", room::resident_bytes()),
            ("data_folder_bytes", "The size of the log and the snapshots", Some(room.folder_bytes)),
            (
                "disk_available_bytes",
                "The free space on the data folder's disk",
                room.disk_available,
            ),
        ] {
            bytes.into_iter().for_each(|bytes| scrape.gauge(name, help, bytes as usize));
        }
        let verdicts = core.verdicts();
        let help = "Attempts at transactions across shards that this node carried";
        let transactions =
            scrape.add(IntCounterVec::new(Opts::new("transactions_total", help), &["outcome"]));
        for (outcome, count) in [
            ("committed", verdicts.committed),
            ("failed", verdicts.failed),
            ("retried", verdicts.aborted),
        ] {
            transactions.with_label_values(&[outcome]).inc_by(count);
        }
        let traffic = core.traffic();
        scrape.counter("received_packets_total", "Requests from clients", traffic.received);
        scrape.counter("sent_packets_total", "Replies and events to clients", traffic.sent);
        scrape.counter(
            "dropped_laggards_total",
            "Connections closed for reading too slowly",
            traffic.laggards,
        );
        scrape.counter(
            "failed_logins_total",
            "Auth and SASL requests that were refused",
            traffic.failed_logins,
        );
        TextEncoder::new().encode_to_string(&scrape.0.gather()).expect("metrics are text")
    }
}
