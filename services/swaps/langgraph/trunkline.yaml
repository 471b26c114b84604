extends: retail
agents:
  policy:
    url: ${POLICY_URL:-http://127.0.0.1:8001}
