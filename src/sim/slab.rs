//! Values under small reusable ids, so that a running job costs no allocation.

use std::ops::{Index, IndexMut};

pub(super) struct Slab<T> {
    values: Vec<T>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }
}

impl<T: Copy> Slab<T> {
    /// Stores a value. Its id is never `u32::MAX`, which callers may use for "none".
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(id) = self.vacant.pop() {
            self[id] = value;
            return id;
        }
        self.values.push(value);
        u32::try_from(self.values.len()).expect("under 2^32 jobs run at once") - 1
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> T {
        self.vacant.push(id);
        self[id]
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.values[id as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.values[id as usize]
    }
}
