use super::*;

/// A padded piece, its length, and its ids. Each four in a row differ in one byte halfway.
fn sample(number: usize) -> (Vec<u8>, usize, Vec<u32>) {
    let (kin, any) = (number as u32 / 4, mix(number as u64 / 4, 0) as usize >> 20);
    let (lens, counts) = if kin.is_multiple_of(8) { (MAX_PIECE - 4, 40) } else { (16, 6) };
    let (len, count) = (5 + any % lens, any / lens % counts);
    let mut padded = vec![0; len];
    padded[..4].copy_from_slice(&kin.to_le_bytes());
    padded[(len / 2).max(4)] = number as u8 % 4;
    padded.extend([0xAA; END_BYTES]);
    (padded, len, (number as u32..).take(count).collect())
}

/// Whether the cache has a sample. If so, its ids must be right.
fn knows(cache: &Cache, number: usize) -> bool {
    let (table, (padded, len, ids)) = (cache.table(), sample(number));
    let key = Key::new(&padded, len, false).unwrap();
    assert_eq!(table.get(Key::new(&padded, len, true).unwrap()), None);
    if let Some((found, count)) = table.index().guess(key.hash).if_short(key.ends, len) {
        assert_eq!(found[..count], ids);
    }
    if let Some(found) = table.index().guess(key.hash).if_whole(key.ends, &padded[..len]) {
        assert_eq!(found, ids);
    }
    table.get(key).inspect(|found| assert_eq!(*found, ids)).is_some()
}

fn teach(cache: &Cache, number: usize) {
    let (table, (padded, len, ids)) = (cache.table(), sample(number));
    table.insert(Key::new(&padded, len, false).unwrap(), &ids);
    cache.renew(&table);
}

#[test]
fn records_outlast_growth_and_go_when_the_largest_table_is_full() {
    let cache = Cache::default();
    (0..500).for_each(|number| teach(&cache, number));
    let first: Vec<_> = (0..500).filter(|&number| knows(&cache, number)).collect();
    assert!(first.len() > 490);

    let mut numbers = 500..;
    while cache.table().size < MAX_LINKS {
        teach(&cache, numbers.next().unwrap());
    }
    assert!(first.iter().all(|&number| knows(&cache, number)));
    numbers.take(MAX_LINKS).for_each(|number| teach(&cache, number));
    assert!(!first.iter().any(|&number| knows(&cache, number)));
}

#[test]
fn a_thread_that_changes_tables_wastes_few_cells() {
    let tables = [Table::new(LINKS[0]), Table::new(LINKS[0])];
    let mut cells = [Vec::new(), Vec::new()];
    for turn in 0..600 {
        cells[turn / 3 % 2].push(tables[turn / 3 % 2].claim(1));
    }
    for cells in cells {
        assert!(cells.is_sorted_by(|a, b| a < b) && cells[299] <= 2 * 300);
    }
}

#[test]
fn threads_read_only_whole_records() {
    let cache = Cache::default();
    let work = || {
        let is_known = |&number: &usize| {
            teach(&cache, number);
            knows(&cache, number / 2)
        };
        assert!((0..200_000).filter(is_known).count() > 50_000);
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}
