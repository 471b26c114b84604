agents:
  orders:
    run: trunkline_retail.orders.agent:agent
    team: orders
    context: [order_id]
    policies: [orders/policy.cedar]
  policy:
    run: trunkline_retail.policy.agent:agent
    team: policy
    policies: [policy/policy.cedar]
  billing:
    run: trunkline_retail.billing.agent:agent
    team: billing
    policies: [billing/policy.cedar]

routing:
  # "Can I cancel it?" reads much like "cancel it", and must never start a change.
  rules:
    - match: >-
        (?isx)
        ^(?=.*? (?: (?<!\w) \#?w?\d{7}\b | \b(?:my|our|this|that|these|those|it(?!\s+(?:still|too|possible))|them)\b ))
        (?! .*? \b(?:change|update|set|edit)\s+(?:my|the)\s+(?:default|profile|account|home)\b )
        .*? \b(?: (?:can|could|may)\s+(?:i|we) | (?:if|whether)\s+(?:i|we)\s+(?:can|could)
                | too\s+late | possible\s+to | (?:am\s+i|be)\s+(?:still\s+)?(?:able|allowed)
                | still\s+(?:have\s+)?time | eligible | can\s+(?:\S+\s+){1,4}be )\b
        [^.?!]{0,80}? \b(?: cancel|return|exchang|swap|replac|chang|modif|switch|updat|redirect|refund
                          | back\b | different | another )
      skill: orders.status
    - match: >-
        (?ix) \b(?:can|could|may)\s+(?:i|we)\s+(?:still\s+)?(?:cancel|return|exchange|change|modify)
        (?:\s+(?:an?|any|orders|items|something)\b | \s*\?)
      skill: policy.answer
