"""Named protocols, which expand to plain settings when a study is loaded."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from flatrank.core.config import Study

PROTOCOL_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # Files, Strelioff and Bonnevie (2019). Their ESS rule mostly rejects the noise of its
    # estimator, so it does not count towards the limit on unusable simulations.
    "files2019": {
        "draws": 1023,
        "timeout": 86_400,
        "max_extensions": 0,
        "ess_method": "basic",
        "selection": "random",
        "allow_low_ess": True,
    },
}
# `min_ess` as a fraction of `draws`. With an ESS near `draws`, a correct but slowly mixing chain
# fails large studies.
_MIN_ESS_FRACTIONS = {"default": (3, 1), "files2019": (910, 1023)}
_FILES2019_SAMPLER = {"chains": 16, "iter_warmup": 8192, "iter_sampling": 8192}


def expand_preset(
    study: Study, explicit_keys: Collection[str], sampler_keys: Collection[str]
) -> Study:
    """Fill in the protocol keys not in `explicit_keys`, and the settings in `sampler_keys`."""
    name = study.protocol.name
    preset = {k: v for k, v in PROTOCOL_PRESETS[name].items() if k not in explicit_keys}
    protocol = replace(study.protocol, **preset)
    if "min_ess" not in explicit_keys:
        numerator, denominator = _MIN_ESS_FRACTIONS[name]
        protocol = replace(protocol, min_ess=numerator * protocol.draws / denominator)
    defaults = _get_files2019_sampler(study.sampler, protocol.draws) if name == "files2019" else {}
    sampler = {key: value for key, value in defaults.items() if key in sampler_keys}
    return replace(study, protocol=protocol, sampler=sampler | study.sampler)


def _get_files2019_sampler(overrides: Mapping[str, Any], draw_count: int) -> dict[str, int]:
    """Thin to `draw_count + 1` draws, of which the first is discarded."""
    settings = {**_FILES2019_SAMPLER, **overrides}
    thin = max(1, settings["chains"] * settings["iter_sampling"] // (draw_count + 1))
    return _FILES2019_SAMPLER | {"thin": thin}
