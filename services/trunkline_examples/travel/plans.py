"""A plan, and the budget gate, which is plain code."""

from decimal import Decimal

from pydantic import BaseModel, Field

from trunkline import Refused
from trunkline_examples.travel.catalogue import Offer, Trip, cheapest


class Wish(Trip):
    budget: int = Field(ge=0)


class Plan(Trip):
    flight: str = Field(max_length=8)
    hotel: str = Field(max_length=8)
    total: Decimal

    def __str__(self) -> str:
        return (
            f"{self.origin} to {self.destination} on {self.depart}, for {self.nights} nights: "
            f"flight {self.flight} and hotel {self.hotel}, ${self.total} in all."
        )


class Outcome(BaseModel):
    plan: Plan | None


def within_budget(trip: Trip, flights: list[Offer], hotels: list[Offer], budget: Decimal) -> Plan:
    """Its prices come from the offers alone, whoever proposed the trip."""
    flight, hotel = cheapest(flights), cheapest(hotels)
    if (total := flight.price + hotel.price) > budget:
        cost = f"The cheapest trip to {trip.destination} is ${total}"
        raise Refused(f"{cost}, which is over your budget of ${budget}.")
    where = trip.model_dump(include=set(Trip.model_fields))
    return Plan(**where, flight=flight.id, hotel=hotel.id, total=total)
