//! Hosts that have room, filed by how much, so that a search looks at one host of each size.

use super::Room;

/// A host and its rank. Of equal ranks, the lowest id is on top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub rank: i64,
    inverted_id: u32,
}

impl Entry {
    #[inline]
    pub fn id(self) -> u32 {
        !self.inverted_id
    }
}

/// The GPUs, cores and memory that each host on a shelf has free, at least.
type Label = [i64; 3];

#[derive(Default)]
struct Shelf {
    label: Label,
    /// A binary heap, with the highest rank first.
    entries: Vec<Entry>,
}

#[derive(Default)]
pub(super) struct Shelves {
    shelves: Vec<Shelf>,
    /// Those that hold any host, in order.
    filled: Vec<(Label, u32)>,
    empty: Vec<u32>,
    /// Each host's shelf and its place there, by id.
    places: Vec<Option<(u32, u32)>>,
}

#[inline]
fn label(room: Room) -> Label {
    let [cores, memory, gpus] = room.0;
    [gpus, cores, memory]
}

impl Shelves {
    /// The heaps of the shelves whose label covers `need`, the tightest first.
    #[inline]
    pub fn covering(&self, need: Room) -> impl Iterator<Item = &[Entry]> {
        let need = label(need);
        let first = self.filled.partition_point(|(label, _)| *label < need);
        let fitting = self.filled[first..]
            .iter()
            .filter(move |(label, _)| label[1] >= need[1] && label[2] >= need[2]);
        fitting.map(|&(_, shelf)| self.shelves[shelf as usize].entries.as_slice())
    }

    /// Files a host that is on no shelf.
    pub fn put(&mut self, id: u32, room: Room, rank: i64) {
        let label = label(room);
        let shelf = match self.filled.binary_search_by_key(&label, |&(label, _)| label) {
            Ok(found) => self.filled[found].1,
            Err(gap) => {
                let shelf = self.empty.pop().unwrap_or_else(|| {
                    self.shelves.push(Shelf::default());
                    self.shelves.len() as u32 - 1
                });
                self.shelves[shelf as usize].label = label;
                self.filled.insert(gap, (label, shelf));
                shelf
            }
        };
        if self.places.len() <= id as usize {
            self.places.resize(id as usize + 1, None);
        }
        let entries = &mut self.shelves[shelf as usize].entries;
        entries.push(Entry { rank, inverted_id: !id });
        let last = entries.len() - 1;
        self.settle(shelf, last);
    }

    /// Takes a host off its shelf, if it is on one.
    #[inline]
    pub fn remove(&mut self, id: u32) {
        let Some((shelf, place)) = self.places.get_mut(id as usize).and_then(Option::take) else {
            return;
        };
        let Shelf { label, entries } = &mut self.shelves[shelf as usize];
        entries.swap_remove(place as usize);
        if entries.is_empty() {
            self.filled.remove(self.filled.partition_point(|(other, _)| other < label));
            self.empty.push(shelf);
        } else if (place as usize) < entries.len() {
            self.settle(shelf, place as usize);
        }
    }

    /// Moves the entry at `place` up or down to where it belongs.
    fn settle(&mut self, shelf: u32, mut place: usize) {
        let entries = &mut self.shelves[shelf as usize].entries;
        let entry = entries[place];
        loop {
            let (parent, left) = (place.saturating_sub(1) / 2, 2 * place + 1);
            let child = left + usize::from(entries.get(left + 1) > entries.get(left));
            let next = if place > 0 && entries[parent] < entry {
                parent
            } else if entries.get(child) > Some(&entry) {
                child
            } else {
                break;
            };
            entries.swap(place, next);
            self.places[entries[place].id() as usize] = Some((shelf, place as u32));
            place = next;
        }
        self.places[entry.id() as usize] = Some((shelf, place as u32));
    }
}

/// How many entries of `heap`, from `root` down, have at least `rank`. It stops at `most`.
pub(super) fn count(heap: &[Entry], root: usize, rank: i64, most: u32) -> u32 {
    if most == 0 || heap.get(root).is_none_or(|entry| entry.rank < rank) {
        return 0;
    }
    let found = 1 + count(heap, 2 * root + 1, rank, most - 1);
    found + count(heap, 2 * root + 2, rank, most - found)
}
