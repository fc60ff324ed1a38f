"""Keeping users' names as text in each output format."""

import re

import pandas as pd

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # Braced, since a row that starts with [ or * would be read as an argument of the line break before it.
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "λ": r"$\lambda$",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "·": r"$\cdot$",
}


def printable(text: str) -> str:
    """Replace line breaks, control characters and the bytes of names that are not UTF-8 with spaces."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shorten(text: str, width: int) -> str:
    """Cut from the middle, because variants of a method differ at the end of their names."""
    if len(text) <= width:
        return text
    head = (width - 1) // 2
    return f"{text[:head]}…{text[head + 1 - width :]}"


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", shorten(text.lower(), 40)))


def latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(str.maketrans(_LATEX)))


def markdown(text: str) -> str:
    # An underscore between two letters or digits never starts emphasis, so pca_abq stays readable.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", text)


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""

    def quoted(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    safe = frame.copy()
    for column in frame.select_dtypes(exclude="number"):
        safe[column] = frame[column].map(quoted)
    return safe.to_csv(index=False, lineterminator="\n")
