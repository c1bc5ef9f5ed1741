//! Random numbers that follow from a seed and a place, and so from no order of work.

/// The key to some random numbers. `_python/draws.py` gives the same ones.
#[derive(Clone, Copy)]
pub struct Draws(pub u64);

impl Draws {
    /// The key of a numbered part: a text of a stream, or a piece of a text. This is SplitMix64.
    #[inline(always)]
    pub fn part(self, number: u64) -> Self {
        let step = number.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut bits = self.0.wrapping_add(step);
        bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self(bits ^ bits >> 31)
    }

    /// A numbered draw, from 0 up to but not including 1.
    #[inline(always)]
    pub fn uniform(self, number: u64) -> f64 {
        (self.part(number).0 >> 11) as f64 / (1u64 << 53) as f64
    }
}
