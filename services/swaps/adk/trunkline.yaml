extends: retail
agents:
  policy:
    url: ${POLICY_URL:-http://127.0.0.1:8001}
    secret: ${POLICY_SECRET}  # the guard's, with which it fetches this agent's policy
    policies: [policy.cedar]
    skills:  # ADK's card cannot say that a skill only reads
      check: {effect: read}
      answer: {effect: read}
