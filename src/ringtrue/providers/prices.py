"""Published prices, from the table that ships inside genai-prices. Nothing is fetched."""

from dataclasses import dataclass

from genai_prices import Usage, calc_price

from ringtrue.core.calls import Reply


@dataclass(frozen=True, slots=True)
class Listing:
    provider: str
    model: str
    window: int | None

    @classmethod
    def find(cls, provider: str, model: str) -> "Listing | None":
        try:
            found = calc_price(Usage(input_tokens=1), model, provider_id=provider)
        except LookupError:
            return None
        return cls(provider, model, found.model.context_window)

    def cost(self, reply: Reply) -> float:
        usage = Usage(
            input_tokens=max(reply.tokens_in, reply.cache_read + reply.cache_written),
            output_tokens=reply.tokens_out,
            cache_read_tokens=reply.cache_read,
            cache_write_tokens=reply.cache_written,
        )
        return float(calc_price(usage, self.model, provider_id=self.provider).total_price)
