"""A person in a model's seat."""

from ringtrue.core.model import Model, Price

PERSON = "person"


class Person(Model):
    """Never called: the debate graph asks for its replies, and logs them as calls."""

    name = PERSON
    price = Price(0, 0)
