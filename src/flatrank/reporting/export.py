"""The tables of a results directory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from flatrank.analysis.findings import FindingKind
from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.verdict import Assessment
from flatrank.core.files import write_atomically, write_csv
from flatrank.core.types import JOINT_NAMES
from flatrank.reporting.diagnosis import describe_finding
from flatrank.reporting.model_tables import create_contrast_table, create_model_columns
from flatrank.stats.ranks import MISSING_RANK
from flatrank.storage.records import OUTCOME_COLUMNS

_ROWS_PER_GROUP = 500_000


def write_tables(assessment: Assessment, directory: Path) -> pd.DataFrame:
    """Write quantities.csv, simulations.csv and ranks.parquet, and return the first table."""
    write_csv(directory / "quantities.csv", quantity_table := create_quantity_table(assessment))
    write_csv(directory / "simulations.csv", create_simulation_table(assessment))
    with write_atomically(directory / "ranks.parquet") as temp_path:
        _write_ranks(assessment, temp_path)
    return quantity_table


def create_quantity_table(assessment: Assessment) -> pd.DataFrame:
    """Return the flagged names in order, the other tested quantities, and the untested ones."""
    if isinstance(assessment, ModelAssessment):
        return create_contrast_table(assessment)
    names, results = assessment.names, assessment.test_results
    flagged_names = set(assessment.flagged_names)
    findings = [finding for finding in assessment.findings if finding.name in flagged_names]
    diagnoses = {finding.name: describe_finding(assessment, finding) for finding in findings}
    columns = {
        "quantity": names,
        "p_value": results.p_value if results else [],
        "flagged": assessment.is_flagged,
        "diagnosis": [diagnoses.get(name, "") for name in names],
        "kind": ["joint" if name in JOINT_NAMES else "marginal" for name in names],
    }
    if results:
        columns |= {
            "bias": -results.moments.mean,
            "width_ratio": 1 / results.moments.sd,
            "coverage_90": (np.abs(assessment.uniform_ranks - 0.5) < 0.45).mean(axis=0),
            "contraction": compute_contraction(assessment),
        }
        columns |= {f"p_{kind}": p_values for kind, p_values in results.p_values.items()}
    table = pd.DataFrame(columns).iloc[assessment.severity_order]
    rows: dict[FindingKind, list[dict[str, Any]]] = {kind: [] for kind in FindingKind}
    for finding in findings:
        row = {"quantity": finding.name, "p_value": finding.p_value, "flagged": True}
        row |= {"diagnosis": diagnoses[finding.name], "kind": str(finding.kind)}
        if error := finding.shared_error:
            row |= {"bias": -error.mean, "width_ratio": 1 / error.sd}
        rows[finding.kind].append(row)
    flagged_count = assessment.is_flagged.sum()
    parts = [
        pd.DataFrame(rows[FindingKind.VARIABLE]),
        table[:flagged_count],
        pd.DataFrame(rows[FindingKind.POINTWISE]),
        table[flagged_count:],
        pd.DataFrame(_list_untested_rows(assessment)),
    ]
    parts = [part for part in parts if len(part)] or [table]
    return pd.concat(parts, ignore_index=True).reindex(columns=table.columns)


def _list_untested_rows(assessment: Assessment) -> list[dict[str, Any]]:
    rows = []
    for index, name in enumerate(assessment.records.names):
        if nan_count := assessment.nan_counts[index]:
            kind, diagnosis = "nan", f"NaN in {nan_count} simulations"
        elif assessment.constant_mask[index]:
            kind = diagnosis = "constant"
        elif assessment.deterministic_mask[index]:
            kind, diagnosis = "deterministic", "equal to the truth in every draw"
        else:
            continue
        rows.append({"quantity": name, "flagged": False, "diagnosis": diagnosis, "kind": kind})
    return rows


def compute_contraction(assessment: Assessment) -> np.ndarray:
    """Return 1 - mean posterior variance / prior variance: 0 if the data are uninformative."""
    with np.errstate(all="ignore"):
        prior_variance = assessment.get_column("truth").var(axis=0)
        return 1 - (assessment.get_column("sd") ** 2).mean(axis=0) / prior_variance


def create_simulation_table(assessment: Assessment) -> pd.DataFrame:
    table = pd.DataFrame({name: assessment.records[name] for name in OUTCOME_COLUMNS})
    table.insert(2, "used", assessment.used_mask)
    table = table.drop(columns=["pair_max_rank", "omitted_data"])
    if isinstance(assessment, ModelAssessment):
        table = table.assign(**create_model_columns(assessment))
    return table.round({"min_ess": 1, "max_rhat": 4, "seconds": 4})


def _write_ranks(assessment: Assessment, path: Path) -> None:
    """Write the long table in groups of simulations, which bounds its memory."""
    records = assessment.records
    indices = np.flatnonzero(~assessment.constant_mask)
    names = pa.array([records.names[index] for index in indices.tolist()], pa.string())

    def create_row_group(rows: slice) -> pa.Table:
        def flatten_column(name: str) -> np.ndarray:
            return records[name][rows].take(indices, axis=1).ravel()

        simulations = records["simulation"][rows]
        is_missing = flatten_column("rank") == MISSING_RANK
        return pa.table(
            {
                "simulation": simulations.repeat(len(indices)),
                "quantity": names.take(np.tile(np.arange(len(indices)), len(simulations))),
                "rank": pa.array(flatten_column("rank"), mask=is_missing),
                "max_rank": pa.array(flatten_column("max_rank"), mask=is_missing),
                "used": assessment.used_mask[rows].repeat(len(indices)),
                **{name: flatten_column(name) for name in ("truth", "mean", "sd", "ess")},
            }
        )

    step, schema = (
        max(1, _ROWS_PER_GROUP // max(len(indices), 1)),
        create_row_group(slice(0)).schema,
    )
    dictionary_columns = ["simulation", "quantity", "rank", "max_rank"]
    with pq.ParquetWriter(path, schema, use_dictionary=dictionary_columns) as writer:
        for start in range(0, len(records), step):
            writer.write_table(create_row_group(slice(start, start + step)))
