//! Posting lists as they are stored apart from their segment: as small numbers, bucket by bucket.
//!
//! A bucket is a postcard sequence of numbers. Each list gives its term less the last one's, its
//! length, and each minutia's number less the last one's. A search unpacks only its own buckets.

use super::postings::{BUCKETS, Posting};
use super::{PostingLists, Term};

impl PostingLists {
    pub(crate) fn packed_buckets(&self) -> impl ExactSizeIterator<Item = Vec<u8>> {
        (0..BUCKETS).map(|bucket| {
            let (mut numbers, mut last_term) = (Vec::new(), Term::first_of(bucket));
            for (term, minutiae) in self.lists_of(bucket) {
                let (length_at, mut last) = (numbers.len() + 1, 0);
                numbers.extend([term.0 - last_term.0, 0]);
                numbers.extend(minutiae.map(|it| (it - std::mem::replace(&mut last, it)) as u32));
                (numbers[length_at], last_term) = ((numbers.len() - length_at - 1) as u32, term);
            }
            postcard::to_stdvec(&numbers).expect("writing to a vector cannot fail")
        })
    }

    /// Takes some of the buckets, by rising number. `None` if one makes no sense.
    pub(crate) fn from_packed_buckets<'a>(
        buckets: impl Iterator<Item = (usize, &'a [u8])>,
    ) -> Option<Self> {
        let mut is_whole = true;
        let postings = buckets.map_while(|(bucket, bytes)| {
            let postings = unpack(bucket, bytes);
            is_whole = postings.is_some();
            postings
        });
        let lists = Self::pack(postings);
        is_whole.then_some(lists)
    }
}

fn unpack(bucket: usize, bytes: &[u8]) -> Option<Vec<Posting>> {
    let numbers: Vec<u32> = postcard::from_bytes(bytes).ok()?;
    let (mut postings, mut term) = (Vec::with_capacity(numbers.len()), Term::first_of(bucket));
    let mut rest = &numbers[..];
    while let Some((&[step, length], after)) = rest.split_first_chunk() {
        let (gaps, after) = after.split_at_checked(length as usize)?;
        (term, rest) = (Term(term.0.checked_add(step)?), after);
        let mut minutia = 0;
        postings.extend(gaps.iter().map(|&gap| {
            minutia += gap as usize;
            Posting::new(term, minutia)
        }));
    }
    (rest.is_empty() && term.bucket() == bucket).then_some(postings)
}
