"""Keeping a text in a CSV or TSV file from running when a spreadsheet opens the file."""

import re

_SIGNS = ("+", "-", "@")
# What reaches outside the sheet: these functions, and a link to a program such as cmd|'...'!A0.
_REACHES_OUT = re.compile(
    r"\b(?:HYPERLINK|WEBSERVICE|IMPORT(?:XML|HTML|DATA|FEED|RANGE)|DDE)\s*\("
    r'|\b(?:IMAGE|RTD|CALL|EXEC|REGISTER)\(\s*"'
    r"|\w\s*+\|(?:\s*+'[^']*+'\s*+!|[\w\\/.:]++!['\w])",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"[^"]*+"')
_CALL = re.compile(r"[A-Za-z]\d{0,3}\(")
_PROSE = re.compile(r"[\w):] ++[^\W\d]")


def inert(text: str) -> str:
    """`text`, after an apostrophe if a spreadsheet would run it.

    Spreadsheets also start a formula at +, - and @, but so do negative numbers, bullets and
    mentions. Those are marked only if they reach out, or call a function and are not a sentence.
    """
    start = text.lstrip()
    if start.startswith(_SIGNS):
        bare = _QUOTED.sub('""', start)
        runs = bool(_REACHES_OUT.search(start) or (_CALL.search(bare) and not _PROSE.search(bare)))
    else:
        runs = start.startswith("=")
    return "'" + text if runs else text
