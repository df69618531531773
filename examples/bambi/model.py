"""A logistic regression with varying intercepts. This example also needs `pip install bambi`."""

import bambi
import pandas as pd


def build_model(data):
    return bambi.Model("y ~ x + (1|group)", pd.DataFrame(data), family="bernoulli")
