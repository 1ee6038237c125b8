//! The bytes of every token. Those that never match text have none.

use super::trie::Entry;

/// Most tokens of a text have no more bytes than this.
const SHORT: usize = 7;
/// Stands in a record in place of the length of a longer token.
const LONG: u8 = u8::MAX;

/// Accepting a token begins with its bytes, which are seldom in the CPU's cache. So a short one is a single read.
#[derive(Debug, Default)]
pub struct Spellings {
    /// By token: its bytes and, last, their number. Or else its length in 2 bytes, its start in `long` in 5, and
    /// [`LONG`].
    records: Vec<[u8; SHORT + 1]>,
    long: Vec<u8>,
}

impl Spellings {
    /// The limits on a vocabulary keep the length and the start within their bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        let mut record = ((self.long.len() as u64) << u16::BITS | bytes.len() as u64).to_le_bytes();
        if bytes.len() <= SHORT {
            record[..bytes.len()].copy_from_slice(bytes);
            record[SHORT] = bytes.len() as u8;
        } else {
            self.long.extend_from_slice(bytes);
            record[SHORT] = LONG;
        }
        self.records.push(record);
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn prefetch(&self, token: u32) {
        maskwright_simd::prefetch(self.records[token as usize].as_ptr());
    }

    #[inline]
    pub fn of(&self, token: u32) -> &[u8] {
        let record = &self.records[token as usize];
        record.get(..record[SHORT].into()).unwrap_or_else(|| {
            let fields = u64::from_le_bytes(*record) & u64::MAX >> u8::BITS;
            &self.long[(fields >> u16::BITS) as usize..][..(fields as u16).into()]
        })
    }

    pub fn ending(&self, entry: Entry) -> &[u8] {
        let bytes = self.of(entry.token);
        &bytes[bytes.len() - entry.len as usize..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_of_every_length_come_back_whole() {
        let lengths = (0..20).chain([255, 256, u16::MAX as usize - 1, 8, 7]);
        let tokens: Vec<Vec<u8>> = lengths.map(|len| (0..len).map(|at| !(at as u8)).collect()).collect();
        let mut spellings = Spellings::default();
        tokens.iter().for_each(|token| spellings.push(token));
        assert!((0..).zip(&tokens).all(|(id, token)| spellings.of(id) == token));
        assert_eq!(spellings.ending(Entry { token: 9, len: 2 }), [!7, !8]);
    }
}
