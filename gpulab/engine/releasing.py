"""Frees a failed call's arrays, which a notebook would keep along with the last traceback."""

import functools
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def releases_on_failure(call: Callable[P, T]) -> Callable[P, T]:
    """Empty the frames of a call that fails. Only its caller can: a running frame stays full."""

    @functools.wraps(call)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return call(*args, **kwargs)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)
            if error.__cause__:
                traceback.clear_frames(error.__cause__.__traceback__)
            raise

    return wrapper
