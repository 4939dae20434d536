//! Lets one of several copies of the operator work at a time, by holding a Lease.
//!
//! Invariants:
//! - Every write names the version that it read, so only one copy wins a race.
//! - No copy reads a time from the Lease, so hosts' clocks need not agree. A copy takes over once
//!   it has seen no change for `DURATION`, and a holder that cannot renew stops before that.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const DURATION: Duration = Duration::from_secs(15);
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);

pub struct Candidate {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease as last read or written, and since when it has been so.
    seen: (Lease, Instant),
}

impl Candidate {
    /// Competes for the Lease `name` in the client's own namespace.
    pub fn new(client: Client, name: String, identity: String) -> Self {
        let seen = (Lease::default(), Instant::now());
        Self { leases: Api::default_namespaced(client), name, identity, seen }
    }

    /// Returns once this copy holds the Lease.
    pub async fn acquire(&mut self) {
        tracing::info!(lease = self.name, "waiting for the lease");
        while timeout(GIVE_UP_AFTER, self.claim()).await != Ok(Some(true)) {
            sleep(PERIOD).await;
        }
    }

    /// Renews the Lease, and returns once this copy must no longer act as its holder.
    pub async fn hold(&mut self) {
        let mut deadline = self.seen.1 + GIVE_UP_AFTER;
        loop {
            let renewal = async {
                sleep(PERIOD).await;
                self.claim().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Some(true)) => deadline = self.seen.1 + GIVE_UP_AFTER,
                Ok(None) => {}
                Ok(Some(false)) | Err(_) => return,
            }
        }
    }

    /// Spares the next copy its wait. If that fails, the Lease runs out by itself.
    pub async fn release(self) {
        let release = async {
            let lease = self.leases.get(&self.name).await?;
            if holder(&lease) == Some(&self.identity) {
                let free = Lease { spec: None, ..lease };
                self.leases.replace(&self.name, &PostParams::default(), &free).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(PERIOD, release).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "cannot release the lease");
        }
    }

    /// Whether this copy now holds the Lease, if the API server tells.
    async fn claim(&mut self) -> Option<bool> {
        let outcome = self.try_claim().await;
        outcome.inspect_err(|error| tracing::warn!(%error, "cannot claim the lease")).ok()
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let found = self.leases.get_opt(&self.name).await?;
        if let Some(lease) = &found {
            if *lease != self.seen.0 {
                self.seen = (lease.clone(), Instant::now());
            }
            let is_taken = holder(lease).is_some_and(|holder| *holder != self.identity);
            if is_taken && self.seen.1.elapsed() < DURATION {
                return Ok(false);
            }
        }

        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..Default::default()
        });
        let (parameters, sent) = (PostParams::default(), Instant::now());
        let written = match found {
            Some(lease) => {
                self.leases.replace(&self.name, &parameters, &Lease { spec, ..lease }).await?
            }
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                self.leases.create(&parameters, &Lease { metadata, spec }).await?
            }
        };
        self.seen = (written, sent);
        Ok(true)
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref()
}
