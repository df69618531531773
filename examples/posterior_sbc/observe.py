def observe(rng, truth, data):
    """New outcomes at the observed predictors. They are fitted below the observed rows."""
    return {"y": rng.normal(truth["alpha"] + data["x"] @ truth["beta"], truth["sigma"])}
