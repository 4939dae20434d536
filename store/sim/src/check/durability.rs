//! P1: every acknowledged write is there after all nodes have lost power.
//!
//! This follows the receipts. The replay compares the rest of each node's final tree.

use super::Timeline;
use crate::Violation;
use crate::receipts::receipt_of;
use crate::violation::ensure;

pub fn check(timeline: &Timeline) -> Result<(), Violation> {
    for (zxid, write) in timeline.placed() {
        if write.took_effect() && receipt_of(write.request).is_some() {
            let kept = write.receipt.map(|receipt| receipt.czxid);
            ensure!(kept == Some(zxid), Durability, "{write} has the receipt {kept:?} in the end");
        }
    }
    Ok(())
}
