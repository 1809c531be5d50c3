//! Dunning's merging t-digest: a bounded summary of many numbers, as clusters that are smallest at the extremes.
//!
//! The scale, the batch size and the places where clusters are cut are MongoDB's, so its estimates are too.

use super::quantile::rank;

/// About how many clusters there can be.
const COMPRESSION: f64 = 2000.0;
const BATCH: usize = 3 * COMPRESSION as usize;

#[derive(Clone, Copy)]
struct Cluster {
    mean: f64,
    weight: f64,
}

impl Cluster {
    fn absorb(&mut self, other: Self) {
        self.weight += other.weight;
        self.mean += (other.mean - self.mean) * other.weight / self.weight;
    }
}

pub struct Digest {
    clusters: Vec<Cluster>,
    /// Finite numbers that are in no cluster yet.
    batch: Vec<f64>,
    /// The count, least and greatest of the clustered numbers.
    count: f64,
    least: f64,
    greatest: f64,
    /// The counts of the two infinities.
    below: f64,
    above: f64,
}

impl Default for Digest {
    fn default() -> Self {
        let (least, greatest) = (f64::INFINITY, f64::NEG_INFINITY);
        Self { clusters: Vec::new(), batch: Vec::new(), count: 0.0, least, greatest, below: 0.0, above: 0.0 }
    }
}

impl Digest {
    #[inline]
    pub fn add(&mut self, x: f64) {
        match x {
            f64::NEG_INFINITY => self.below += 1.0,
            f64::INFINITY => self.above += 1.0,
            _ if x.is_nan() => {}
            _ => self.batch.push(x),
        }
        if self.batch.len() == BATCH {
            self.compress();
        }
    }

    /// Merges the batch into the clusters, in one sweep from the least up.
    fn compress(&mut self) {
        self.batch.sort_unstable_by(f64::total_cmp);
        let (Some(first), Some(last)) = (self.batch.first(), self.batch.last()) else { return };
        (self.least, self.greatest) = (self.least.min(*first), self.greatest.max(*last));
        self.count += self.batch.len() as f64;

        let room = Vec::with_capacity((self.clusters.len() + self.batch.len()).min(2 * COMPRESSION as usize));
        let mut old = std::mem::replace(&mut self.clusters, room).into_iter().peekable();
        let mut new = self.batch.drain(..).map(|mean| Cluster { mean, weight: 1.0 }).peekable();
        let (mut passed, mut limit, mut had_both) = (0.0, 0.0, true);
        loop {
            let has_both = old.peek().is_some() && new.peek().is_some();
            let next = old.next_if(|old| new.peek().is_none_or(|new| old.mean <= new.mean)).or_else(|| new.next());
            let Some(next) = next else { break };
            match self.clusters.last_mut() {
                // A cluster also ends where one of the two sources does.
                Some(open) if passed + next.weight <= limit && has_both == had_both => open.absorb(next),
                _ => {
                    limit = self.count * reach(passed / self.count);
                    self.clusters.push(next);
                }
            }
            (passed, had_both) = (passed + next.weight, has_both);
        }
    }

    pub fn quantile(&mut self, fraction: f64) -> Option<f64> {
        self.compress();
        let rank = rank(fraction, (self.below + self.count + self.above) as usize)? as f64 - self.below;
        Some(match fraction {
            _ if rank < 0.0 => f64::NEG_INFINITY,
            _ if rank >= self.count => f64::INFINITY,
            0.0 => self.least,
            1.0 => self.greatest,
            _ => self.estimate(rank),
        })
    }

    /// Takes the numbers to lie evenly between the means of neighbouring clusters.
    fn estimate(&self, rank: f64) -> f64 {
        let (mut at, mut end) = (0, self.clusters[0].weight);
        while end <= rank {
            at += 1;
            end += self.clusters[at].weight;
        }
        let home = self.clusters[at];
        if home.weight == 1.0 {
            return home.mean;
        }
        let cluster_or = |at, mean| self.clusters.get(at).copied().unwrap_or(Cluster { mean, weight: 0.0 });
        let past_middle = rank + 1.0 - (end - home.weight / 2.0);
        let (left, right, offset) = if past_middle <= 1.0 {
            let left = cluster_or(at.wrapping_sub(1), self.least);
            (left, home, past_middle + (left.weight + home.weight) / 2.0)
        } else {
            (home, cluster_or(at + 1, self.greatest), past_middle)
        };
        (left.mean + (right.mean - left.mean) * (2.0 * offset / (left.weight + right.weight))).min(right.mean)
    }

    pub fn save(&self) -> impl Iterator<Item = f64> {
        let header = [self.count, self.least, self.greatest, self.below, self.above, self.clusters.len() as f64];
        let clusters = self.clusters.iter().flat_map(|cluster| [cluster.mean, cluster.weight]);
        header.into_iter().chain(clusters).chain(self.batch.iter().copied())
    }

    pub fn restore(mut saved: impl Iterator<Item = f64>) -> Self {
        let mut next = || saved.next().unwrap_or_default();
        let [count, least, greatest, below, above, clusters] = std::array::from_fn(|_| next());
        let clusters = (0..clusters as usize).map(|_| Cluster { mean: next(), weight: next() }).collect();
        Self { clusters, batch: saved.collect(), count, least, greatest, below, above }
    }

    pub fn heap_size(&self) -> usize {
        self.clusters.capacity() * size_of::<Cluster>() + self.batch.capacity() * size_of::<f64>()
    }
}

/// The fraction of the numbers up to which a cluster that starts at `start` may reach: one step further on a scale
/// that grows as the square root of the distance from the nearer end.
fn reach(start: f64) -> f64 {
    let steps = |distance: f64| COMPRESSION * (1.0 / std::f64::consts::SQRT_2) * distance.sqrt();
    let step = if start <= 0.5 { steps(start) } else { COMPRESSION - steps(1.0 - start) };
    let share = (step + 1.0) / COMPRESSION;
    if share <= 0.5 { 2.0 * share * share } else { 1.0 - 2.0 * (1.0 - share) * (1.0 - share) }
}
