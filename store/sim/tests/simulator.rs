//! A few seeds, and proof that the checkers can fail. The binary runs long ranges.

use std::sync::LazyLock;

use truekeeper_sim::history::{Connection, Heard, History, Message, is_write};
use truekeeper_sim::{Promise, Reference, Scenario, check, replay_command, run};
use truekeeper_wire::native::{Answer, Call};
use truekeeper_wire::{OpResult, Reply, Request};

fn passes(scenario: &Scenario) -> History {
    let report = run(scenario);
    let found = Vec::from_iter(report.violations.iter().map(ToString::to_string));
    assert!(found.is_empty(), "{}\nreplay: {}", found.join("\n"), replay_command(scenario.seed));
    report.history
}

macro_rules! seeds {
    ($($name:ident: $seed:literal,)*) => {
        $(#[test]
        fn $name() {
            passes(&Scenario::of($seed));
        })*
    };
}

// Each of these once failed.
seeds! {
    a_recursive_removal_over_its_limit_is_the_first_failure: 2,
    a_ping_before_set_watches_loses_no_event: 15,
}

fn short(seed: u64) -> Scenario {
    let (reference, history_bytes) = (Reference::Cluster, 1 << 20);
    let scenario = Scenario { nodes: 3, clients: 4, storms: 1, ..Scenario::of(seed) };
    Scenario { reference, history_bytes, wrong_clocks: false, ..scenario }
}

static SOUND: LazyLock<History> = LazyLock::new(|| passes(&short(4)));

#[test]
fn a_seed_replays_its_run() {
    assert!(passes(&short(4)) == *SOUND);
}

#[test]
fn a_wrong_clock_breaks_only_what_needs_the_clock() {
    let breaks_p3 = |seed| {
        let report = run(&Scenario { wrong_clocks: true, ..short(seed) });
        assert_eq!(report.violations, []);
        report.excused.iter().any(|found| found.promise == Promise::ExternalConsistency)
    };
    assert!((0..20).any(breaks_p3));
}

/// Spoils the first connection that `spoil` can, and expects the checkers to notice.
fn is_caught(promise: Promise, spoil: impl FnMut(&mut Connection) -> Option<()>) {
    let mut history = SOUND.clone();
    history.connections.iter_mut().find_map(spoil).expect("the history has something to spoil");
    assert_caught(&history, promise);
}

fn assert_caught(history: &History, promise: Promise) {
    let found = check(history);
    assert!(found.iter().any(|found| found.promise == promise), "{found:?}");
}

/// The first reply for which `wanted` holds.
fn reply(
    connection: &mut Connection,
    wanted: impl Fn(&Request, &Reply) -> bool,
) -> Option<(&mut i64, &mut Reply)> {
    let sent = &connection.sent;
    connection.heard.iter_mut().find_map(|Heard { zxid, message, .. }| match message {
        Message::Reply(to, Ok(reply)) if wanted(&sent[*to].1, reply) => Some((zxid, reply)),
        _ => None,
    })
}

/// The position of an event that comes just before a reply.
fn event(connection: &Connection) -> Option<usize> {
    connection.heard.windows(2).position(|pair| {
        matches!((&pair[0].message, &pair[1].message), (Message::Event(_), Message::Reply(..)))
            && pair.iter().all(|heard| connection.is_stamped(heard))
    })
}

#[test]
fn p1_catches_an_acknowledged_write_that_is_gone() {
    is_caught(Promise::Durability, |connection| {
        let is_receipt = |request: &Request, _: &Reply| matches!(request, Request::GetChildren { path, .. } if path.starts_with("/receipts-0-"));
        reply(connection, is_receipt)?;
        connection.heard.clear();
        Some(())
    });
}

#[test]
fn p2_catches_a_wrong_version() {
    is_caught(Promise::OneOrder, |connection| {
        let is_change =
            |request: &Request, reply: &Reply| is_write(request) && matches!(reply, Reply::Stat(_));
        let (_, Reply::Stat(stat)) = reply(connection, is_change)? else { return None };
        stat.version += 1;
        Some(())
    });
}

#[test]
fn p2_catches_a_multi_that_names_the_wrong_failure() {
    is_caught(Promise::OneOrder, |connection| {
        let failed_late = |_: &Request, reply: &Reply| matches!(reply, Reply::Multi(results) if results[0] == OpResult::RolledBack);
        let (_, Reply::Multi(results)) = reply(connection, failed_late)? else { return None };
        results.rotate_left(1);
        Some(())
    });
}

#[test]
fn p3_catches_a_write_below_what_was_seen() {
    let end = SOUND.connections.last().unwrap().accepted;
    is_caught(Promise::ExternalConsistency, |connection| {
        connection.sent.iter_mut().find(|(_, request)| is_write(request)).map(|(at, _)| *at = end)
    });
}

#[test]
fn p4_catches_a_view_that_goes_back() {
    is_caught(Promise::SessionOrder, |connection| {
        let (zxid, _) = reply(connection, |request, _| *request == Request::CloseSession)?;
        *zxid = 1;
        Some(())
    });
}

#[test]
fn p5_catches_a_missing_event() {
    is_caught(Promise::Events, |connection| {
        connection.heard.remove(event(connection)?);
        Some(())
    });
}

#[test]
fn p5_catches_an_event_after_the_reply_that_shows_it() {
    is_caught(Promise::Events, |connection| {
        event(connection).map(|event| connection.heard.swap(event, event + 1))
    });
}

#[test]
fn p5_catches_an_event_that_comes_twice() {
    is_caught(Promise::Events, |connection| {
        event(connection)
            .map(|event| connection.heard.insert(event, connection.heard[event].clone()))
    });
}

#[test]
fn p6_catches_an_ephemeral_that_outlives_its_session() {
    is_caught(Promise::SessionEnd, |connection| {
        let is_emptied_receipt = |request: &Request, reply: &Reply| {
            matches!((request, reply), (Request::GetChildren { path, .. }, Reply::ChildrenStat(_, stat))
                if path.starts_with("/receipts-") && stat.cversion == 2 && stat.num_children == 0)
        };
        let (_, Reply::ChildrenStat(_, stat)) = reply(connection, is_emptied_receipt)? else {
            return None;
        };
        stat.num_children = 1;
        Some(())
    });
}

#[test]
fn p6_catches_a_write_from_an_old_connection() {
    let mut history = SOUND.clone();
    let resumed =
        Connection { sent: Vec::new(), heard: Vec::new(), ..history.connections[0].clone() };
    history.connections.push(resumed);
    assert_caught(&history, Promise::SessionEnd);
}

#[test]
fn p6_catches_an_expiry_before_the_timeout() {
    let mut history = SOUND.clone();
    history.connections.iter_mut().for_each(|connection| connection.timeout *= 100);
    assert_caught(&history, Promise::Lease);
}

#[test]
fn p7_catches_wrong_data() {
    is_caught(Promise::Reads, |connection| {
        let (_, Reply::Data(data, _)) = reply(connection, |_, it| matches!(it, Reply::Data(..)))?
        else {
            return None;
        };
        *data = Some("never written".into());
        Some(())
    });
}

#[test]
fn p7_and_p9_catch_stale_syncs() {
    let mut history = SOUND.clone();
    for connection in &mut history.connections {
        let sync = reply(connection, |request, _| matches!(request, Request::Sync { .. }));
        sync.into_iter().for_each(|(zxid, _)| *zxid = 1);
    }
    assert_caught(&history, Promise::Freshness);
    assert_caught(&history, Promise::ClockRecovery);
}

#[test]
fn p7_catches_a_past_that_changes() {
    for lists_changes in [false, true] {
        let mut history = SOUND.clone();
        let spoiled = history.lookups.iter_mut().find_map(|lookup| match &mut lookup.answer {
            Ok(Answer::Versions(versions))
                if matches!(lookup.call, Call::Changes { .. }) == lists_changes =>
            {
                versions.pop()
            }
            _ => None,
        });
        assert!(spoiled.is_some());
        assert_caught(&history, Promise::Reads);
    }
}
