//! A set of clocks that changes.

use rand::RngExt;

use super::world::{MILLISECOND, SECOND, World};
use super::{inject_fault, seeds};
use crate::cluster::MAX_CLOCKS;

fn formed(seed: u64, clocks: usize) -> World {
    let mut world = World::with_spares(seed, clocks);
    world.run(2 * SECOND);
    world
}

fn has_settled(world: &World, clocks: usize) -> bool {
    (0..clocks).all(|host| world.set_of(host) == Some(clocks) && world.interval(host).is_some())
}

/// Restarts one sidecar at a time, and calls `watch` all along.
fn roll(world: &mut World, listed: usize, watch: impl Fn(&World)) {
    for host in 0..listed {
        world.relist(host, listed);
        for _ in 0..40 {
            world.run(100 * MILLISECOND);
            watch(world);
        }
    }
}

#[test]
fn three_clocks_become_five_and_three_again_with_no_gap_in_the_time() {
    let mut world = formed(0, 3);
    for listed in [4, 5, 4, 3, 4, 5] {
        roll(&mut world, listed, |world| {
            assert!((0..3).all(|host| world.interval(host).is_some()))
        });
        world.run(3 * SECOND);
        assert!(has_settled(&world, listed), "{listed}");
        // A removed sidecar that was left running.
        assert!((listed..MAX_CLOCKS).all(|host| world.interval(host).is_none()));
    }
    assert!(world.ahead_of_true_time().abs() < 10 * MILLISECOND);
}

#[test]
fn one_clock_becomes_three() {
    let mut world = formed(0, 1);
    for listed in [2, 3] {
        roll(&mut world, listed, |_| {});
        world.run(3 * SECOND);
        assert!(has_settled(&world, listed), "{listed}");
    }
}

#[test]
fn dead_clocks_can_be_removed() {
    let mut world = formed(0, 5);
    world.kill(4);
    for listed in [4, 3] {
        roll(&mut world, listed, |_| {});
        world.run(3 * SECOND);
        assert!(has_settled(&world, listed), "{listed}");
        world.kill(3);
    }
}

#[test]
fn new_clocks_that_skip_a_step_give_no_time_even_as_a_majority_of_their_list() {
    let mut world = formed(0, 3);
    world.wipe(2);
    (2..5).for_each(|host| world.relist(host, 5));
    world.run(20 * SECOND);
    let timed = (0..5).filter(|&host| world.interval(host).is_some());
    assert_eq!(timed.collect::<Vec<_>>(), [0, 1]);
}

/// Clocks 3 and 4 keep the set of 5 on their side of a partition, and clock 2 was last with them.
#[test]
fn a_second_step_waits_until_the_first_set_can_give_no_time() {
    let mut world = formed(0, 5);
    (0..4).for_each(|host| world.relist(host, 4));
    (2..4).for_each(|host| world.hosts[host].disk_delay = 60 * SECOND);
    world.run(6 * SECOND);
    (0..2).for_each(|host| world.relist(host, 3));
    world.run(20 * SECOND);
    assert!((0..2).all(|host| world.set_of(host) != Some(3)));
}

/// Lists change at any moment, also too soon and on only some hosts. The world checks the order.
#[test]
fn the_order_holds_under_careless_changes_and_faults() {
    let (seeds, mut changes) = (seeds().filter(|seed| seed % 3 == 0), 0);
    for seed in seeds.clone() {
        let mut listed = [3, 5, 4, 1][seed as usize % 4];
        let mut world = formed(seed, listed);
        for _ in 0..12 {
            let before = world.set_of(0);
            let current = before.unwrap_or(listed);
            let step = if world.random.random_bool(0.5) { current + 1 } else { current - 1 };
            listed = step.clamp(current.min(3), MAX_CLOCKS);
            for host in 0..listed {
                if world.random.random_bool(0.95) {
                    world.relist(host, listed);
                }
            }
            for _ in 0..3 {
                let pause = world.random.random_range(0..5 * SECOND);
                world.run(pause);
                match world.random.random_range(0..3) {
                    0 => inject_fault(&mut world),
                    1 => world.heal(),
                    _ => {}
                }
            }
            changes += usize::from(world.set_of(0) != before);
        }
        recover(&mut world, seed);
    }
    assert!(changes >= seeds.count(), "only {changes} changes took effect");
}

/// Finishes a change that is half made, by the clocks that no change removes.
fn recover(world: &mut World, seed: u64) {
    world.heal();
    let sets = (0..3).filter_map(|host| world.set_of(host));
    let listed = sets.max().expect("a majority have a mark");
    (0..MAX_CLOCKS).for_each(|host| world.relist(host, listed));
    world.run(60 * SECOND);
    let sets: Vec<_> = (0..MAX_CLOCKS).map(|host| world.set_of(host)).collect();
    assert!(has_settled(world, listed), "seed {seed}: {listed} listed, and in {sets:?}");
}
