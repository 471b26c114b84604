agents:
  planner: {run: "trunkline_examples.travel.planner:agent", allow: [customer]}
  explorer: {run: "trunkline_examples.travel.explorer:agent", policies: [explorer.cedar]}
  flights: {run: "trunkline_examples.travel.search:flights", policies: [search.cedar]}
  hotels: {run: "trunkline_examples.travel.search:hotels", policies: [search.cedar]}

# The planner's skills are rival ways to do one job, so plain words always go to the same one.
routing:
  encoder: none
  rules:
    - {match: ".", skill: planner.routed}

# A local model on a CPU is slow.
budget: {deadline_seconds: 3600}
