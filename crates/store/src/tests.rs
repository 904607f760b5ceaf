use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use polybolt_core::state::{Changes, Store};

use crate::{CopyError, LocalCopy, Place};

/// Recent rows get 64 KiB of it, so a few hundred make a run.
const MEMORY: usize = 256 << 10;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn place(folder: &Path, origin: &str) -> Place {
    Place::lasting(Some(folder), "t", origin.into()).unwrap()
}

fn write(copy: &LocalCopy, changes: Changes, checkpoint: &[u8]) -> Result<(), CopyError> {
    copy.write(vec![Arc::new(changes)], checkpoint.into(), || ());
    while !copy.is_idle() {
        copy.check()?;
        thread::park_timeout(Duration::from_millis(10));
    }
    Ok(())
}

/// Some keys differ only after the sixteen bytes that sorting looks at first, and some only in length.
fn key(rng: &mut Rng) -> Vec<u8> {
    [&[0, 1][..], &vec![0; rng.usize(..3) * 9], &[rng.u8(..), rng.u8(..4)][..rng.usize(1..3)]]
        .concat()
}

fn changes(rng: &mut Rng, count: usize, model: &mut Model) -> Changes {
    let mut changes = Changes::default();
    for _ in 0..count {
        let (key, value) = (key(rng), vec![rng.u8(..); rng.usize(1..40)]);
        if rng.u8(..3) == 0 {
            changes.push(&key, None);
            model.remove(&key);
        } else {
            changes.push(&key, Some(&value));
            model.insert(key, value);
        }
    }
    changes
}

fn scan(store: &dyn Store, from: &[u8], to: &[u8], most: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut rows = Vec::new();
    let mut visit = |key: &[u8], value: &[u8]| {
        rows.push((key.to_vec(), value.to_vec()));
        if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    store.scan(from..to, &mut visit).unwrap();
    rows
}

fn all(store: &dyn Store) -> Model {
    scan(store, &[0, 1], &[0, 2], usize::MAX).into_iter().collect()
}

fn folders(top: &Path) -> Vec<PathBuf> {
    fs::read_dir(top.join("t")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Opens the copy that was just closed. A merge that was under way may still hold its lock.
fn reopen(top: &Path, origin: &str) -> (LocalCopy, Option<Vec<u8>>) {
    for folder in folders(top) {
        fs::File::open(folder).unwrap().lock().unwrap();
    }
    LocalCopy::open(&place(top, origin), MEMORY).unwrap()
}

/// A closed copy of 2000 changes.
fn saved(top: &Path) -> Model {
    let (mut model, copy) = (Model::new(), LocalCopy::empty(&place(top, "a"), MEMORY).unwrap());
    write(&copy, changes(&mut Rng::with_seed(1), 2000, &mut model), b"saved").unwrap();
    copy.close().unwrap();
    model
}

#[test]
fn it_reads_like_a_map_through_flushes_merges_and_restarts() {
    let (top, mut rng, mut model) = (tempfile::tempdir().unwrap(), Rng::with_seed(7), Model::new());
    let mut copy = LocalCopy::empty(&place(top.path(), "a"), MEMORY).unwrap();
    for round in 1..=120_u8 {
        let count = [0, 5, 200, 200, 900][rng.usize(..5)];
        write(&copy, changes(&mut rng, count, &mut model), &[round]).unwrap();
        if round % 40 == 0 {
            copy.close().unwrap();
            let checkpoint;
            (copy, checkpoint) = reopen(top.path(), "a");
            assert_eq!(checkpoint, Some(vec![round]));
            assert_eq!(all(&*copy.store()), model);
        }
        let keys: Vec<_> = (0..900).map(|_| key(&mut rng)).collect();
        let pages: Vec<_> = copy.store().read_ahead(keys.iter().collect()).collect();
        let rows = keys.iter().flat_map(|key| [&key[..], model.get(key).map_or(&[][..], |it| it)]);
        assert!(pages.iter().flat_map(|page| page.iter()).eq(rows));
        for _ in 0..20 {
            let (from, to, most, mut value) =
                (key(&mut rng), key(&mut rng), rng.usize(1..60), vec![]);
            let is_there = copy.store().get(&from, &mut value).unwrap();
            assert_eq!(is_there.then_some(&value), model.get(&from));
            let expected = model.range(from.clone()..).take_while(|row| *row.0 < to).take(most);
            let expected: Vec<_> =
                expected.map(|(key, value)| (key.clone(), value.clone())).collect();
            assert_eq!(scan(&*copy.store(), &from, &to, most), expected);
        }
    }
}

#[test]
fn a_scan_misses_no_row_while_recent_ones_move_to_disk() {
    let (top, mut rng, mut model) = (tempfile::tempdir().unwrap(), Rng::with_seed(2), Model::new());
    let copy = LocalCopy::empty(&place(top.path(), "a"), MEMORY).unwrap();
    write(&copy, changes(&mut rng, 200, &mut model), b"1").unwrap();
    let (mut seen, mut other) = (Model::new(), Changes::default());
    other.push(&[0, 2], Some(&[1; MEMORY]));

    let mut visit = |key: &[u8], value: &[u8]| {
        if seen.is_empty() {
            write(&copy, other.clone(), b"2").unwrap();
        }
        seen.insert(key.into(), value.into());
        ControlFlow::Continue(())
    };
    copy.store().scan(&[0, 1]..&[0, 2], &mut visit).unwrap();

    assert_eq!(seen, model);
}

#[test]
fn each_host_has_a_private_folder_and_a_new_origin_replaces_a_free_one() {
    let top = tempfile::tempdir().unwrap();
    saved(top.path());
    let (first, found) = reopen(top.path(), "a");
    let (second, none) = LocalCopy::open(&place(top.path(), "a"), MEMORY).unwrap();
    assert!(found.is_some() && none.is_none() && first.folder() != second.folder());
    assert_eq!(fs::metadata(first.folder()).unwrap().permissions().mode() & 0o777, 0o700);
    first.close().unwrap();
    second.close().unwrap();

    let (third, checkpoint) = reopen(top.path(), "b");

    assert!(checkpoint.is_none() && all(&*third.store()).is_empty());
    assert_eq!(folders(top.path()).len(), 2);
}

#[test]
fn files_that_it_did_not_make_are_never_removed() {
    let top = tempfile::tempdir().unwrap();
    saved(top.path());
    let inside = folders(top.path())[0].join("notes");
    let beside = top.path().join("t/copy-of-mine/rows/notes");
    fs::create_dir_all(beside.parent().unwrap()).unwrap();
    for file in [&inside, &beside] {
        fs::write(file, "mine").unwrap();
    }

    reopen(top.path(), "b").0.discard();

    assert!(inside.exists() && beside.exists() && !inside.with_file_name("rows").exists());
}

#[test]
fn damage_to_any_file_gives_an_empty_copy_or_the_whole_one() {
    let damages: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| {
            let mut bytes = fs::read(file).unwrap();
            let middle = bytes.len() / 2;
            bytes[middle] ^= 0x40;
            fs::write(file, bytes).unwrap();
        },
    ];
    for damage in damages {
        for name in ["label", "rows/current", "rows/tables/0", "rows/v"] {
            let top = tempfile::tempdir().unwrap();
            let (model, folder) = (saved(top.path()), folders(top.path()).remove(0));
            fs::File::open(&folder).unwrap().lock().unwrap();
            let places =
                ["", "rows", "rows/tables"].map(|it| fs::read_dir(folder.join(it)).unwrap());
            let files = places.into_iter().flatten().map(|entry| entry.unwrap().path());
            let named = folder.join(name).display().to_string();
            let files: Vec<_> =
                files.filter(|it| it.display().to_string().starts_with(&named)).collect();
            assert!(!files.is_empty(), "{name}");
            files.iter().for_each(|file| damage(file));

            let (copy, checkpoint) = reopen(top.path(), "a");

            assert_eq!(all(&*copy.store()), checkpoint.map_or(Model::new(), |_| model), "{name}");
        }
    }
}

#[test]
fn a_deleted_folder_is_still_read_and_the_next_run_of_rows_reports_the_loss() {
    let top = tempfile::tempdir().unwrap();
    let model = saved(top.path());
    let copy = reopen(top.path(), "a").0;

    // A merge may add a file meanwhile.
    while fs::remove_dir_all(top.path().join("t")).is_err() {}

    assert_eq!(all(&*copy.store()), model);
    let written = write(&copy, changes(&mut Rng::with_seed(3), 2000, &mut Model::new()), b"x");
    assert!(written.is_err_and(|error| error.is_loss()));
}

#[test]
fn a_temporary_copy_goes_at_its_close_or_with_the_next_run() {
    let top = tempfile::tempdir().unwrap();
    let open = || LocalCopy::open(&Place::temporary(Some(top.path()), "t"), MEMORY).unwrap().0;
    let running = open();
    fs::create_dir_all(top.path().join("t/run-00000000000000aa/rows/tables")).unwrap();

    open().close().unwrap();

    assert_eq!(folders(top.path()), [running.folder()]);
}
