agents:
  patterns:
    run: trunkline_examples.patterns.agent:agent
    allow: [customer]
memory:
  preferences: {owner: patterns}
routing:
  encoder: none
