"""The content of summary.json."""

from collections import Counter
from typing import Any

import numpy as np

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.verdict import Assessment, get_scope
from flatrank.core.types import JOINT_NAMES
from flatrank.reporting.explanation import create_explanation
from flatrank.reporting.model_explanation import complete_model_summary
from flatrank.stats import bins
from flatrank.storage.layout import FORMAT
from flatrank.storage.manifest import RunManifest

_SKIPPED_TEST_DESCRIPTIONS = {
    "data": "ranks against the data, since there are no simulated data to compare with",
    "joint": "products of pairs, which need the draws of two quantities or more",
    "lp__": "the log density, which needs a Stan model under NUTS and all its true parameters",
}


def create_summary(assessment: Assessment, manifest: RunManifest) -> dict[str, Any]:
    records, study, results = assessment.records, assessment.study, assessment.test_results
    is_marginal = np.array([name not in JOINT_NAMES for name in assessment.names], dtype=bool)
    bin_counts = assessment.bin_counts[is_marginal]
    lower, upper = bins.compute_band(assessment.used_count, bin_counts.shape[1])
    has_run = {
        "data": bool(assessment.data_features[0]),
        "joint": bool(results and "joint" in results.p_values),
        "lp__": "lp__" in assessment.names,
    }
    is_constant = assessment.constant_mask
    summary = {
        "format": FORMAT,
        "name": study.name,
        "verdict": assessment.verdict,
        "scope": get_scope(study),
        "cause": assessment.checks.cause and assessment.checks.cause.cause,
        "backend": study.backend,
        "ending": str(assessment.stop_reason),
        "simulations": {
            "run": len(records),
            "used": assessment.used_count,
            "wanted": study.simulations,
            "statuses": dict(Counter(map(str, records["status"])).most_common()),
            "divergent": int((records["divergences"] > 0).sum()),
        },
        "flagged": assessment.flagged_names,
        "doubts": assessment.inconclusive_reasons,
        "quantities": int(is_marginal.sum()),
        "joint": [name for name in assessment.names if name in JOINT_NAMES],
        "constant": assessment.get_record_names(is_constant),
        "deterministic": assessment.get_record_names(assessment.deterministic_mask & ~is_constant),
        "uninformed": [
            assessment.names[i] for i in np.flatnonzero(assessment.is_uninformed).tolist()
        ],
        "unranked": list(records.unranked_names),
        "tests_not_run": [text for k, text in _SKIPPED_TEST_DESCRIPTIONS.items() if not has_run[k]],
        "coverage": _count_tests(assessment, is_marginal),
        "max_rank": assessment.max_rank,
        "bins": {
            "total": bin_counts.size,
            "below": int((bin_counts < lower).sum()),
            "above": int((bin_counts > upper).sum()),
        },
        "detectable": assessment.detectable_errors,
        "alpha": study.alpha,
        "seed": study.seed,
        "key": manifest.config_hash,
        "hashes": manifest.file_hashes,
        "versions": manifest.versions,
        "command": manifest.command,
    }
    if isinstance(assessment, ModelAssessment):
        return complete_model_summary(summary, assessment, manifest)
    return summary | {"explanation": create_explanation(summary, assessment, manifest)}


def _count_tests(assessment: Assessment, is_marginal: np.ndarray) -> dict[str, Any]:
    """Return how many data elements, pairs, variables and observations the tests covered."""
    inputs, records = assessment.test_input, assessment.records
    is_summary = inputs.data.is_summary if inputs.data else np.zeros(0, bool)
    paired_indices = inputs.reference.quantity_indices if inputs.reference else np.zeros(0, int)
    pair_count = len(paired_indices) * (len(paired_indices) - 1) // 2
    if inputs.products:
        pair_count += int((~np.isin(inputs.products.pairs, paired_indices).all(axis=1)).sum())
    distinct_count = int((is_marginal & assessment.is_original).sum())
    return {
        "data_elements": int((~is_summary).sum()),
        "data_elements_omitted": int(records["omitted_data"][assessment.used_mask].max(initial=0)),
        "data_summaries": int(is_summary.sum()),
        "data_simulations": len(inputs.data.row_indices) if inputs.data else 0,
        "data_unreadable": list(records.unreadable_names),
        "pairs": pair_count,
        "pairs_omitted": distinct_count * (distinct_count - 1) // 2 - pair_count,
        "variables": len({label.variable for label in assessment.variable_statistics[0]}),
        "log_lik_terms": inputs.pointwise_ranks.shape[1],
        "copies": inputs.copy_count,
    }
