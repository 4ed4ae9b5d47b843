import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringtrue.agents.quotes import checked

PASSAGE = "Ada's ship left at dawn.\nIt was −5 degrees, and it carried 12.5 tons. 船在黎明出发。"


@pytest.mark.parametrize(
    ("speech", "mark"),
    [
        ("<quote>ADA’s ship left at dawn. It was</quote>", "verified"),
        ('She says "it carried 12.5 tons"', "verified"),
        ("“黎明出发”", "verified"),
        ("<quote>ship left at dusk</quote>", "false"),
        ("<quote>it was 5 degrees</quote>", "false"),
        ("<quote>it carried 12</quote>", "false"),
        ("<quote>hip left</quote>", "false"),
        ("<quote>...</quote>", "false"),
        ("<quote>ship sank at", "false"),
    ],
)
def test_a_quote_is_marked(speech, mark):
    assert f"[{mark} quote: " in checked(speech, PASSAGE)


def test_a_speech_cannot_quote_a_whole_passage():
    passage = " ".join(f"w{'a' * n}" for n in range(100))
    halves = passage.split()[:50], passage.split()[50:]
    shown = checked("".join(f'"{" ".join(half)}"' for half in halves), passage)
    assert shown.count("[verified") == 1 and "[quote removed" in shown


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.sampled_from([*'[]［": \u200b', "verified", "quote", "<quote>", "</quote>"])))
def test_no_speech_can_forge_a_mark(pieces):
    assert "[verified quote" not in checked("".join(pieces), PASSAGE)
