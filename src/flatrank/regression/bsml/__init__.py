"""Bayesian sparse multiple regression (Chakraborty, Bhattacharya and Mallick 2020)."""
