//! Waits for the cluster to serve, and says why while it does not.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

const PROBE_INTERVAL: Duration = Duration::from_millis(50);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Returns after a round of probes in which every sidecar's `/readyz` succeeded.
pub async fn wait(sidecars: &[SocketAddr]) -> anyhow::Result<()> {
    let client = reqwest::Client::builder().no_proxy().timeout(PROBE_TIMEOUT).build()?;
    let mut reported = Instant::now();
    while let Some((index, reason)) = first_unready(&client, sidecars).await {
        if reported.elapsed() >= REPORT_INTERVAL {
            tracing::warn!("node {index} does not serve yet: {}", reason.trim());
            reported = Instant::now();
        }
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
    Ok(())
}

async fn first_unready(
    client: &reqwest::Client,
    sidecars: &[SocketAddr],
) -> Option<(usize, String)> {
    for (index, address) in sidecars.iter().enumerate() {
        match client.get(format!("http://{address}/readyz")).send().await {
            Ok(response) if response.status() == reqwest::StatusCode::OK => {}
            Ok(response) => return Some((index, response.text().await.unwrap_or_default())),
            Err(_) => return Some((index, "its sidecar does not answer".to_owned())),
        }
    }
    None
}
