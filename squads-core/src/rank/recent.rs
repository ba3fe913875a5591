//! Values by a hash of what they were made from, in bounded memory.

use std::sync::Mutex;

use foldhash::HashMap;

use crate::threads::locked;

/// When the young generation is full it becomes the old one, so what is in use survives.
pub struct Recent<V> {
    generations: Mutex<Generations<V>>,
    generation_bytes: usize,
}

struct Generations<V> {
    young: HashMap<u128, (V, usize)>,
    old: HashMap<u128, (V, usize)>,
    young_bytes: usize,
}

impl<V: Clone> Recent<V> {
    pub fn new(generation_bytes: usize) -> Self {
        let generations = Generations { young: HashMap::default(), old: HashMap::default(), young_bytes: 0 };
        Self { generations: Mutex::new(generations), generation_bytes }
    }

    pub fn get(&self, key: u128) -> Option<V> {
        let mut generations = locked(&self.generations);
        if let Some((value, _)) = generations.young.get(&key) {
            return Some(value.clone());
        }
        let (value, bytes) = generations.old.remove(&key)?;
        drop(generations);
        self.insert(key, value.clone(), bytes);
        Some(value)
    }

    pub fn insert(&self, key: u128, value: V, bytes: usize) {
        let Generations { young, old, young_bytes } = &mut *locked(&self.generations);
        if *young_bytes > self.generation_bytes {
            (*old, *young_bytes) = (std::mem::take(young), 0);
        }
        *young_bytes += bytes;
        *young_bytes -= young.insert(key, (value, bytes)).map_or(0, |(_, replaced)| replaced);
    }
}
