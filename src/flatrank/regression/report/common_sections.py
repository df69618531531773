"""The sections that every model's report has."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flatrank.regression import checks, summaries
from flatrank.regression.findings import describe_misfits
from flatrank.regression.fitted import FittedModel
from flatrank.regression.report import figures
from flatrank.regression.report.section import Section

_TOP_PREDICTORS = 20
_TOP_TERMS = 12
_TOP_FACTORS = 4
_MAX_STUDENT_NU = 1e5  # above this, the noise is Gaussian


@dataclass(frozen=True)
class SectionBuilder:
    model: FittedModel
    x: np.ndarray  # standardised
    y: pd.DataFrame  # in the user's units

    def build_importance_section(self) -> Section:
        table = summaries.compute_importance(self.model.posterior, self.model.design, self.x)
        top = table.head(_TOP_PREDICTORS)
        values = top[["importance", "lower", "upper"]].to_numpy().T[..., None]
        label = "Importance, in standard deviations of an outcome"
        text = (
            "How far a predictor moves the outcomes while the others are held fixed: the standard "
            "deviation of its contribution, as a root mean square over the outcomes. It cannot be "
            "negative, so an interval above zero is no proof of an effect; the coefficients show "
            "that. Predictors that are strongly correlated share their importance."
        )
        figure = figures.plot_interval_panels([""], list(top["predictor"]), values, label)
        caption = f"The {len(top)} most important of {len(table):,} predictors, with 90% intervals."
        return Section("importance", "Importance of each predictor", [text], table, figure, caption)

    def build_coefficients_section(self) -> Section:
        model = self.model
        table = model.tabulate_coefficients().reset_index()
        estimates = model.posterior.coefficients
        values = table[["estimate", "lower", "upper"]].to_numpy().T.reshape(3, *estimates.shape)
        values = values * model.x_scaling.scale[:, None] / model.y_scaling.scale
        top = np.argsort(-np.linalg.norm(estimates, axis=1), kind="stable")
        terms, outcome_names = model.design.terms, model.outcome_names[: figures.MAX_PANELS]
        names = [terms[index] for index in top[:_TOP_TERMS]]
        figure = figures.plot_interval_panels(
            outcome_names, names, values[:, top[:_TOP_TERMS]], "Standardised coefficient"
        )
        table = table.iloc[np.arange(len(table)).reshape(estimates.shape)[top].ravel()]
        nonzero_count = int(((table["lower"] > 0) | (table["upper"] < 0)).sum())
        text = [
            "The change in an outcome for one unit of a predictor, in your units, with a 90% "
            f"interval. {nonzero_count:,} of {len(table):,} intervals exclude zero."
        ]
        text += [
            f"Each category of {name} is compared with {levels[0]}."
            for name, levels in list(model.design.levels.items())[:_TOP_TERMS]
        ]
        caption = (
            f"The {len(names)} largest of {len(terms):,} terms, for {len(outcome_names)} of "
            f"{len(model.outcome_names)} outcomes. Blue intervals exclude zero."
        )
        return Section("coefficients", "Coefficients", text, table, figure, caption)

    def build_factors_section(self) -> Section:
        model = self.model
        if not model.rank:
            return Section("factors", "Factors", ["No factor stands out from the noise."])
        factors = summaries.compute_factors(model.posterior, self.x, model.rank)
        sides = [
            ("outcome loading", model.outcome_names, factors.loadings),
            ("predictor weight", model.design.terms, factors.weights),
        ]
        table = pd.concat(
            pd.DataFrame(
                {"factor": factor + 1, "kind": kind, "name": names}
                | dict(zip(("estimate", "lower", "upper"), values[..., factor], strict=True))
            )
            for kind, names, values in sides
            for factor in range(len(factors.variance_fractions))
        )
        text = (
            "A factor is a weighted sum of the standardised predictors, and its loadings say how "
            "each standardised outcome follows it. The factors are the principal axes of the "
            "fitted values, largest first, so they do not depend on the order of the columns."
        )
        figure = figures.plot_factor_panels(factors.variance_fractions[:_TOP_FACTORS], sides)
        caption = (
            "The largest entries of the leading factors, with 90% intervals. Percentages are "
            "shares of the fitted values' variance."
        )
        return Section("factors", "Factors", [text], table, figure, caption)

    def build_outcomes_section(self) -> Section:
        model = self.model
        lower, upper = np.quantile(model.intercept_draws, summaries.INTERVAL_PROBABILITIES, axis=0)
        unexplained = (self.y - self._fitted).pow(2).mean() / self.y.var(ddof=0)
        table = pd.DataFrame(
            {
                "outcome": model.outcome_names,
                "observed": self.y.count().to_numpy(),
                "r_squared": 1 - unexplained.to_numpy(),
                "noise_sd": checks.compute_noise_sd(model.posterior) * model.y_scaling.scale,
                "intercept": model.intercept,
                "intercept_lower": lower,
                "intercept_upper": upper,
            }
        )
        text = "R² is for the rows that were fitted, so expect less on new ones."
        if model.held_out_r_squared is not None:
            table["held_out_r_squared"] = model.held_out_r_squared
            text += (
                " Held-out R² is cross-validated, without gross outliers. At 0 or below, the "
                "outcome's mean predicts new rows as well as the model does."
            )
        if (nu := np.median(model.posterior.draws.nu)) < _MAX_STUDENT_NU:
            text += (
                f" Apart from cellwise outliers, the noise is Student-t with about {nu:.0f} "
                "degrees of freedom."
            )
        figure = figures.plot_observed_against_fitted(
            model.outcome_names[: figures.MAX_PANELS],
            self.y.to_numpy(),
            self._fitted,
            self._outlying,
        )
        caption = f"Up to {figures.MAX_PANELS} outcomes. Outlying values are red."
        return Section("outcomes", "Fit to each outcome", [text], table, figure, caption)

    def build_checks_section(self) -> Section:
        model = self.model
        results = checks.run_predictive_checks(
            model.posterior, self.x, self._standardised_y, model.has_diagonal_noise
        )
        table = pd.DataFrame(results.p_values.T, columns=list(results.names))
        table.insert(0, "outcome", model.outcome_names)
        text = (
            "Tables were simulated from the fit and compared with yours, without its outlying "
            "values. Each number is the fraction that show more of a pattern than yours. A misfit "
            f"is a pattern that fewer than {checks.MISFIT_FALSE_POSITIVE_RATE:.0%} of them reach "
            "in any check and outcome."
        )
        default = (
            "The warnings above still apply." if model.warnings else "No check found a misfit."
        )
        misfits = describe_misfits(results, model.outcome_names) or [default]
        return Section("checks", "Posterior predictive checks", [text, *misfits], table)

    def build_outliers_section(self) -> Section:
        distances, limit = self._distances
        rows, columns = np.nonzero(self._outlying)
        table = pd.DataFrame(
            {
                "row": self.y.index[rows],
                "outcome": self.y.columns[columns],
                "observed": self.y.to_numpy()[rows, columns],
                "fitted": self._fitted[rows, columns],
                "noise_sds": distances[rows, columns],
            }
        ).sort_values("noise_sds", key=np.abs, ascending=False)
        text = (
            f"{len(set(rows)):,} of {len(self.y):,} rows hold a value more than {limit:.1f} noise "
            "standard deviations from the fit, which Gaussian noise would rarely give in a table "
            "of this size. No row was removed for that."
        )
        if np.isfinite(self.model.posterior.draws.nu).all():
            text += " The model gives such values little weight, unless the outcome is skewed."
        return Section("outliers", "Outlying rows", [text], table)

    @cached_property
    def _standardised_y(self) -> np.ndarray:
        return self.model.y_scaling.standardise_values(self.y.to_numpy())

    @cached_property
    def _fitted(self) -> np.ndarray:
        return self.model.y_scaling.restore_units(self.model.posterior.predict_mean(self.x))

    @cached_property
    def _distances(self) -> tuple[np.ndarray, float]:
        return checks.compute_outlier_distances(self.model.posterior, self.x, self._standardised_y)

    @property
    def _outlying(self) -> np.ndarray:
        distances, limit = self._distances
        return np.abs(distances) > limit
