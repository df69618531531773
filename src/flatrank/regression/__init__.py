"""Bayesian regression of several outcomes on several predictors, from table to report."""


class DataWarning(UserWarning):
    """The data may make a fit or a prediction unreliable. The message names the cause."""
