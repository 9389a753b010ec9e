//! Cuts a list into pages.

use std::collections::BTreeMap;

use ridgeline_proto::{Result, invalid};

/// Takes a list's rows in any order, and keeps those of one page. The place between two pages is a
/// row's key and not a count, so a row that is added meanwhile shifts no other.
pub struct Page<T> {
    after: String,
    limit: usize,
    /// One more than the page holds, which shows that another page follows.
    rows: BTreeMap<String, T>,
    total: u64,
}

impl<T> Page<T> {
    /// A limit of zero means all.
    pub fn new(after: &str, limit: u32) -> Result<Self> {
        let after = hex::decode(after).ok().and_then(|key| String::from_utf8(key).ok());
        let after = after.ok_or_else(|| invalid("`after` is not the `next` of an earlier page"))?;
        let limit = if limit == 0 { usize::MAX } else { limit as usize };
        Ok(Self { after, limit, rows: BTreeMap::new(), total: 0 })
    }

    /// `key` is the row's alone, and gives its place in the list.
    pub fn offer(&mut self, key: String, row: T) {
        self.total += 1;
        let is_full = self.rows.len() > self.limit;
        if key <= self.after
            || is_full && self.rows.last_key_value().is_some_and(|(last, _)| key > *last)
        {
            return;
        }
        self.rows.insert(key, row);
        if is_full {
            self.rows.pop_last();
        }
    }

    /// The rows, the `next` that leads to the following page, and the length of the whole list.
    pub fn finish(mut self) -> (Vec<T>, String, u64) {
        let has_more = self.rows.len() > self.limit && self.rows.pop_last().is_some();
        let next = self.rows.last_key_value().filter(|_| has_more).map(|(key, _)| hex::encode(key));
        (self.rows.into_values().collect(), next.unwrap_or_default(), self.total)
    }
}

/// Turns round the order of texts that differ only in their digits, such as times.
pub fn descending(text: &str) -> String {
    text.chars()
        .map(|it| it.to_digit(10).map_or(it, |digit| char::from(b'9' - digit as u8)))
        .collect()
}

/// A test for holding `part` in any letter case.
pub fn holding(part: &str) -> impl Fn(&str) -> bool + use<> {
    let part = part.trim().to_lowercase();
    move |text| part.is_empty() || text.to_lowercase().contains(&part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_cover_a_list_once_and_in_order() {
        let (mut after, mut pages) = (String::new(), Vec::new());
        while pages.is_empty() || !after.is_empty() {
            let mut page = Page::new(&after, 2).unwrap();
            [3, 6, 1, 5, 2, 4]
                .into_iter()
                .for_each(|row| page.offer(descending(&row.to_string()), row));
            let (rows, next, total) = page.finish();
            pages.push((rows, total));
            after = next;
        }
        assert_eq!(pages, [(vec![6, 5], 6), (vec![4, 3], 6), (vec![2, 1], 6)]);
    }
}
