//! Finds the samples at which a batch of traces strays further from a centre than noise does.

/// Both kinds of sums are class, power, sample: those of `x - centre` and of its square.
pub struct Watch<'a> {
    pub centre: &'a [f64],
    pub scale: &'a [f64],
    /// The usual squares of n traces are at most `(usual.0 * n + usual.1) * scale^2`.
    pub usual: (f64, f64),
    pub batch: &'a mut [f64],
    pub total: &'a mut [f64],
}

impl Watch<'_> {
    /// Returns the samples at which the batch is odd. If there are none, it joins the total.
    pub fn close_batch(&mut self, traces: usize) -> Vec<usize> {
        let (samples, factor) = (self.scale.len(), self.usual.0 * traces as f64 + self.usual.1);
        let (first, second) = (&self.batch[samples..][..samples], &self.batch[3 * samples..]);
        let (second, scale) = (&second[..samples], self.scale);
        let is_odd = |at: usize| first[at] + second[at] > factor * (scale[at] * scale[at]);
        // Without an early exit, this loop runs on vectors.
        let mut any = false;
        for at in 0..samples {
            any |= is_odd(at);
        }
        if any {
            return (0..samples).filter(|&at| is_odd(at)).collect();
        }
        let batch = &self.batch[..self.total.len()];
        for at in 0..self.total.len() {
            self.total[at] += batch[at];
        }
        Vec::new()
    }
}
