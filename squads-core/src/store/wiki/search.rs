//! Ranks the pages for a query by BM25.
//!
//! Each search looks at every page's time stamp. Pages that the saved index does not hold as they
//! are now get a second index in memory, so the result is always that of an index built just now.
//! When they come to a hundredth of the wiki, the saved index is built again.

use std::io::Cursor;

use foldhash::HashMap;

use super::Wiki;
use super::index::{Builder, Index};
use super::{PAGES, WikiFile};
use crate::error::{Error, Result};
use crate::parse::wiki::page;
use crate::rank::Query;
use crate::rank::bm25::Bm25;
use crate::store::{FileDeps, STATE, files};

const CACHE: &str = "cache/wiki-index";
/// So much text is indexed in about a millisecond, and is not worth saving.
const UNSAVED_BYTES: u64 = 32 << 10;
/// The usual weight of a page's length.
const LENGTH_WEIGHT: f32 = 0.75;

/// A page that matches a query.
pub struct Recalled {
    /// Its name, without `.md`.
    pub page: String,
    /// Its file, from the workspace's root.
    pub path: String,
    /// Its first heading.
    pub title: String,
    /// How well it fits. More is better.
    pub score: f64,
    /// All of it, or of a long page the part that matches best.
    pub text: String,
}

/// An index, and for each of its pages the place of that page in the folder's listing, if it is still there.
struct Segment {
    index: Index,
    places: Vec<Option<usize>>,
}

impl Wiki<'_> {
    /// The best `limit` pages with up to `bytes` of each, and what is wrong with the pages that cannot be read.
    pub fn search(&self, query: &str, limit: usize, bytes: usize) -> Result<(Vec<Recalled>, Vec<Error>)> {
        self.search_with(&mut FileDeps::default(), query, limit, bytes)
    }

    pub(crate) fn search_with(
        &self,
        deps: &mut FileDeps,
        query: &str,
        limit: usize,
        bytes: usize,
    ) -> Result<(Vec<Recalled>, Vec<Error>)> {
        let query = Query::new(query);
        let pages = self.pages_with(deps)?;
        let mut roots = [self.store.root()].into_iter().chain(self.store.lender());
        let saved = roots.find_map(|root| Index::open(Box::new(files::open(&root.join(STATE).join(CACHE)).ok()??.0)));
        let ranked = self.rank(&pages, saved, &query).or_else(|| self.rank(&pages, None, &query));
        let (scores, lengths) = ranked.ok_or_else(|| Error::failed("the wiki's index cannot be read back"))?;

        let mut best: Vec<usize> = (0..pages.len()).filter(|place| scores[*place] > 0.0).collect();
        best.sort_unstable_by(|a, b| {
            scores[*b].total_cmp(&scores[*a]).then_with(|| pages[*a].name.cmp(&pages[*b].name))
        });
        let recall = |place: usize| {
            let (file, text) = (&pages[place], self.text(PAGES, &pages[place].name).ok()?);
            Some(Recalled {
                page: file.stem().to_owned(),
                path: format!("{PAGES}/{}", file.name),
                title: page::title(&text).unwrap_or_else(|| file.stem().to_owned()),
                score: scores[place].into(),
                text: page::excerpt(&text, &query.stems(), bytes),
            })
        };
        let wordless = pages.iter().zip(lengths).filter(|(_, length)| *length == 0);
        let problems = wordless.filter_map(|(file, _)| self.text(PAGES, &file.name).err()).collect();
        Ok((best.into_iter().filter_map(recall).take(limit).collect(), problems))
    }

    /// Each page's score and length, or nothing if `saved` turns out to be damaged.
    fn rank(&self, pages: &[WikiFile], saved: Option<Index>, query: &Query) -> Option<(Vec<f32>, Vec<u64>)> {
        let mut segments = self.segments(pages, saved)?;
        let (mut scores, mut lengths) = (vec![0.0; pages.len()], vec![0; pages.len()]);
        for Segment { index, places } in &segments {
            for (place, [_, length]) in places.iter().zip(&index.pages) {
                place.inspect(|place| lengths[*place] = *length);
            }
        }
        let (bm25, mut having) = (Bm25::new(pages.len(), lengths.iter().sum(), LENGTH_WEIGHT), Vec::new());
        for term in query.words() {
            for Segment { index, places } in &mut segments {
                index.find(term, |page, times| having.extend(places[page].map(|place| (place, times as f32))))?;
            }
            let rarity = bm25.rarity(having.len());
            for (place, times) in having.drain(..) {
                scores[place] += rarity * bm25.share(times, lengths[place] as f32);
            }
        }
        Some((scores, lengths))
    }

    /// Indexes that between them hold each page once.
    fn segments(&self, pages: &[WikiFile], saved: Option<Index>) -> Option<Vec<Segment>> {
        let saved = saved.map(|index| {
            let listed: HashMap<u64, usize> =
                pages.iter().zip(0..).filter_map(|(page, place)| Some((page.fingerprint?, place))).collect();
            Segment { places: index.pages.iter().map(|[mark, _]| listed.get(mark).copied()).collect(), index }
        });
        let mut is_saved = vec![false; pages.len()];
        saved.iter().flat_map(|saved| saved.places.iter().flatten()).for_each(|place| is_saved[*place] = true);
        let unsaved: Vec<usize> = (0..pages.len()).filter(|place| !is_saved[*place]).collect();
        let all_bytes: u64 = pages.iter().map(|page| page.size).sum();
        let rebuilds = unsaved.iter().map(|place| pages[*place].size).sum::<u64>() > UNSAVED_BYTES + all_bytes / 100;
        let (kept, to_read) = if rebuilds { (None, (0..pages.len()).collect()) } else { (saved, unsaved) };

        let mut builder = Builder::default();
        for file in to_read.iter().map(|place| &pages[*place]) {
            let text = self.text(PAGES, &file.name);
            let title = text.as_ref().map(|text| [file.stem(), " ", &page::title(text).unwrap_or_default()].concat());
            builder.add(file.fingerprint.unwrap_or(0), &title.unwrap_or_default(), &text.unwrap_or_default());
        }
        let bytes = builder.finish();
        if rebuilds {
            self.store.save_cache(CACHE, &bytes);
        }
        let (index, places) = (Index::open(Box::new(Cursor::new(bytes)))?, to_read.into_iter().map(Some).collect());
        Some(kept.into_iter().chain([Segment { index, places }]).collect())
    }
}
