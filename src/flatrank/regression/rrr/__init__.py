"""Robust reduced-rank regression, by blocked Gibbs sampling."""
