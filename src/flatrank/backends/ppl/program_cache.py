"""The compiled programs that a worker keeps."""

import logging
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Program = TypeVar("Program")

_MAX_PROGRAM_COUNT = 32
_WARNING_MISS_COUNT = 8

_logger = logging.getLogger("flatrank")


class ProgramCache(Generic[Program]):
    """A least-recently-used cache, which warns once if it misses often."""

    def __init__(self) -> None:
        self._programs: dict[Hashable, Program] = {}
        self.miss_count = 0

    def get_or_create(self, key: Hashable, create_program: Callable[[], Program]) -> Program:
        program = self._programs.pop(key, None)
        if program is None:
            program = create_program()
            self.miss_count += 1
            if self.miss_count == _WARNING_MISS_COUNT:
                _logger.warning(
                    "The model is compiled again for many data sets, since their shapes or its "
                    "structure differ between simulations. The results are valid, but slow."
                )
        self._programs[key] = program
        if len(self._programs) > _MAX_PROGRAM_COUNT:
            del self._programs[next(iter(self._programs))]
        return program
