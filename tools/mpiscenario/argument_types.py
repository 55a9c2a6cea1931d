"""Checks the values of options. argparse names the function in its message."""

import argparse
import math
import re


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except (re.error, RecursionError, OverflowError) as error:
        raise argparse.ArgumentTypeError(str(error)) from None
