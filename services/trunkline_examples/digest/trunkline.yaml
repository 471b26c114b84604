agents:
  digest: {run: "trunkline_examples.digest.agent:agent", allow: [customer]}

routing:
  encoder: none
  rules:
    - {match: ".", skill: digest.code}
