//! Wavelet packet filter banks: band energies, and the search for the bank with the most class
//! information.
//!
//! Nodes are indexed as in a binary heap, in frequency order: node 1 is the whole signal, and node
//! n has the lower half-band 2n and the upper half-band 2n + 1.

mod bank;
mod energies;

pub use bank::{Bank, BankScorer};
pub use energies::{Filters, Padding, compute_energies};
