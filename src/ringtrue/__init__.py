"""Better answers from a language model without labelled data."""
