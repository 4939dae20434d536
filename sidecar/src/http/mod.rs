//! The HTTP API.

mod listener;
mod metrics;
mod problem;
mod routes;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use tokio::net::TcpListener;
use tokio::sync::watch;
use truekeeper_client::Reference;
use truetime::{Interval, Reader};

use crate::publisher::Report;
use crate::{Error, Options};
use listener::Tls;

/// What the handlers share.
struct Api {
    reference: Reference,
    /// The API reads the page as the node does, so both see the same time.
    page: Mutex<Reader>,
    reports: watch::Receiver<Report>,
    node: truekeeper_control::Client,
}

impl Api {
    /// The interval, or why there is none.
    fn time(&self) -> Result<Interval, String> {
        self.page.lock().unwrap().now().map_err(|why| self.reports.borrow().explain(why))
    }
}

/// Binds the ports, and serves them in tasks of the current runtime.
pub async fn start(
    options: &Options,
    reference: Reference,
    reports: watch::Receiver<Report>,
) -> Result<(), Error> {
    let page = Reader::new(&options.run_dir, options.max_uncertainty).into();
    let node = truekeeper_control::Client::new(&options.run_dir);
    let router = routes::router(Arc::new(Api { reference, page, reports, node }));
    let bind = async |flag, at| TcpListener::bind(at).await.map_err(Error::at(flag, at));

    if let (Some(address), Some(folder)) = (options.https_listen, &options.tls_dir) {
        let tls = Tls::load(folder.clone())?;
        let socket = bind("--https-listen", address).await?;
        tokio::spawn(listener::serve(socket, Some(tls), router.clone()));
    }
    tokio::spawn(listener::serve(bind("--http-listen", options.http_listen).await?, None, router));
    Ok(())
}
