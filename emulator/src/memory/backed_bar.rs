//! A range of a BAR that is plain memory, so that an access to it needs no plugin.

#[derive(Default)]
pub struct BackedBar {
    bar: u8,
    offset: u64,
    length: u32,
    address: u64,
}

impl BackedBar {
    pub fn new(bar: u8, offset: u64, length: u32, address: u64) -> Self {
        Self { bar, offset, length, address }
    }

    /// The bus address of an access that lies wholly in the range.
    #[inline]
    pub fn locate(&self, bar: u8, offset: u64, size: u8) -> Option<u64> {
        let into = offset.checked_sub(self.offset).filter(|_| bar == self.bar)?;
        let last_start = self.length.checked_sub(size.into())?;
        (into <= last_start.into()).then(|| self.address.wrapping_add(into))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_wholly_in_the_range_is_memory() {
        let backed = BackedBar::new(2, 0x1000, 0x100, 0x8000);
        let found = [(2, 0x1000), (2, 0x10f8), (2, 0x10f9), (2, 0xfff), (0, 0x1000)]
            .map(|(bar, offset)| backed.locate(bar, offset, 8));
        assert_eq!(found, [Some(0x8000), Some(0x80f8), None, None, None]);
        assert_eq!(BackedBar::default().locate(0, 0, 1), None);
    }
}
