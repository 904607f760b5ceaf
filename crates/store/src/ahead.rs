//! Reading many rows on several threads. Each reads every so many pages, and the pages are taken in turn.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use polybolt_connector::spawn;
use polybolt_core::state::{Ahead, Store};
use polybolt_core::value::Tuples;

const READERS: usize = 3;
const PAGE_ROWS: usize = 128;
const PAGES_AHEAD: usize = 8;
/// Reading ahead ends at a page of this size, since it is for many small rows.
const PAGE_BYTES: usize = 256 << 10;

pub fn start(store: Arc<dyn Store>, keys: Tuples) -> Ahead {
    let keys = Arc::new(keys);
    let start = |reader| {
        let ((pages, read), store, keys) =
            (mpsc::sync_channel(PAGES_AHEAD), store.clone(), keys.clone());
        // What is left unread is asked for again, and that reports any error.
        spawn("state reader", move || _ = read_pages(&*store, &keys, reader, &pages)).ok();
        read
    };
    let readers: Vec<_> = (0..READERS).map(start).collect();
    Box::new((0..).map_while(move |page| readers[page % READERS].recv().ok()).fuse())
}

fn read_pages(
    store: &dyn Store,
    keys: &Tuples,
    reader: usize,
    pages: &SyncSender<Tuples>,
) -> Option<()> {
    let mut value = Vec::new();
    for first in (reader * PAGE_ROWS..keys.len()).step_by(READERS * PAGE_ROWS) {
        let mut page = Tuples::default();
        for key in (first..keys.len().min(first + PAGE_ROWS)).map(|index| keys.get(index)) {
            value.clear();
            store.get(key, &mut value).ok().filter(|_| page.size() < PAGE_BYTES)?;
            page.push(key);
            page.push(&value);
        }
        pages.send(page).ok()?;
    }
    Some(())
}
