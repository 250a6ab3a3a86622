//! Welch's t at each order from central moments, and a cautious |t| that is never larger.

/// A difference of two moments that is smaller than this part of them is rounding.
const ROUNDING: f64 = 1e-12;
const MAX_POWER: usize = 8;

/// One value for each class.
type Pair = [f64; 2];

/// Two classes of at least two traces each.
#[derive(Clone, Copy)]
pub struct Classes {
    pub sizes: Pair,
    /// The most that the cautious t of a centred product can be.
    pub limit: f64,
}

impl Classes {
    /// Fills `found` (order, t or cautious t, sample) from two tables of moments.
    pub fn test(self, tables: &[f64], samples: usize, found: &mut [f64]) {
        match found.len() / 2 / samples {
            1 => self.test_orders::<1>(tables, samples, found),
            2 => self.test_orders::<2>(tables, samples, found),
            3 => self.test_orders::<3>(tables, samples, found),
            4 => self.test_orders::<4>(tables, samples, found),
            orders => unreachable!("no test of order {orders}"),
        }
    }

    fn test_orders<const ORDERS: usize>(self, tables: &[f64], samples: usize, found: &mut [f64]) {
        let rows = 2 * ORDERS + 1;
        for column in 0..samples {
            let at = |row: usize| both(|class| tables[(class * rows + row) * samples + column]);
            let mut put = |order: usize, (t, cautious): (f64, f64)| {
                found[(2 * order - 2) * samples + column] = t;
                found[(2 * order - 1) * samples + column] = cautious;
            };
            let mut m = [[0.0; 2]; MAX_POWER + 1];
            for power in 2..rows {
                m[power] = both(|class| at(power)[class] / self.sizes[class]);
            }
            let gap = (at(0)[0] - at(0)[1]) + (at(1)[0] - at(1)[1]);
            put(1, (ratio(gap, self.welch(m[2])), self.cautious(gap, m[2])));
            if ORDERS >= 2 {
                let variances = both(|class| variance(m[2][class], m[4][class]));
                put(2, self.compare(m[2], variances, self.with_centring(variances, m[2])));
            }
            if ORDERS >= 3 {
                // A constant class cannot be standardised. Zeros in both classes give t = 0 there.
                let varies = |class: usize| at(1)[class] != 0.0 || at(2)[class] != 0.0;
                let defined = varies(0) && varies(1);
                let scale = both(|class| if defined { 1.0 / m[2][class].sqrt() } else { 0.0 });
                let mut factor = scale;
                for power in 2..rows {
                    factor = both(|class| factor[class] * scale[class]);
                    m[power] = both(|class| m[power][class] * factor[class]);
                }
                for order in 3..ORDERS + 1 {
                    put(order, self.standardised(&m, order));
                }
            }
        }
    }

    /// Tests a centred product, given its mean and its variance (divided by n) in each class.
    /// The `safe` variances also count what estimating the centre adds.
    #[inline(always)]
    pub fn compare(self, means: Pair, variances: Pair, safe: Pair) -> (f64, f64) {
        let gap = difference(means[0], means[1]);
        let cautious = self.cautious(gap, safe).min(self.limit);
        let t = ratio(gap, self.welch(variances));
        // Welch's variance can vanish by itself, as for the squares of two traces.
        (if t.is_infinite() { cautious.copysign(gap) } else { t }, cautious)
    }

    #[inline(always)]
    fn standardised(self, m: &[Pair; MAX_POWER + 1], d: usize) -> (f64, f64) {
        let variances = both(|class| variance(m[d][class], m[2 * d][class]));
        // The delta method: with z standardised by estimates, each trace adds z^d - a z - b z^2.
        let estimated = both(|class| {
            let m = |power: usize| m[power][class];
            let (a, b) = (d as f64 * m(d - 1), d as f64 / 2.0 * m(d));
            let estimated = variances[class]
                + a * (a - 2.0 * m(d + 1) + 2.0 * b * m(3))
                + b * (b * (m(4) - 1.0) - 2.0 * (m(d + 2) - m(d)));
            variances[class].max(estimated)
        });
        self.compare(m[d], variances, self.with_centring(estimated, m[d]))
    }

    /// Adds the exact term for a sample variance: all that is left for two-valued samples.
    #[inline(always)]
    fn with_centring(self, variances: Pair, means: Pair) -> Pair {
        both(|class| variances[class] + 2.0 * (means[class] * means[class]) / self.sizes[class])
    }

    /// The square of Welch's standard error.
    #[inline(always)]
    fn welch(self, variances: Pair) -> f64 {
        variances[0] / (self.sizes[0] - 1.0) + variances[1] / (self.sizes[1] - 1.0)
    }

    /// A small class that misses the rare values has too low a variance; the pooled one has not.
    #[inline(always)]
    fn cautious(self, gap: f64, variances: Pair) -> f64 {
        let [n0, n1] = self.sizes;
        let squares = n0 * variances[0] + n1 * variances[1];
        let pooled = squares * (1.0 / n0 + 1.0 / n1) / (n0 + n1 - 2.0);
        ratio(gap.abs(), self.welch(variances).max(pooled))
    }
}

#[inline(always)]
fn both(of: impl Fn(usize) -> f64) -> Pair {
    [of(0), of(1)]
}

#[inline(always)]
fn ratio(gap: f64, squared_error: f64) -> f64 {
    if gap == 0.0 { 0.0 } else { gap / squared_error.sqrt() }
}

/// `a - b`, or zero where they differ by rounding alone.
#[inline(always)]
fn difference(a: f64, b: f64) -> f64 {
    if (a - b).abs() > ROUNDING * a.abs() { a - b } else { 0.0 }
}

/// The variance of a quantity, from its mean and the mean of its square.
#[inline(always)]
pub fn variance(mean: f64, square: f64) -> f64 {
    difference(square, mean * mean).max(0.0)
}
