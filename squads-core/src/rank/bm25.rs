//! Okapi BM25: a term counts for more where it is rare, repeated, and in a short text.

/// How soon repeats stop counting.
const K1: f32 = 1.2;

/// The weights for one collection of texts.
pub struct Bm25 {
    texts: f32,
    fixed: f32,
    per_word: f32,
}

impl Bm25 {
    /// For so many `texts` with so many `words` in all. `length_weight`, from 0 to 1, is the formula's `b`.
    pub fn new(texts: usize, words: u64, length_weight: f32) -> Self {
        let usual_length = (words as f32 / texts as f32).max(1.0);
        Self { texts: texts as f32, fixed: K1 * (1.0 - length_weight), per_word: K1 * length_weight / usual_length }
    }

    /// The worth of a term that so many texts are `having`.
    pub fn rarity(&self, having: usize) -> f32 {
        ((self.texts + 1.0) / (having as f32 + 0.5)).ln()
    }

    /// The share of that worth which goes to a text of `length` words that has the term so many `times`.
    pub fn share(&self, times: f32, length: f32) -> f32 {
        times * (K1 + 1.0) / (times + self.fixed + self.per_word * length)
    }
}
