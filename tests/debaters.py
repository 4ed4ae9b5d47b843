"""Scripted models for debates."""

import re

from ringtrue import Model, Price, Reply

QUESTION = "How many apples are left?"


def says(answer, name="I"):
    return f"{name} counted them.\nFinal answer: {answer}"


def whole(prompt):
    return "\n".join(message.content for message in prompt.messages)


class Scripted(Model):
    """`script` maps a request to a text or a `Reply`."""

    abilities = frozenset({"generate", "temperature"})
    price = Price(0, 0)

    def __init__(self, name, script, window=None):
        self.name, self.script, self.window, self.seen = name, script, window, []

    async def generate(self, request):
        self.seen.append(request)
        reply = self.script(request)
        return reply if isinstance(reply, Reply) else Reply(reply, tokens_in=10, tokens_out=5)


def agent(name, *answers):
    """Gives each answer in turn, then keeps to the last. A `Reply` is given as it is."""

    def script(request):
        answer = answers[min(len(model.seen), len(answers)) - 1]
        return answer if isinstance(answer, Reply) else says(answer, f"{name}{len(model.seen)}")

    model = Scripted(name, script)
    return model


def panel(*answers):
    """An agent for each answer, or for each tuple of answers by round."""
    return [
        agent(name, *(said if isinstance(said, tuple) else [said]))
        for name, said in zip(("ann", "bob", "cy", "di", "ed"), answers, strict=False)
    ]


def preferring(*claims):
    """A script that picks the side with the earliest of `claims`, wherever that side stands."""

    def script(request):
        sides = re.findall(r"Side (\w) says that (.*)\.", request.prompt.text)
        return next(letter for claim in claims for letter, said in sides if said.endswith(claim))

    return script
