name: complaints
about: Write the weekly report on complaints, with its total and its trends by region and topic.
fleet: complaints
generate: trunkline_examples.complaints.suite:weeks
data: Weeks of about 4,000 complaints from 40 model-written templates, with planted trends.
checks: [trunkline_examples.complaints.suite:finds_what_was_planted]
seconds: 900

structures:
  single:
    to: desk.single
    about: One agent, with tools to sample the complaints and to count them by keyword.
  hybrid:
    to: desk.hybrid
    about: Code and the classifier count, regional workers analyse, and code checks every number.
  relay:
    to: desk.relay
    about: "Four agents in a row: collect, analyse, write, review."

variants:
  hybrid-unreviewed: {to: desk.hybrid, input: {review: false}}
ablations:
  - {part: critic, with: hybrid, without: hybrid-unreviewed}

revisit:
  - {says: The hybrid takes over five minutes, of: desk.hybrid, measure: p95_seconds, above: 300}
