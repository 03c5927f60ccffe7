//! Odd journals: as files, and as the next entries of a replay under way.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex};

use tempfile::NamedTempFile;
use wasmnic::{Engine, Replay};

use super::input::Input;
use super::stage::{Scene, Stage};
use crate::endpoint::Endpoint;
use crate::network::Network;
use crate::queue_pair::Link;
use crate::work::Work;

/// The places at which a replay waits for an input, spread evenly.
pub const STARTS: usize = 6;
/// Replay ends at its first difference, so later entries would seldom count.
const REACH: usize = 32;

/// Gives one entry for each read, so that the later ones can still change.
#[derive(Clone)]
struct Entries(Arc<Mutex<VecDeque<Vec<u8>>>>);

impl Read for Entries {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(entry) = self.0.lock().unwrap().pop_front() else { return Ok(0) };
        let length = (entry.len() as u32).to_le_bytes();
        [&length, &entry[..]].concat().as_slice().read(buffer)
    }
}

/// Returns a short run's journal.
fn record() -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    let network = Network::on(Engine::recording(Box::new(file.reopen().unwrap())).unwrap());
    let (driver, cable) = (network.add_nic(0), network.cable());
    let (mut here, there) = Endpoint::pair(&driver, &driver, Link::default());
    here.execute(Work::read(here.region.piece(0, 9000), there.region.piece(0, 9000)));
    network.engine().inject(cable, network.now(), &[0xff; 60]);
    network.engine().set_link("nic0", false).unwrap();
    network.objects(driver.nic(), Some("qp"));
    network.engine().finish_journal().unwrap();
    fs::read(&file).unwrap()
}

fn first_line(journal: &[u8]) -> &[u8] {
    journal.split_inclusive(|&it| it == b'\n').next().unwrap()
}

/// Any bytes after the first line. None come with their checksum, so the first reading refuses all.
pub fn files(_: &Stage) -> Scene {
    let whole = record();
    Box::new(move |bytes| {
        let open = || Ok(Cursor::new([first_line(&whole), bytes].concat()));
        let cause = Replay::open(open, &|_| {}).err().expect("it took a damaged journal");
        assert!(cause.to_string().starts_with("it is "), "{cause}");
    })
}

/// The replay may refuse them, or find a difference.
pub fn scene(stage: &Stage) -> Scene {
    let whole = record();
    let (line, mut rest) = whole.split_at(first_line(&whole).len());
    let mut take = |length: usize| rest.split_off(..length).unwrap().to_vec();
    let recorded = Vec::from_iter(std::iter::from_fn(|| {
        let length = u32::from_le_bytes(take(size_of::<u32>()).try_into().unwrap());
        (length > 0).then(|| take(length as usize))
    }));

    // Replay first checks the sound journal, and then opens it again.
    let entries = Entries(Arc::new(Mutex::new(recorded.clone().into())));
    let sources: RefCell<Vec<Box<dyn Read + Send>>> = RefCell::new(vec![
        Box::new(Cursor::new(line.to_vec()).chain(entries.clone())),
        Box::new(Cursor::new(whole)),
    ]);
    let mut replay = Replay::open(|| Ok(sources.borrow_mut().pop().unwrap()), &|_| {}).unwrap();
    let left = (recorded.len() * stage.variant / (STARTS - 1)).max(REACH);
    while entries.0.lock().unwrap().len() > left {
        replay.step().unwrap();
    }

    Box::new(move |bytes| {
        let input = &mut Input::new(bytes);
        for _ in 0..=input.below(3) {
            spoil(&mut entries.0.lock().unwrap(), &recorded, input);
        }
        (0..REACH).take_while(|_| replay.step().unwrap_or(false)).for_each(drop);
    })
}

fn spoil(entries: &mut VecDeque<Vec<u8>>, recorded: &[Vec<u8>], input: &mut Input) {
    let reach = entries.len().min(input.pick(&[2, REACH]));
    let at = input.below(reach);
    let byte = input.below(entries[at].len().min(64));
    match input.below(8) {
        0 => _ = entries.remove(at),
        1 => entries.insert(at, recorded[input.below(recorded.len())].clone()),
        // Numbers have a variable length, and this makes one large.
        2 => _ = entries[at].splice(byte..byte, vec![0xff; input.pick(&[1, 4, 9])]),
        3 => entries.insert(at, input.any::<[u8; 24]>().into()),
        _ => entries[at][byte] = input.any(),
    }
}
