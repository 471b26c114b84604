agents:
  desk: {run: "trunkline_examples.complaints.desk:agent", allow: [customer]}
  collector: {run: "trunkline_examples.complaints.team:collector", policies: [team.cedar]}
  analyst: {run: "trunkline_examples.complaints.team:analyst", policies: [team.cedar]}
  writer: {run: "trunkline_examples.complaints.team:writer", policies: [team.cedar]}
  reviewer: {run: "trunkline_examples.complaints.team:reviewer", policies: [team.cedar]}

# The desk's skills are rival ways to do one job, so plain words always go to the same one.
routing:
  encoder: none
  rules:
    - {match: ".", skill: desk.hybrid}

# A local model on a CPU is slow.
budget: {deadline_seconds: 3600, max_tokens: 2000000}
limits: {body_bytes: 16000000}
