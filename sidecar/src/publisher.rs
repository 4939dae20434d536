//! Writes a time source's bounds to the page, and tells the HTTP API how the sources fare.

use std::time::Duration;

use tokio::sync::watch;
use truekeeper_client::{Source, SourceState};
use truetime::{Bound, Interval, RawInstant, Unavailable, Writer};

use crate::host::SuspendWatch;

/// What one source says now.
pub struct Observation {
    pub name: String,
    pub state: SourceState,
    pub interval: Option<Interval>,
    pub detail: Option<String>,
}

#[derive(Clone, Default)]
pub struct Report {
    pub sources: Vec<Source>,
    /// Why the sources give no new bound.
    pub trouble: Option<String>,
    pub faults: u64,
}

impl Report {
    /// Why there is no time, with all that is wrong with the sources.
    pub fn explain(&self, unavailable: Unavailable) -> String {
        let cause = match (unavailable, &self.trouble) {
            (Unavailable::NoBound | Unavailable::Expired, Some(trouble)) => {
                format!("there is no bound on the time: {trouble}")
            }
            _ => unavailable.to_string(),
        };
        let details = (self.sources.iter())
            .filter_map(|source| Some(format!("{}: {}", source.name, source.detail.as_ref()?)));
        [cause].into_iter().chain(details).collect::<Vec<_>>().join("; ")
    }
}

pub struct Publisher {
    writer: Writer,
    extra_uncertainty: Duration,
    max_uncertainty: Duration,
    /// What this process last wrote.
    last: Option<Bound>,
    /// Whether the log last said that the time is bounded.
    logged_bounded: Option<bool>,
    suspend: SuspendWatch,
    reports: watch::Sender<Report>,
}

impl Publisher {
    pub fn new(writer: Writer, extra_uncertainty: Duration, max_uncertainty: Duration) -> Self {
        Self {
            writer,
            extra_uncertainty,
            max_uncertainty,
            last: None,
            logged_bounded: None,
            suspend: SuspendWatch::new(),
            reports: watch::Sender::default(),
        }
    }

    pub fn reports(&self) -> watch::Receiver<Report> {
        self.reports.subscribe()
    }

    /// Reports a fault first if the bound contradicts the one that readers now use.
    pub fn publish(&mut self, mut bound: Bound) {
        let (now, interval) = (bound.anchor.at, &mut bound.anchor.interval);
        *interval = interval.widened(self.extra_uncertainty);
        if let Some(old) = self.last.and_then(|last| last.at(now, Duration::MAX).ok())
            && old.intersection(*interval).is_none()
        {
            let jump = jiff::SignedDuration::from_nanos(middle(*interval) - middle(old));
            tracing::warn!("the time jumped by {jump:#}: a source stepped or this host was paused");
            self.writer.report_fault();
        }
        self.writer.publish(bound);
        self.last = Some(bound);
    }

    /// Returns whether the host was suspended, in which case the caller must drop its samples.
    pub fn withdraw_after_suspend(&mut self) -> bool {
        let woke = self.suspend.woke();
        if woke {
            tracing::warn!("this host was suspended, so its samples of the time are void");
            self.writer.report_fault();
            self.last = None;
        }
        woke
    }

    /// Publishes the bound if there is one. If not, the page runs out by itself.
    pub fn report(&mut self, bound: Result<Bound, String>, observations: Vec<Observation>) {
        let agreed = bound.as_ref().ok().map(|bound| bound.anchor.interval);
        let trouble = bound.map(|bound| self.publish(bound)).err();
        let sources = observations.into_iter().map(|seen| describe(seen, agreed)).collect();
        let report = Report { sources, trouble, faults: self.writer.faults() };

        let page = self.writer.bound().ok_or(Unavailable::NoBound);
        let time = page.and_then(|bound| bound.at(RawInstant::now(), self.max_uncertainty));
        match (self.logged_bounded.replace(time.is_ok()), time) {
            (None | Some(false), Ok(time)) => {
                tracing::info!("the time is bounded, to within {:.1?}", time.uncertainty());
            }
            (None, Err(_)) => tracing::info!("waiting for a bound on the time"),
            (Some(true), Err(why)) => tracing::warn!("{}", report.explain(why)),
            _ => {}
        }
        self.reports.send_replace(report);
    }
}

fn describe(seen: Observation, agreed: Option<Interval>) -> Source {
    let both = seen.interval.zip(agreed);
    Source {
        name: seen.name,
        state: seen.state,
        width_ns: seen.interval.map(|interval| interval.latest.abs_diff(interval.earliest)),
        offset_ns: both.map(|(own, agreed)| middle(own).saturating_sub(middle(agreed))),
        detail: seen.detail,
    }
}

fn middle(interval: Interval) -> i64 {
    interval.earliest.midpoint(interval.latest)
}
