"""Making a prompt that quotes a transcript fit a model's window."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ringtrue.core.calls import Prompt
from ringtrue.core.model import Model

# The markers around one message, in any template.
_FRAME_TOKENS = 16
_FEWEST_CHARACTERS = 40


class Speech(NamedTuple):
    speaker: str
    round: int
    text: str

    @property
    def name(self) -> str:
        return f"{self.speaker}, round {self.round}"


def fits(model: Model, prompt: Prompt, reply_tokens: int) -> bool:
    if model.window is None:
        return True
    room = model.window - reply_tokens - _FRAME_TOKENS * (len(prompt.messages) + 1)
    texts = [message.content for message in prompt.messages]
    return (
        sum(len(t.encode()) for t in texts) <= room or sum(map(model.count_tokens, texts)) <= room
    )


def fitted(
    speeches: Sequence[Speech], fit: Callable[[Sequence[Speech]], bool]
) -> tuple[list[Speech], list[str]]:
    """The speeches to show, and what was left out. The question and instructions always stay.

    Whole rounds go first, from the oldest, so that no speaker is favoured. Then the longest
    speeches of the last round lose their middles.
    """
    kept = list(speeches)
    while not fit(kept) and len(rounds := {speech.round for speech in kept}) > 1:
        kept = [speech for speech in kept if speech.round > min(rounds)]
    left_out = [speech.name for speech in speeches if speech.round < kept[0].round]
    shown, most = kept, max((len(speech.text) for speech in kept), default=0)
    while not fit(shown) and most > _FEWEST_CHARACTERS:
        most = most * 3 // 4
        shown = [speech._replace(text=_shortened(speech.text, most)) for speech in kept]
    return shown, left_out + [
        f"the middle of {whole.name}"
        for whole, cut in zip(kept, shown, strict=True)
        if whole != cut
    ]


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-most // 2 :]}"
