//! A key's list of pages. With on-demand paging it may be huge and nearly empty, so it is kept in
//! chunks, each of which ends with its last page that is present.

use super::quota::Quota;

const CHUNK: usize = 4096;
const ABSENT: u64 = u64::MAX;
const READ_ONLY: u64 = 1;

#[derive(Default)]
pub struct Pages(Vec<Vec<u64>>);

impl Pages {
    #[inline(always)]
    pub fn get(&self, position: usize, writing: bool) -> Option<u64> {
        let page = *self.0.get(position / CHUNK)?.get(position % CHUNK)?;
        let usable = page & READ_ONLY == 0 || (page != ABSENT && !writing);
        usable.then_some(page & !READ_ONLY)
    }

    pub fn put(&mut self, mut first: usize, mut pages: &[u64], quota: &mut Quota) -> bool {
        while !pages.is_empty() {
            let (part, rest) = pages.split_at(pages.len().min(CHUNK - first % CHUNK));
            if !self.put_in_chunk(first / CHUNK, first % CHUNK, part, quota) {
                return false;
            }
            (first, pages) = (first + part.len(), rest);
        }
        true
    }

    fn put_in_chunk(
        &mut self,
        index: usize,
        first: usize,
        pages: &[u64],
        quota: &mut Quota,
    ) -> bool {
        let present = up_to_last_present(pages);
        if present > 0
            && !(quota.grow(&mut self.0, index + 1, Vec::new())
                && quota.grow(&mut self.0[index], first + present, ABSENT))
        {
            return false;
        }
        let Some(chunk) = self.0.get_mut(index) else { return true };
        chunk.iter_mut().skip(first).zip(pages).for_each(|(kept, page)| *kept = *page);
        let kept = up_to_last_present(chunk);
        if kept < chunk.len() {
            quota.give_back(size_of_val(&chunk[kept..]));
            chunk.truncate(kept);
            chunk.shrink_to_fit();
        }
        true
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0) + self.0.iter().map(|chunk| size_of_val(&**chunk)).sum::<usize>()
    }
}

fn up_to_last_present(pages: &[u64]) -> usize {
    pages.iter().rposition(|&page| page != ABSENT).map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_plain_list_does_and_absent_pages_cost_nothing() {
        let (mut pages, mut quota) = (Pages::default(), Quota::default());
        let (mut plain, mut random) = (vec![ABSENT; 4 * CHUNK], fastrand::Rng::with_seed(1));
        for _ in 0..200 {
            let first = random.usize(..2 * CHUNK);
            let part = &mut plain[first..first + random.usize(..2 * CHUNK)];
            let is_hole = random.bool();
            part.fill_with(|| if is_hole { ABSENT } else { random.u64(..1 << 40) << 12 });
            assert!(pages.put(first, part, &mut quota));
            let at = random.usize(..plain.len());
            assert_eq!(pages.get(at, true).unwrap_or(ABSENT), plain[at]);
            assert_eq!(quota.used(), pages.bytes());
        }
        assert!(pages.put(0, &vec![ABSENT; 100 * CHUNK], &mut quota));
        assert!(quota.used() < 100);
    }
}
