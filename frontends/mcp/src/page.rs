//! Cutting long listings to a size that clients show whole.

use serde_json::Value;

use crate::answer::Answer;

/// About the most bytes of JSON in a listing. Clients begin to cut results not far above it.
pub(crate) const PAGE_SIZE: usize = 30_000;

/// The leading items of a listing that fit in a result.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) items: Vec<Value>,
    pub(crate) size: usize,
    is_truncated: bool,
}

impl Page {
    /// Takes items until `room` bytes are used, but at least one, so that paging always advances.
    pub(crate) fn fill(room: usize, items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let mut page = Self { items: Vec::new(), size: 0, is_truncated: false };
        for item in items {
            let item = item.into();
            let size = page.size + serde_json::to_vec(&item).map_or(0, |json| json.len()) + 1;
            if size > room && !page.items.is_empty() {
                page.is_truncated = true;
                break;
            }
            page.size = size;
            page.items.push(item);
        }
        page
    }

    /// Leaves the items past `limit` for the next page.
    pub(crate) fn at_most(mut self, limit: usize) -> Self {
        self.is_truncated |= self.items.len() > limit;
        self.items.truncate(limit);
        self
    }
}

impl Answer {
    /// Adds a page that starts at `offset` in its listing, and says where the next one starts.
    pub(crate) fn with_page(self, name: &str, offset: usize, page: Page) -> Self {
        let next = page.is_truncated.then(|| offset + page.items.len());
        self.with_some("truncated", next.map(|_| true))
            .with_some("next_offset", next)
            .with(name, page.items)
    }

    /// Adds the page that starts at `offset` in `names`.
    pub(crate) fn with_names(self, name: &str, offset: usize, names: &[impl AsRef<str>]) -> Self {
        let page = Page::fill(PAGE_SIZE, names.iter().skip(offset).map(AsRef::as_ref));
        self.with_page(name, offset, page)
    }
}
