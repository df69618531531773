"""Format 1 of a fitted model: the keys of fit.json and the arrays of posterior.npz.

Every stored key is written out here, so renaming a field cannot change the format.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatrank import __version__
from flatrank.regression.design import Design
from flatrank.regression.fitted import FittedModel
from flatrank.regression.metadata import InputMetadata, RankScores, Selection, SingularValues
from flatrank.regression.posterior import Diagnostics, Draws, Posterior
from flatrank.regression.scaling import Scaling

FORMAT_VERSION = 1


def serialise_arrays(model: FittedModel) -> dict[str, Any]:
    """Return the contents of posterior.npz."""
    posterior, draws = model.posterior, model.posterior.draws
    arrays = {
        "coefficients": posterior.coefficients,
        "coefficient_sd": posterior.coefficient_sd,
        "intercept_mean": posterior.intercept,
        "x_scaling": [model.x_scaling.centre, model.x_scaling.scale],
        "y_scaling": [model.y_scaling.centre, model.y_scaling.scale],
        "left": draws.left,
        "right": draws.right,
        "intercept": draws.intercept,
        "sigma": draws.sigma,
        "nu": draws.nu,
        "x_range": model.x_range,
        "factor_weights": model.factor_weights,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def serialise_record(model: FittedModel) -> dict[str, Any]:
    """Return the contents of fit.json, except for the files' digests."""
    diagnostics = model.posterior.diagnostics
    return {
        "format": FORMAT_VERSION,
        "flatrank": __version__,
        "model": model.model_name,
        "converged": diagnostics.converged,
        "rank": model.rank,
        "parameters": {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in model.parameters.items()
            if not isinstance(value, np.random.RandomState)
        },
        "diagnostics": {
            "chains": diagnostics.chains,
            "sweeps": diagnostics.sweeps,
            "watched": diagnostics.monitored_count,
            "ess_bulk": diagnostics.ess_bulk,
            "ess_tail": diagnostics.ess_tail,
            "rhat": diagnostics.rhat,
        },
        "outcomes": model.outcome_names,
        "y_is_vector": model.y_is_vector,
        "named_predictors": model.has_predictor_names,
        "design": {"names": model.design.names, "levels": model.design.levels},
        "details": _serialise_details(model),
    }


def deserialise_model(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> FittedModel:
    """Invert `serialise_record` and `serialise_arrays`."""
    details, diagnostics = record["details"], record["diagnostics"]
    posterior = Posterior(
        coefficients=arrays["coefficients"],
        coefficient_sd=arrays["coefficient_sd"],
        intercept=arrays["intercept_mean"],
        draws=Draws(
            left=arrays["left"],
            right=arrays["right"],
            intercept=arrays["intercept"],
            sigma=arrays["sigma"],
            nu=arrays["nu"],
        ),
        diagnostics=Diagnostics(
            chains=diagnostics["chains"],
            sweeps=diagnostics["sweeps"],
            monitored_count=diagnostics["watched"],
            ess_bulk=diagnostics["ess_bulk"],
            ess_tail=diagnostics["ess_tail"],
            rhat=diagnostics["rhat"],
        ),
    )
    scores, reading = details.get("rank_evidence"), details.get("reading")
    parameters = record["parameters"]
    if record["model"] == "bsml":
        parameters = {"noise": "diagonal"} | parameters  # the only noise model of flatrank 0.1.0
    return FittedModel(
        model_name=record["model"],
        parameters=parameters,
        design=Design(names=record["design"]["names"], levels=record["design"]["levels"]),
        has_predictor_names=record["named_predictors"],
        outcome_names=record["outcomes"],
        y_is_vector=record["y_is_vector"],
        x_scaling=Scaling(*arrays["x_scaling"]),
        y_scaling=Scaling(*arrays["y_scaling"]),
        posterior=posterior,
        rank=record["rank"],
        rank_scores=scores
        and RankScores(scores["difference"], scores["standard_error"], scores["folds"]),
        selection=_deserialise_selection(details) if "selected" in details else None,
        input_metadata=reading and InputMetadata(reading["id"], reading["na"], reading["notes"]),
        x_range=arrays.get("x_range"),
        factor_weights=arrays.get("factor_weights"),
        held_out_r_squared=details.get("held_out_r_squared"),
        warnings=details.get("warnings", ()),
    )


def _serialise_details(model: FittedModel) -> dict[str, Any]:
    details: dict[str, Any] = {"rank": model.rank}
    if scores := model.rank_scores:
        details["rank_evidence"] = {
            "difference": scores.difference,
            "standard_error": scores.standard_error,
            "folds": scores.fold_count,
        }
    if selection := model.selection:
        details |= {
            "spectrum": {
                "values": selection.singular_values.values,
                "threshold": selection.singular_values.threshold,
            },
            "selected": selection.indices,
            "retained": selection.retained_fractions,
            "sizes": selection.sizes,
            "crowded": selection.exceeds_row_count,
            "projection": selection.projection,
        }
    if metadata := model.input_metadata:
        details["reading"] = {
            "id": metadata.id_column,
            "na": list(metadata.missing_values),
            "notes": list(metadata.notes),
        }
    if model.held_out_r_squared is not None:
        details["held_out_r_squared"] = list(model.held_out_r_squared)
    if model.warnings:
        details["warnings"] = list(model.warnings)
    return details


def _deserialise_selection(details: Mapping[str, Any]) -> Selection:
    spectrum = details["spectrum"]
    return Selection(
        indices=details["selected"],
        retained_fractions=details["retained"],
        sizes=details["sizes"],
        exceeds_row_count=details["crowded"],
        singular_values=SingularValues(spectrum["values"], spectrum["threshold"]),
        projection=details["projection"],
    )
