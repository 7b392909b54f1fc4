//! Histograms, entropy, Kullback–Leibler divergence and mutual information of discrete
//! distributions, in nats.

mod contingency;
mod counting;
mod divergence;
mod histogram;
mod pairwise;

pub use contingency::{Codes, MutualInformation, compute_mutual_information};
pub use divergence::{Histograms, compute_divergences, compute_entropies};
pub use histogram::{BinSpec, Grid, Interval, Sample};
pub use pairwise::compute_pairwise_divergences;
