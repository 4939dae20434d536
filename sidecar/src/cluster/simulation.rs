//! Whole clusters of clocks under a seeded simulator. `CLOCK_SEEDS=A..B` picks other seeds.

mod resizing;
mod world;

use std::ops::Range;

use rand::RngExt;

use world::{MILLISECOND, SECOND, World};

const HOUR: i64 = 3600 * SECOND;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("CLOCK_SEEDS") else { return 0..45 };
    let (from, to) = text.split_once("..").expect("CLOCK_SEEDS is written like 0..1000");
    from.parse().unwrap()..to.parse().unwrap()
}

fn formed(clocks: usize) -> World {
    let mut world = World::new(0, clocks);
    world.run(2 * SECOND);
    assert!(world.widest().is_some(), "{clocks} clocks did not form");
    world
}

fn inject_fault(world: &mut World) {
    let clocks = world.hosts.len();
    let host = world.random.random_range(0..clocks);
    let shift = world.random.random_range(-HOUR..HOUR) >> world.random.random_range(0..24);
    match world.random.random_range(0..14) {
        0 | 1 => world.kill(host),
        2 => world.reboot(host),
        3 if world.survives_wipe() => world.wipe(host),
        4 => (0..clocks).for_each(|host| world.restart(host)),
        5 => world.hosts[host].day_offset += shift,
        6 => world.hosts.iter_mut().for_each(|host| host.day_offset += shift),
        7 => world.hosts[host].disk_delay = world.random.random_range(0..12 * SECOND),
        8 => {
            world.cut = (0..clocks).map(|_| (host, world.random.random_range(0..clocks))).collect()
        }
        9 => world.loss = world.random.random_range(0.0..0.6),
        10 => world.max_delay = (2 * SECOND) >> world.random.random_range(0..16),
        11 => world.heal(),
        _ => {}
    }
    for host in 0..clocks {
        if world.random.random_bool(0.4) {
            world.start(host);
        }
    }
}

/// The world itself checks the order after every event.
#[test]
fn no_latest_is_below_an_earlier_earliest_and_the_clocks_recover() {
    for seed in seeds() {
        let mut world = World::new(seed, [3, 5, 3, 1][seed as usize % 4]);
        for _ in 0..40 {
            let pause = world.random.random_range(0..4 * SECOND) >> world.random.random_range(0..4);
            world.run(pause);
            inject_fault(&mut world);
        }
        world.heal();
        (0..world.hosts.len()).for_each(|host| world.start(host));
        world.run(60 * SECOND);
        let (widest, spread) = (world.widest(), world.spread());
        assert!(widest.is_some_and(|width| width < MILLISECOND), "seed {seed}: {widest:?}");
        assert!(spread.is_some_and(|spread| spread < MILLISECOND), "seed {seed}: {spread:?}");
    }
}

#[test]
fn a_restart_of_all_is_short_and_does_not_jump_ahead() {
    for clocks in [1, 3, 5] {
        let mut world = formed(clocks);
        (0..clocks).for_each(|host| world.restart(host));
        world.run(3 * SECOND);
        assert!(world.widest().is_some());
        assert!(world.ahead_of_true_time().abs() < 10 * MILLISECOND);
    }
}

#[test]
fn wiping_each_clock_in_turn_never_interrupts_the_others() {
    let mut world = formed(3);
    for host in 0..3 {
        world.hosts[host].day_offset += 8 * HOUR;
        world.wipe(host);
        world.start(host);
        world.run(200 * MILLISECOND);
        for _ in 0..30 {
            world.run(100 * MILLISECOND);
            assert!(world.widest().is_some_and(|width| width < MILLISECOND));
        }
    }
    assert!(world.ahead_of_true_time().abs() < 10 * MILLISECOND);
}

#[test]
fn a_wiped_clock_waits_while_the_only_witness_is_down() {
    let mut world = formed(3);
    world.kill(0);
    world.wipe(1);
    world.start(1);
    world.run(20 * SECOND);
    assert_eq!(world.interval(1).or(world.interval(2)), None);
    world.start(0);
    world.run(4 * SECOND);
    assert!(world.widest().is_some());
}

#[test]
fn the_clocks_follow_the_hosts_time_of_day_but_no_single_host() {
    let mut world = World::new(0, 3);
    world.hosts[0].day_offset += 8 * HOUR;
    world.run(300 * SECOND);
    assert!(world.ahead_of_true_time().abs() < 2 * MILLISECOND);
    world.hosts[1].day_offset += 10 * MILLISECOND;
    world.run(300 * SECOND);
    assert!((world.ahead_of_true_time() - 10 * MILLISECOND).abs() < 2 * MILLISECOND);
}

#[test]
fn a_new_cluster_waits_until_its_hosts_know_the_date() {
    let (mut world, years) = (World::new(0, 3), 50 * 365 * 24 * HOUR);
    world.hosts.iter_mut().for_each(|host| host.day_offset -= years);
    world.run(10 * SECOND);
    assert_eq!(world.interval(0), None);
    world.hosts.iter_mut().for_each(|host| host.day_offset += years);
    world.run(4 * SECOND);
    assert!(world.ahead_of_true_time().abs() < 10 * MILLISECOND);
}

#[test]
fn a_frozen_host_learns_the_time_at_once_and_its_clock_rejoins() {
    let mut world = formed(3);
    world.freeze(0, 30 * SECOND);
    // Until its first samples, nothing can tell the host that its page is wrong.
    world.trusted = 1..3;
    world.run(300 * MILLISECOND);
    world.trusted = 0..3;
    world.run(4 * SECOND);
    assert!(world.spread().is_some_and(|spread| spread < MILLISECOND));
}

#[test]
fn a_clock_whose_disk_stalls_falls_silent_and_returns() {
    let mut world = formed(3);
    world.hosts[0].disk_delay = 20 * SECOND;
    world.run(10 * SECOND);
    assert!(world.spread().is_none() && world.widest().is_some());
    world.heal();
    world.run(20 * SECOND);
    assert!(world.spread().is_some());
}
