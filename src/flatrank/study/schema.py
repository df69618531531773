"""The JSON schema of a study file, for editors. `make schema` writes it to workflow/schemas/."""

import json
from functools import reduce
from operator import or_
from typing import Any
from unittest.mock import patch

from pydantic import TypeAdapter

from flatrank.backends.registry import BACKEND_MODULES
from flatrank.core.config import ConfigSection, Study
from flatrank.study.validation import list_options_types


def build_schema() -> dict[str, Any]:
    # Reading the fields' docstrings is too slow to do whenever a study is validated.
    with patch.dict(ConfigSection.__pydantic_config__, use_attribute_docstrings=True):
        schema = TypeAdapter(Study).json_schema()
        sampler_schema = TypeAdapter(reduce(or_, list_options_types(), str)).json_schema()
    schema["$defs"] |= sampler_schema.pop("$defs")
    for options_type in list_options_types():  # pydantic omits the docstrings of inherited fields
        for base in filter(lambda base: base.__name__ in schema["$defs"], options_type.__bases__):
            inherited = schema["$defs"][base.__name__]["properties"]
            schema["$defs"][options_type.__name__]["properties"] |= inherited
    properties = schema["properties"]
    properties["sampler"] = {"description": properties["sampler"]["description"]} | sampler_schema
    properties["backend"]["enum"] = ["auto", *BACKEND_MODULES]
    preset_names = schema["$defs"]["ProtocolConfig"]["properties"]["name"]["enum"]
    protocol_section = {"$ref": properties["protocol"].pop("$ref")}
    properties["protocol"]["anyOf"] = [{"enum": preset_names}, protocol_section]
    return schema


if __name__ == "__main__":
    print(json.dumps(build_schema(), indent=1))
