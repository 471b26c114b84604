name: travel
about: Find a flight and a hotel within a traveller's budget, or say that there are none.
fleet: travel
generate: trunkline_examples.travel.suite:requests
data: Requests from nine model-written templates, 87% of them structured, over a made-up catalogue.
checks: [trunkline_examples.travel.suite:is_the_trip_asked_for]

structures:
  chain:
    to: planner.chain
    about: "One fixed chain for everything: a model reads, then flights, hotels and the gate."
  agent:
    to: planner.agent
    about: One autonomous agent, which searches until it is satisfied.
  routed:
    to: planner.routed
    about: Structured requests go to parallel searches and the gate, and the rest to a bounded agent.

variants:
  voted-chain: {to: planner.voted, cases: 200}
ablations:
  - {part: votes, with: voted-chain, without: chain}

revisit:
  - says: Open-ended requests pass 30% (counted as those that the router gives to its agent)
    of: planner.routed
    measure: share
    through: explorer.plan
    above: 0.3
