//! The checks of `support`, on seeded inputs.

mod support;

use support::random::Dice;

/// Inputs of up to `most` bytes, after a header whose bytes are all as likely.
fn inputs(count: usize, most: usize) -> impl Iterator<Item = Vec<u8>> {
    let seed = std::env::var("TOKENRY_TEST_SEED").map_or(0u64, |seed| seed.parse().unwrap());
    let mut dice = Dice(most as u64 + (seed << 32));
    (0..count)
        .map(move |_| [(0..4).map(|_| dice.below(256) as u8).collect(), dice.bytes(most)].concat())
}

#[test]
fn the_fast_way_gives_the_ids_of_the_plain_way_on_every_cpu() {
    inputs(20_000, 200).for_each(|input| support::check_encoding(&input));
}

#[test]
fn a_line_of_ascii_has_the_same_ids_either_way() {
    inputs(20_000, 80).chain(inputs(3_000, 560)).for_each(|input| support::check_line(&input));
}

#[test]
fn records_give_the_texts_that_were_written() {
    let parsed = inputs(20_000, 40).filter(|input| support::records::check(input)).count();
    assert!((2_000..18_000).contains(&parsed), "{parsed} records were parsed");
}

#[test]
fn the_parts_of_a_text_give_the_ids_of_the_whole() {
    let cuts: usize = inputs(20_000, 40).map(|input| support::check_cuts(&input)).sum();
    assert!(cuts > 10_000, "only {cuts} cuts were found");
}

#[test]
fn a_batch_gives_each_text_its_own_ids() {
    inputs(1_000, 3_000).for_each(|input| support::check_batch(&input));
}

#[test]
fn truncation_that_stops_early_keeps_the_same_ids() {
    inputs(600, 4_000).for_each(|input| support::check_truncation(&input));
}

#[test]
fn a_damaged_character_map_fails_or_works() {
    inputs(1_000, 80).for_each(|input| support::check_damaged_map(&input));
}

#[test]
fn a_damaged_file_is_rejected_or_works() {
    let mut dice = Dice(0);
    for seed in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds")).unwrap() {
        let file = std::fs::read(seed.unwrap().path()).unwrap();
        assert!(support::check_file(&file));
        for _ in 0..500 {
            let mut damaged = file.clone();
            damaged[dice.below(file.len())] = dice.pick(&file);
            support::check_file(&damaged);
        }
    }
}
