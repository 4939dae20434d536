//! Why a sidecar does not start.

use std::time::Duration;
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {flag} {value}: {cause}")]
    Flag { flag: &'static str, value: String, cause: io::Error },
    #[error(
        "name a time source: --ntp, --chrony, --ptp or --phc, or for the cluster's own clock \
         --clock-peers, --clock-listen and --clock-key-file"
    )]
    NoSource,
    #[error(
        "--clock-peers must list 1 to 5 clocks, and --index must be below their number; \
         it lists {clocks}, and --index is {index}"
    )]
    Peers { index: usize, clocks: usize },
    #[error(transparent)]
    Resize(#[from] crate::cluster::ResizeError),
    #[error("{0} is named twice; each source has one vote")]
    Repeated(String),
    #[error("--extra-uncertainty {extra:?} must be below --max-uncertainty {max:?}")]
    NeverBounded { extra: Duration, max: Duration },
    #[error(transparent)]
    Page(#[from] truetime::WriterError),
    #[error("cannot use --tls-dir: {0}")]
    Tls(#[from] truekeeper_tls::Error),
    #[error("cannot set up the process: {0}")]
    Process(io::Error),
}

impl Error {
    /// Blames an I/O error on a flag and its value.
    pub(crate) fn at(flag: &'static str, value: impl fmt::Display) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Flag { flag, value: value.to_string(), cause }
    }
}
