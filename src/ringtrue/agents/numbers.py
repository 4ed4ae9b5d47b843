"""Numbers as people and models write them, read exactly."""

import re
import unicodedata
from decimal import Context, Decimal
from fractions import Fraction

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_UNITS.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SPELLED = re.compile(
    rf"\b(?:({_TENS.replace(' ', '|')})[- ](?=(?:{'|'.join(_UNITS.split()[1:10])})\b))?"
    rf"({'|'.join(_WORDS)})\b",
    re.I,
)
_NUMBER = re.compile(
    r"(?:(?<![\w)%])(?P<minus>-))?[$€£¥₹]?(?P<also_minus>(?<=[$€£¥₹])-)?(?<![\dA-Za-z_.])"
    r"(?:(?P<whole>\d+) (?=\d+/\d))?"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?: \d{3})+)(?!\d)|\d+)(?:\.\d+)?|\.\d+)"
    r"(?: ?/ ?(?P<under>\d+(?:\.\d+)?))?"
    r"(?:(?:[eE]| ?[x×*] ?10\^)\{?(?P<power>[-+]?\d{1,3})(?!\d)\}?)?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"[−–﹣]|(?i:^minus |\bnegative )(?=\d)", "-"),
        (r"(?i)^\W*step \d+", ""),
        (r"(?<=\d)k\b", " thousand"),
        (r"\{,\}|(?<=\d)\\[,!](?=\d)", ","),
        (r"\\(?=[$% ])|\\[,;!]|\*\*|\^\{?\\circ\}?", ""),
        (r"\\times|\\cdot", "×"),
        (r"(?<=\d) ?(?=\\[dt]?frac)|(?<=\d)(?=[¼-¾⅐-⅞])", " "),
        (r"\\[dt]?frac\{(-?[\d.]+)\}\{([\d.]+)\}", r"\1/\2"),
        # The power of a unit is not a number.
        (r"(?<=[A-Za-z])(?:\^\{?[23]\}?|[²³])", ""),
        (r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])", "^"),
    ]
]
_PARTS = re.compile(
    r"\b(?:half|halves|third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th|dozen|point)s?\b", re.I
)
_UNEVALUATED = re.compile(r"\\(?:sqrt|[dt]?frac|pi)|[√π^]")
# Between two numbers: a choice, a range, a list, a time or arithmetic that was left undone.
_JOINS = re.compile(r"\bor\b|^\W{0,3}(?:to|and|x)\W{0,3}$|^[ %)]*[-+*×÷/,:.~]?[ ($]*$", re.I)
_DENIED = re.compile(r"(?:\bnot|n['’]t|\bnever)(?: be| equal| equal to)?\W{0,3}$", re.I)


def read_number(span: str, marked: bool) -> str | None:
    """The number that a short span states. A `marked` span was given as the final answer."""
    text = _plain(span)
    if marked:
        # What follows in brackets or in another sentence explains the answer.
        head = re.split(r"\. | \((?!or\b)|,? (?:because|since)\b", text, maxsplit=1)[0]
        text = head if _NUMBER.search(head) else text
    text = re.split("[=≈]", text)[-1].strip(" $")
    if marked and not _NUMBER.search(text) and not _PARTS.search(text):
        text = _SPELLED.sub(_digits, text)
    found = list(_NUMBER.finditer(text))
    if not found or _UNEVALUATED.search(_NUMBER.sub("", text)):
        return None
    at = 0 if marked and len(text[: found[0].start()].split()) <= 1 else len(found) - 1
    if _DENIED.search(text[: found[at].start()]):
        return None
    for other in found[max(at - 1, 0) : at + 2]:
        first, second = sorted((other, found[at]), key=re.Match.start)
        if first is not second and _JOINS.search(text[first.end() : second.start()]):
            return _value(first) if _value(first) == _value(second) and "or" in text else None
    return _value(found[at])


def whole_number(span: str) -> str | None:
    """The number that a short span consists of, if it is nothing else."""
    match = _NUMBER.fullmatch(_plain(span).strip(" $"))
    return _value(match) if match else None


def count_numbers(text: str) -> int:
    return len(re.findall(r"\d[\d,.]*", text))


def _plain(span: str) -> str:
    for pattern, replacement in _REWRITES:
        span = pattern.sub(replacement, span)
    return unicodedata.normalize("NFKC", span).replace("⁄", "/").replace("−", "-")


def _digits(spelled: re.Match[str]) -> str:
    return str(sum(_WORDS.get(word.casefold(), 0) for word in spelled.groups() if word))


def _value(match: re.Match[str]) -> str | None:
    """A decimal where one is exact, else a fraction in lowest terms."""
    if not (under := Fraction(match["under"] or 1)):
        return None
    value = int(match["whole"] or 0) + Fraction(re.sub("[, ]", "", match["digits"])) / under
    value *= Fraction(10) ** (int(match["power"] or 0) + _SCALES.get(match["scale"], 0))
    value *= -1 if match["minus"] or match["also_minus"] else 1
    if pow(10, value.denominator.bit_length(), value.denominator):
        return str(value)
    exact = Context(prec=value.numerator.bit_length() + value.denominator.bit_length())
    return f"{exact.divide(Decimal(value.numerator), Decimal(value.denominator)):f}"
